package table

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"lancekeeper/internal/store"
)

// Leftover is a data or deletion file that no version names, from a write that failed.
// Lance's cleanup passes over those that are newer than the oldest retained version.
type Leftover struct {
	Name string
	Size int64
	store.Times
}

// Leftovers finds those that were last written before a time. It finds none where
// rows, branches or detached commits could name a file.
func (t *Table) Leftovers(ctx context.Context, s *Snapshot, before time.Time) ([]Leftover, error) {
	if s.HasPayloads() || len(s.Branches) > 0 || s.BaseInside() != "" {
		return nil, nil
	}
	found, err := t.oldFiles(ctx, s, before)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	// Listed after the files, so that one which is committed in between is seen to be named.
	versions, detached, err := t.listVersions(ctx, VersionsDir)
	if err != nil || len(detached) > 0 || len(versions) == 0 {
		return nil, err
	}
	branches, err := t.branchVersionDirs(ctx, branchesTree)
	if err != nil || len(branches) > 0 {
		return nil, err
	}
	needed, err := t.Needed(ctx, versions)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(found, func(l Leftover) bool { return needed.Has(l.Name) }), nil
}

// oldFiles lists those that s does not name.
func (t *Table) oldFiles(ctx context.Context, s *Snapshot, before time.Time) ([]Leftover, error) {
	latest := newFileSet(t.locator(), len(s.Fragments))
	err := latest.add(&s.Manifest, 0)
	if err != nil {
		return nil, err
	}
	var found []Leftover
	for _, dir := range []string{dataDir, deletionsDir} {
		if t.locator().follow(place{name: dir}) != (place{name: dir}) { // another table may share it
			continue
		}
		err := t.store.List(ctx, dir, func(e store.Entry) {
			_, named := latest.named[place{name: dir + "/" + e.Name}]
			if !e.IsDir && !named && writtenByLance(dir, e.Name) {
				found = append(found, t.describeLeftover(ctx, dir, e))
			}
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return slices.DeleteFunc(found, func(l Leftover) bool { return l.Modified.IsZero() || !l.Modified.Before(before) }), nil
}

func writtenByLance(dir, name string) bool {
	if dir == deletionsDir {
		return path.Ext(name) == ".arrow" || path.Ext(name) == ".bin"
	}
	return path.Ext(name) == ".lance" || strings.HasPrefix(name, ".tmp")
}

// describeLeftover gives no time to a file that cannot be looked at.
func (t *Table) describeLeftover(ctx context.Context, dir string, e store.Entry) Leftover {
	l := Leftover{Name: dir + "/" + e.Name, Size: e.Size, Times: store.Times{Modified: e.ModTime}}
	if !store.Remote(t.store.URI()) {
		file, _ := t.store.Stat(ctx, l.Name)
		l.Size = file.Size
		l.Times, _ = store.TimesOf(ctx, t.store, l.Name)
	}
	return l
}
