package table

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"lancekeeper/internal/store"
)

const indicesDir = "_indices"

// IndexDir returns a segment's directory within its table.
func IndexDir(id uuid.UUID) string { return indicesDir + "/" + id.String() }

// Orphan is an index directory that the latest version does not name.
type Orphan struct {
	UUID uuid.UUID
	store.Usage
	// Unnamed is true once every retained manifest was read and none names it.
	Unnamed bool
}

// IndexDirs lists the UUID-named directories under _indices.
func (t *Table) IndexDirs(ctx context.Context) ([]uuid.UUID, error) {
	var ids []uuid.UUID
	err := t.store.List(ctx, indicesDir, func(e store.Entry) {
		// Parse is lenient, and only Lance's own spelling is ours to judge.
		id, err := uuid.Parse(e.Name)
		if e.IsDir && err == nil && id.String() == e.Name {
			ids = append(ids, id)
		}
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return ids, err
}

// Orphans lists the index directories that s does not name. It reads manifests only
// if a directory has been untouched since the given time, and only after listing
// directories: one that is committed in between is then seen to be named.
func (t *Table) Orphans(ctx context.Context, s *Snapshot, untouchedSince time.Time) ([]Orphan, error) {
	ids, err := t.IndexDirs(ctx)
	if err != nil {
		return nil, err
	}
	alive := t.knownAlive(s)
	ids = slices.DeleteFunc(ids, func(id uuid.UUID) bool { return alive[id] })
	orphans, err := t.measure(ctx, ids)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(orphans, func(o Orphan) bool { return !o.Newest.After(untouchedSince) }) {
		named, err := t.NamedSegments(ctx)
		if err != nil {
			return nil, err
		}
		orphans = slices.DeleteFunc(orphans, func(o Orphan) bool { return named[o.UUID] })
		for i := range orphans {
			orphans[i].Unnamed = true
		}
	}
	return orphans, nil
}

// knownAlive returns the segments that the retained manifests already read name.
func (t *Table) knownAlive(s *Snapshot) map[uuid.UUID]bool {
	alive := map[uuid.UUID]bool{}
	last := s.SegmentIDs()
	add := func() {
		for _, id := range last {
			alive[id] = true
		}
	}
	add()
	for _, v := range s.Versions {
		c, ok := t.commits[v.path]
		if ok && !slices.Equal(c.Segments, last) {
			last = c.Segments
			add()
		}
	}
	return alive
}

func (t *Table) measure(ctx context.Context, ids []uuid.UUID) ([]Orphan, error) {
	if b, remote := store.AsBucket(t.store); remote {
		return measureObjects(ctx, b, ids)
	}
	const batch = 512
	orphans := make([]Orphan, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for start := 0; start < len(ids); start += batch {
		group.Go(func() error {
			for i := start; i < min(start+batch, len(ids)); i++ {
				usage, err := t.store.Usage(ctx, IndexDir(ids[i]))
				if err == nil {
					orphans[i] = Orphan{UUID: ids[i], Usage: usage}
				} else if !errors.Is(err, fs.ErrNotExist) {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(orphans, func(o Orphan) bool { return o.Newest.IsZero() }), err
}
