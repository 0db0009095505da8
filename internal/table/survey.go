package table

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"lancekeeper/internal/store"
)

// survey answers questions about many files. In a bucket it lists each
// directory once, since one listing answers for a thousand files.
type survey struct {
	table *Table
	// listed has the directories that were walked, and entries all that lies below them.
	listed   map[place]bool
	entries  map[place]store.Entry
	children map[place][]string
}

func (t *Table) survey() *survey {
	return &survey{table: t, listed: map[place]bool{}, entries: map[place]store.Entry{}, children: map[place][]string{}}
}

// walk lists dir unless that was done. It does nothing on a local disk.
func (s *survey) walk(ctx context.Context, dir place) (remote bool, err error) {
	b, remote := store.AsBucket(s.table.storeOf(dir))
	if !remote {
		return false, nil
	}
	for above := dir; above.name != ""; above = above.parent() {
		if s.listed[above] {
			return true, nil
		}
	}
	if s.listed[place{root: dir.root}] {
		return true, nil
	}
	err = b.Walk(ctx, dir.name, 0, func(e store.Entry) {
		if e.IsDir {
			return
		}
		file := dir.join(e.Name)
		_, seen := s.entries[file]
		if !seen {
			s.entries[file] = e
			s.children[file.parent()] = append(s.children[file.parent()], path.Base(e.Name))
		}
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return true, err
	}
	s.listed[dir] = true
	return true, nil
}

// size returns the size of a named file, and whether it is there.
func (s *survey) size(ctx context.Context, f namedFile) (size int64, there bool, err error) {
	top := f.parent()
	if f.index != "" && f.kind != wholeDir {
		top = top.parent()
	}
	remote, err := s.walk(ctx, top)
	if err != nil {
		return 0, false, err
	}
	if f.kind == wholeDir {
		names, err := s.names(ctx, f.place)
		return 0, len(names) > 0, err
	}
	if remote {
		entry, there := s.entries[f.place]
		return entry.Size, there, nil
	}
	entry, err := s.table.storeOf(f.place).Stat(ctx, f.name)
	sizeMatters := f.size > 0 || f.kind == columnFile
	if err == nil && sizeMatters && entry.Size != f.size { // perhaps the size of a symbolic link
		target := s.table.locator().follow(f.place)
		entry, err = s.table.storeOf(target).Stat(ctx, target.name)
	}
	if absent(err) {
		return 0, false, nil
	}
	return entry.Size, err == nil, err
}

// names lists a directory, which need not exist.
func (s *survey) names(ctx context.Context, dir place) ([]string, error) {
	remote, err := s.walk(ctx, dir)
	if remote {
		return s.children[dir], err
	}
	var names []string
	dir = s.table.locator().follow(dir)
	err = s.table.storeOf(dir).List(ctx, dir.name, func(e store.Entry) { names = append(names, e.Name) })
	if absent(err) {
		return nil, nil
	}
	return names, err
}

// bytes sums up the given files of a directory.
func (s *survey) bytes(ctx context.Context, dir place, names []string) (int64, error) {
	files := s.table.storeOf(dir)
	var sum int64
	for _, name := range names {
		file := dir.join(name)
		entry, listed := s.entries[file]
		if !listed {
			var err error
			entry, err = files.Stat(ctx, file.name)
			if err != nil && !absent(err) {
				return 0, err
			}
		}
		sum += entry.Size
	}
	return sum, nil
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) }
