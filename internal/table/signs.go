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

// IndexDirsChanged reports whether an index directory has come or gone since then. A bucket does not tell.
func (t *Table) IndexDirsChanged(ctx context.Context, since time.Time) bool {
	if store.Remote(t.store.URI()) {
		return false
	}
	dir, err := t.store.Stat(ctx, indicesDir)
	return err == nil && dir.ModTime.After(since)
}

// mostStagedRead bounds the files opened. A backfill under way is among the last to have written.
const mostStagedRead = 64

// Backfill returns when a data file was last staged for a column that s lacks, as add_columns
// does for each fragment before its one commit. It is zero if that was before since or before
// the last write, and in a bucket.
func (t *Table) Backfill(ctx context.Context, s *Snapshot, since time.Time) (time.Time, error) {
	if store.Remote(s.URI) { // it would take a listing of every data file
		return time.Time{}, nil
	}
	staged, err := t.unnamedData(ctx, s, since)
	if err != nil {
		return time.Time{}, err
	}
	for _, file := range staged[:min(len(staged), mostStagedRead)] {
		if !s.gainsFrom(openDataFile(ctx, t.store, file.Name, file.Size).schema(ctx)) {
			continue
		}
		unchanged, err := t.unchangedSince(ctx, s, file.ModTime)
		if err != nil || !unchanged {
			return time.Time{}, err
		}
		return file.ModTime, nil
	}
	return time.Time{}, nil
}

// gainsFrom tells a file for a new column from a whole fragment of an earlier schema.
func (s *Snapshot) gainsFrom(file []Column) bool {
	absent := func(c Column) bool { return !holds(file, c) }
	return slices.ContainsFunc(file, s.lacksColumn) && slices.ContainsFunc(s.Columns, absent)
}

// unchangedSince reports whether s has had the same fragments since then. Any change to them
// is a backfill's own commit, or one that it would lose to.
func (t *Table) unchangedSince(ctx context.Context, s *Snapshot, then time.Time) (bool, error) {
	same := func(a, b Fragment) bool { return bytes.Equal(a.raw, b.raw) }
	for _, v := range slices.Backward(s.Versions) {
		m, err := t.readVersion(ctx, v, withFragments)
		if errors.Is(err, fs.ErrNotExist) {
			return false, nil
		}
		if err != nil || !slices.EqualFunc(m.Fragments, s.Fragments, same) {
			return false, err
		}
		if !v.Time.After(then) {
			return true, nil
		}
	}
	return false, nil
}

// unnamedData lists the recent data files that s does not name, newest first.
func (t *Table) unnamedData(ctx context.Context, s *Snapshot, since time.Time) ([]store.Entry, error) {
	named := map[string]bool{}
	for _, name := range s.Files() {
		named[name] = true
	}
	var recent []store.Entry
	err := t.store.List(ctx, dataDir, func(e store.Entry) {
		name := dataDir + "/" + e.Name
		if named[name] || !strings.HasSuffix(name, ".lance") {
			return
		}
		file, err := t.store.Stat(ctx, name)
		file.Name = name
		if err == nil && file.ModTime.After(since) {
			recent = append(recent, file)
		}
	})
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
