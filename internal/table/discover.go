package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"lancekeeper/internal/store"
)

// catalogue is LanceDB's record of namespaces: a table, but not the user's.
const catalogue = "__manifest"

// Is reports whether s is laid out as a table.
func Is(ctx context.Context, s store.Store) bool {
	is, _ := laidOut(ctx, s)
	return is
}

// laidOut fails only where asking again may give another answer.
func laidOut(ctx context.Context, s store.Store) (isTable bool, err error) {
	b, remote := store.AsBucket(s)
	if !remote {
		entry, err := s.Stat(ctx, VersionsDir)
		return err == nil && entry.IsDir, nil
	}
	err = b.Walk(ctx, VersionsDir, 1, func(store.Entry) {})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return false, nil
	}
	return err == nil, err
}

// Discoverable reports whether Discover would find s from a root above it:
// it is a table, and neither a catalogue nor a branch or other part of a table.
func Discoverable(ctx context.Context, s store.Store) bool {
	if path.Base(s.URI()) == catalogue || !Is(ctx, s) {
		return false
	}
	part, err := insideTable(ctx, s)
	return !part && err == nil
}

func insideTable(ctx context.Context, s store.Store) (inside bool, err error) {
	for dir := s.URI(); dir != store.Parent(dir); {
		dir = store.Parent(dir)
		is, err := laidOut(ctx, s.At(dir))
		if is || err != nil {
			return is, err
		}
	}
	return false, nil
}

// Search says where to look for tables. Each of its functions may be nil.
type Search struct {
	// Enter is asked before a directory that is not a table is listed.
	Enter func(dir string) bool
	// Skip passes over a directory, table or not.
	Skip func(dir string) bool
	// Known takes a directory for a table without asking the store.
	Known func(dir string) bool
}

// Discover is a Search with Enter alone.
func Discover(ctx context.Context, s store.Store, enter func(dir string) bool) ([]string, error) {
	return Search{Enter: enter}.Run(ctx, s)
}

// finding is what one directory turned out to be.
type finding struct {
	table bool
	below []string
	err   error
}

// Run returns the tables at or below s, in order. It follows no symbolic link.
// An unreadable directory is reported, and the rest is still returned.
func (q Search) Run(ctx context.Context, s store.Store) ([]string, error) {
	root := s.URI()
	var tables []string
	var problems []error
	for level := []string{root}; len(level) > 0 && ctx.Err() == nil; {
		var below []string
		for i, found := range q.examineAll(ctx, s, level) {
			if found.table {
				tables = append(tables, level[i])
			}
			if found.err != nil && (level[i] == root || !errors.Is(found.err, fs.ErrNotExist)) {
				problems = append(problems, found.err)
			}
			below = append(below, found.below...)
		}
		level = below
	}
	// What lies inside a table is a part of it. A known table shows that root does not.
	if len(tables) > 0 && (q.Known == nil || !slices.ContainsFunc(tables, q.Known)) {
		part, err := insideTable(ctx, s)
		if part || err != nil {
			return nil, err
		}
	}
	slices.Sort(tables)
	return tables, errors.Join(append(problems, ctx.Err())...)
}

func (q Search) examineAll(ctx context.Context, s store.Store, dirs []string) []finding {
	findings := make([]finding, len(dirs))
	var group errgroup.Group
	group.SetLimit(store.Parallel)
	for i, dir := range dirs {
		switch {
		case ctx.Err() != nil || path.Base(dir) == catalogue || q.Skip != nil && q.Skip(dir):
		case q.Known != nil && q.Known(dir):
			findings[i].table = true
		case !store.Remote(dir):
			findings[i].table = Is(ctx, s.At(dir))
			if !findings[i].table && (q.Enter == nil || q.Enter(dir)) {
				findings[i] = examine(ctx, s.At(dir))
			}
		default: // one request either way
			enter := q.Enter == nil || q.Enter(dir)
			group.Go(func() error {
				if enter {
					findings[i] = examine(ctx, s.At(dir))
				} else {
					findings[i].table, findings[i].err = laidOut(ctx, s.At(dir))
				}
				return nil
			})
		}
	}
	_ = group.Wait()
	return findings
}

func examine(ctx context.Context, s store.Store) (found finding) {
	var unnamable error
	found.err = s.List(ctx, "", func(e store.Entry) {
		if !e.IsDir || e.Name == "lost+found" {
			return
		}
		found.table = found.table || e.Name == VersionsDir
		if child, err := store.Child(s.URI(), e.Name); err == nil {
			found.below = append(found.below, child)
		} else {
			unnamable = fmt.Errorf("passing over %q in %s: %w", e.Name, s.URI(), err)
		}
	})
	if found.table {
		return finding{table: true}
	}
	if found.err == nil {
		found.err = unnamable
	}
	return found
}
