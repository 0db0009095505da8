package table

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"lancekeeper/internal/store"
)

// What an application leaves in a table that no manifest tells of.

// TantivyDir is where older releases of LanceDB keep a text index of their own. It finds rows by their position.
const TantivyDir = indicesDir + "/fts"

// HasTantivy reports whether there is such an index.
func (t *Table) HasTantivy(ctx context.Context) (bool, error) {
	if store.Remote(t.store.URI()) { // LanceDB builds none there
		return false, nil
	}
	_, err := t.store.Stat(ctx, TantivyDir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// IndexDirsChanged is false if no index directory has come or gone since then. A bucket does not tell.
func (t *Table) IndexDirsChanged(ctx context.Context, since time.Time) bool {
	if store.Remote(t.store.URI()) {
		return true
	}
	dir, err := t.store.Stat(ctx, indicesDir)
	return err == nil && dir.ModTime.After(since)
}

// mostStagedRead bounds the files opened. A backfill under way is among the last to have written.
const mostStagedRead = 64

// mostGrownRead bounds the commits read. After that many appends a compaction waits no longer.
const mostGrownRead = 512

// fillSettles is longer than a write of some columns takes from its files to its commit.
const fillSettles = 5 * time.Second

// Backfill returns when a data file was last staged for a new column, or to fill some columns of s, as
// is done for each fragment before one commit. It is zero if that was before since, or if a write has
// doomed that commit: any write for a new column, and any but an append for a fill.
func (t *Table) Backfill(ctx context.Context, s *Snapshot, since, now time.Time) (time.Time, error) {
	unchanged := t.unchangedFrom(ctx, s, since)
	staged, err := t.unnamedData(ctx, s, slices.MinFunc([]time.Time{unchanged, t.onlyGrownFrom(ctx, s, since)}, time.Time.Compare))
	if err != nil {
		return time.Time{}, err
	}
	for _, file := range staged[:min(len(staged), mostStagedRead)] {
		reader := openDataFile(ctx, t.store, file.Name, file.Size)
		columns := reader.schema(ctx)
		if errors.Is(reader.err, store.ErrUnreachable) {
			return time.Time{}, reader.err
		}
		pending := now.Sub(file.ModTime) > fillSettles
		if slices.ContainsFunc(columns, s.lacksColumn) {
			pending = file.ModTime.After(unchanged)
		}
		if pending && s.exceeds(columns) {
			return file.ModTime, nil
		}
	}
	return time.Time{}, nil
}

// exceeds tells a file of some columns from a whole fragment, which may be of an earlier schema.
func (s *Snapshot) exceeds(file []Column) bool {
	absent := func(c Column) bool { return !holds(file, c) }
	return len(file) > 0 && slices.ContainsFunc(s.Columns, absent)
}

// unchangedFrom returns when s got its fragments, or since if that is later. Any change to them
// is a backfill's own commit, or one that it would lose to. A manifest that cannot be read shows none.
func (t *Table) unchangedFrom(ctx context.Context, s *Snapshot, since time.Time) time.Time {
	same := func(a, b Fragment) bool { return bytes.Equal(a.raw, b.raw) }
	for i, v := range slices.Backward(s.Versions) {
		if !v.Time.After(since) {
			break
		}
		if i == 0 {
			return v.Time
		}
		before, err := t.readVersion(ctx, s.Versions[i-1], withFragments)
		if err == nil && !slices.EqualFunc(before.Fragments, s.Fragments, same) {
			return v.Time
		}
	}
	return since
}

// onlyGrownFrom returns when a commit last did more to the fragments than add some, or since if that is later.
func (t *Table) onlyGrownFrom(ctx context.Context, s *Snapshot, since time.Time) time.Time {
	for i, v := range slices.Backward(s.Versions) {
		if !v.Time.After(since) {
			break
		}
		if i == 0 || s.Versions[i-1].Number != v.Number-1 || len(s.Versions)-i > mostGrownRead {
			return v.Time
		}
		c, err := t.commit(ctx, v, nil)
		if err != nil || c.Change.Scope < SomeRows || len(c.Change.Fragments) > 0 {
			return v.Time
		}
	}
	return since
}

// unnamedData lists the recent data files that s does not name, newest first.
func (t *Table) unnamedData(ctx context.Context, s *Snapshot, since time.Time) ([]store.Entry, error) {
	named := map[string]bool{}
	for _, name := range s.Files() {
		named[name] = true
	}
	var recent []store.Entry
	// Lance names a file once it is complete, and retained versions keep one for each write.
	old := make(map[string]time.Time, len(t.oldData))
	err := t.store.List(ctx, dataDir, func(e store.Entry) {
		written, known := t.oldData[e.Name]
		if known && !written.After(since) {
			old[e.Name] = written
			return
		}
		name := dataDir + "/" + e.Name
		if named[name] || !strings.HasSuffix(name, ".lance") {
			return
		}
		if e.ModTime.IsZero() {
			var err error
			e, err = t.store.Stat(ctx, name)
			if err == nil && !e.ModTime.After(since) { // one that is gone has no time
				old[e.Name] = e.ModTime
			}
		}
		e.Name = name
		if e.ModTime.After(since) {
			recent = append(recent, e)
		}
	})
	t.oldData = old
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	slices.SortFunc(recent, func(a, b store.Entry) int { return b.ModTime.Compare(a.ModTime) })
	return recent, err
}

func (s *Snapshot) lacksColumn(c Column) bool { return !holds(s.Columns, c) }

func holds(columns []Column, c Column) bool {
	return slices.ContainsFunc(columns, func(own Column) bool { return own.id == c.id })
}
