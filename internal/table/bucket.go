package table

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"lancekeeper/internal/store"
)

// This file has what a table does differently in a bucket, where every request
// is paid for and one listing answers for a thousand files.

const (
	// firstNames leaves room for a marker and for staged manifests ahead of the latest.
	firstNames = 8
	// readAhead is how many manifests are fetched together.
	readAhead = 8 * store.Parallel

	// stampLife bounds how long a change without a commit goes unseen: index
	// files that a failed build left, or another program's prune.
	stampLife = 24 * time.Hour
)

var started = time.Now()

// bucketStamp takes two requests, unless the table has V1 names or over a thousand refs.
func (t *Table) bucketStamp(ctx context.Context, b store.Bucket) string {
	latest, err := t.latest(ctx)
	if err != nil {
		return ""
	}
	// Tables take their turns over half of the period.
	turn := time.Duration(crc32.ChecksumIEEE([]byte(b.URI()))) * time.Millisecond % (stampLife / 2)
	digest := sha256.New()
	fmt.Fprintln(digest, latest.Number, latest.tag, int64((time.Since(started)+turn)/stampLife))
	err = b.Walk(ctx, path.Dir(tagsDir), 0, func(e store.Entry) { fmt.Fprintln(digest, e.Name, e.Tag) })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return string(digest.Sum(nil)[:16])
}

// latest returns the newest manifest, or fs.ErrNotExist.
func (t *Table) latest(ctx context.Context) (Version, error) {
	if b, remote := store.AsBucket(t.store); remote {
		var first Version
		err := b.Walk(ctx, VersionsDir, firstNames, func(e store.Entry) {
			n, ok := ManifestVersion(e.Name)
			if ok && first.path == "" {
				first = Version{Number: n, Time: e.ModTime, Size: e.Size, path: VersionsDir + "/" + e.Name, tag: e.Tag}
			}
		})
		if err != nil || len(path.Base(first.path)) == v2Digits+len(".manifest") {
			return first, err
		}
	}
	versions, _, err := t.listVersions(ctx, VersionsDir)
	if err != nil {
		return Version{}, err
	}
	if len(versions) == 0 {
		return Version{}, fs.ErrNotExist
	}
	return versions[len(versions)-1], nil
}

// Mark names the snapshot's very manifest, for Follows. It is empty on a local
// disk, where Identity tells a table from its successor.
func (s *Snapshot) Mark() string {
	latest := s.Versions[len(s.Versions)-1]
	if latest.tag != "" {
		return fmt.Sprint(latest.Number, " ", latest.tag)
	}
	return ""
}

// Follows reports whether the snapshot can be of the table that had the mark,
// rather than of one made in its place. A bucket keeps nothing else that lasts
// as long as a table does, so a mark that was pruned is taken on trust.
func (s *Snapshot) Follows(mark string) bool {
	var number uint64
	var tag string
	_, err := fmt.Sscan(mark, &number, &tag)
	if err != nil {
		return true
	}
	i, retained := FindVersion(s.Versions, number)
	return i < len(s.Versions) && (!retained || s.Versions[i].tag == tag)
}

// readCommits fills the cache with the first of versions and some after it. What
// fails is left out, to fail again when its turn comes.
func (t *Table) readCommits(ctx context.Context, versions []Version) {
	if !store.Remote(t.store.URI()) || len(versions) < 2 || t.cached(versions[0]) != nil {
		return
	}
	versions = versions[:min(len(versions), readAhead)]
	commits := make([]*Commit, len(versions))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(store.Parallel)
	for i, v := range versions {
		if t.cached(v) == nil {
			group.Go(func() (err error) {
				commits[i], err = t.readCommit(ctx, v)
				if errors.Is(err, fs.ErrNotExist) || errors.As(err, new(*DamagedError)) {
					return nil
				}
				return err
			})
		}
	}
	_ = group.Wait()
	var previous *Commit
	for i, c := range commits {
		if c != nil {
			t.remember(versions[i], c, previous)
			previous = c
		}
	}
}

// measureObjects is measure by one listing.
func measureObjects(ctx context.Context, b store.Bucket, ids []uuid.UUID) ([]Orphan, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	orphans := make([]Orphan, len(ids))
	byName := map[string]*Orphan{}
	for i, id := range ids {
		orphans[i].UUID = id
		byName[id.String()] = &orphans[i]
	}
	err := b.Walk(ctx, indicesDir, 0, func(e store.Entry) {
		dir, _, nested := strings.Cut(e.Name, "/")
		if byName[dir] != nil && (nested || e.IsDir) {
			byName[dir].Add(e)
		}
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return slices.DeleteFunc(orphans, func(o Orphan) bool { return o.Newest.IsZero() }), nil
}
