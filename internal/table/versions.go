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

// listManifests visits the manifests in dir in no order, and returns the paths of the detached ones.
func (t *Table) listManifests(ctx context.Context, dir string, visit func(uint64, store.Entry)) (detached []string, err error) {
	err = t.store.List(ctx, dir, func(e store.Entry) {
		if n, ok := ManifestVersion(e.Name); ok {
			visit(n, e)
		} else if isDetached(e.Name) {
			detached = append(detached, dir+"/"+e.Name)
		} else if e.Tag != "" && isStaged(e.Name) {
			t.staged = dir + "/" + e.Name
		}
	})
	return detached, err
}

func listedVersion(dir string, number uint64, e store.Entry) Version {
	return Version{Number: number, Time: e.ModTime, Size: e.Size, path: dir + "/" + e.Name, tag: e.Tag}
}

func byNumber(a, b Version) int { return cmp.Compare(a.Number, b.Number) }

// listVersions returns the manifests in dir, oldest first, and the paths of
// the detached ones.
func (t *Table) listVersions(ctx context.Context, dir string) (versions []Version, detached []string, err error) {
	detached, err = t.listManifests(ctx, dir, func(n uint64, e store.Entry) {
		versions = append(versions, listedVersion(dir, n, e))
	})
	slices.SortFunc(versions, byNumber)
	return versions, detached, err
}

// FindVersion returns the position of a version in a list that is in order.
func FindVersion(versions []Version, number uint64) (position int, found bool) {
	if len(versions) == 0 {
		return 0, false
	}
	// Prunes leave their gaps among the oldest.
	last := len(versions) - 1
	back := versions[last].Number - number
	if back <= uint64(last) && versions[last-int(back)].Number == number {
		return last - int(back), true
	}
	return slices.BinarySearchFunc(versions, Version{Number: number}, byNumber)
}

// relist brings t.versions up to date. A week of a busy writer is a long list, so a local
// manifest that was there before costs only its name. Earlier snapshots share that list, and it is only added to.
func (t *Table) relist(ctx context.Context) (detached []string, err error) {
	known := t.versions
	stays := make([]bool, len(known))
	var added []Version
	detached, err = t.listManifests(ctx, VersionsDir, func(n uint64, e store.Entry) {
		i, found := FindVersion(known, n)
		// Lance can rename every manifest to the newer scheme.
		if found && e.ModTime.IsZero() && known[i].path[len(VersionsDir)+1:] == e.Name {
			stays[i] = true
		} else {
			added = append(added, listedVersion(VersionsDir, n, e))
		}
	})
	if err != nil {
		return nil, err
	}
	added, err = t.date(ctx, added)
	if err != nil {
		return nil, err
	}
	left := staying(known, stays)
	t.pruned = t.pruned || len(left) < len(known)
	t.versions = joinVersions(left, added)
	return detached, nil
}

func staying(known []Version, stays []bool) []Version {
	if !slices.Contains(stays, false) {
		return known
	}
	var left []Version
	for i, v := range known {
		if stays[i] {
			left = append(left, v)
		}
	}
	return left
}

// joinVersions changes no element of the list that it extends.
func joinVersions(all, added []Version) []Version {
	slices.SortFunc(added, byNumber)
	settled := len(all)
	all = append(all, added...)
	if settled > 0 && len(added) > 0 && added[0].Number <= all[settled-1].Number {
		all = slices.SortedFunc(slices.Values(all), byNumber)
		settled = 0
	}
	for i := max(settled, 1); i < len(all); i++ {
		if all[i].Time.Before(all[i-1].Time) { // a clock was set back
			all[i].Time = all[i-1].Time
		}
	}
	return all
}

// date fills in the times and sizes that a local listing lacks, and drops what has gone since.
func (t *Table) date(ctx context.Context, versions []Version) ([]Version, error) {
	dated := versions[:0]
	for _, v := range versions {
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
		dated = append(dated, v)
	}
	return dated, nil
}

// Seen returns how many versions the last read found, and the time of the latest.
func (t *Table) Seen() (versions int, latest time.Time) {
	if len(t.versions) == 0 {
		return 0, time.Time{}
	}
	return len(t.versions), t.versions[len(t.versions)-1].Time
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
