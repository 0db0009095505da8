package table

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"lancekeeper/internal/store"
)

// VersionsDir holds a table's manifests. It is what marks a directory as a table.
const VersionsDir = "_versions"

// HoldFile is where lancekeeper records a hold. Lance reads nothing there, and a look at a bucket lists it anyway.
const HoldFile = "_refs/lancekeeper-hold.json"

const v2Digits = 20

// Version is one manifest file.
type Version struct {
	Number uint64
	// Time is when the file was written, and never before the Time of the version before.
	Time time.Time
	Size int64

	path, tag string
	// modified is the time of a local file itself.
	modified time.Time
}

// ManifestVersion returns the version that a file in _versions commits. It
// gives false for detached manifests, staging files and anything else.
func ManifestVersion(name string) (version uint64, isManifest bool) {
	digits, isManifest := strings.CutSuffix(name, ".manifest")
	n, err := strconv.ParseUint(digits, 10, 64)
	if !isManifest || err != nil {
		return 0, false
	}
	if len(digits) == v2Digits { // the newer naming counts down, so that the latest sorts first
		n = math.MaxUint64 - n
	}
	return n, true
}

func isDetached(name string) bool {
	return strings.HasPrefix(name, "d") && strings.HasSuffix(name, ".manifest")
}

// isStaged recognises the name under which a manifest waits for an external store to commit it.
func isStaged(name string) bool {
	_, suffix, found := strings.Cut(name, ".manifest-")
	return found && uuid.Validate(suffix) == nil
}

// Staged returns a staged manifest that this reader has come across in a bucket, or "".
func (t *Table) Staged() string { return t.staged }

// listVersions returns the manifests in dir, oldest first, and the paths of
// the detached ones.
func (t *Table) listVersions(ctx context.Context, dir string) (versions []Version, detached []string, err error) {
	err = t.store.List(ctx, dir, func(e store.Entry) {
		if n, ok := ManifestVersion(e.Name); ok {
			versions = append(versions, Version{Number: n, Time: e.ModTime, Size: e.Size, path: dir + "/" + e.Name, tag: e.Tag})
		} else if isDetached(e.Name) {
			detached = append(detached, dir+"/"+e.Name)
		} else if e.Tag != "" && isStaged(e.Name) {
			t.staged = dir + "/" + e.Name
		}
	})
	slices.SortFunc(versions, func(a, b Version) int { return cmp.Compare(a.Number, b.Number) })
	return versions, detached, err
}

// FindVersion returns the position of a version in a list that is in order.
func FindVersion(versions []Version, number uint64) (position int, found bool) {
	return slices.BinarySearchFunc(versions, number, func(v Version, n uint64) int { return cmp.Compare(v.Number, n) })
}

// dateVersions fills in times and sizes. Manifests never change, so those of
// the last listing are reused.
func (t *Table) dateVersions(ctx context.Context, versions []Version) ([]Version, error) {
	dated := versions[:0]
	for _, v := range versions {
		i, known := FindVersion(t.versions, v.Number)
		if known && v.Time.IsZero() {
			v = t.versions[i]
		}
		if v.Time.IsZero() {
			entry, err := t.store.Stat(ctx, v.path)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err != nil {
				return nil, err
			}
			v.Time = entry.ModTime
			v.Size = entry.Size
			v.modified = entry.ModTime
		}
		if len(dated) > 0 && v.Time.Before(dated[len(dated)-1].Time) { // a clock was set back
			v.Time = dated[len(dated)-1].Time
		}
		dated = append(dated, v)
	}
	t.versions = dated
	return dated, nil
}

// Numbers lists the versions of the main branch, oldest first, without reading any.
func (t *Table) Numbers(ctx context.Context) ([]uint64, error) {
	versions, _, err := t.listVersions(ctx, VersionsDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	numbers := make([]uint64, len(versions))
	for i, v := range versions {
		numbers[i] = v.Number
	}
	return numbers, err
}
