package store

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Free returns the bytes and inodes that are left for a table's writers. Where
// there is no known bound, as on an object store, it returns the largest number.
func Free(s Store) (bytes, inodes int64) {
	var st unix.Statfs_t
	bytes = math.MaxInt64
	inodes = math.MaxInt64
	l, ok := s.(local)
	if ok && unix.Statfs(string(l), &st) == nil {
		if st.Blocks > 0 {
			bytes = int64(st.Bavail) * int64(st.Bsize) //nolint:unconvert // its type differs by system
		}
		if st.Files > 0 {
			inodes = int64(min(st.Ffree, math.MaxInt64))
		}
	}
	return bytes, inodes
}

// Sync makes files and their directories survive a power cut, which Lance does
// not do. A name is relative to the table or absolute, and a directory stands
// for all that is in it. It returns how many it synced. An object store has
// nothing to sync.
func Sync(ctx context.Context, s Store, names []string) (int, error) {
	l, ok := s.(local)
	if !ok {
		return 0, nil
	}
	synced := map[string]bool{}
	for _, name := range names {
		if !filepath.IsAbs(name) {
			name = l.path(name)
		}
		err := syncTree(ctx, name, synced)
		if err != nil {
			return 0, err
		}
		err = syncParents(name, string(l), synced)
		if err != nil {
			return 0, err
		}
	}
	return len(synced), nil
}

func syncTree(ctx context.Context, top string, synced map[string]bool) error {
	return filepath.WalkDir(top, func(name string, _ fs.DirEntry, err error) error {
		if err == nil {
			err = syncOne(name, synced)
		}
		if name != top && errors.Is(err, fs.ErrNotExist) { // a writer's temporary file
			return nil
		}
		return errors.Join(err, ctx.Err())
	})
}

// syncParents ends at the table. Above another base, it ends where we may not read.
func syncParents(name, table string, synced map[string]bool) error {
	for name != table && name != "/" {
		name = filepath.Dir(name)
		err := syncOne(name, synced)
		_, own := Within(table, name)
		if !own && errors.Is(err, fs.ErrPermission) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func syncOne(name string, synced map[string]bool) error {
	if synced[name] {
		return nil
	}
	f, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	err = f.Sync()
	// Some network filesystems cannot sync a directory, and a base may be read-only.
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOTSUP) || errors.Is(err, unix.EROFS) {
		err = nil
	}
	synced[name] = true
	return errors.Join(err, f.Close())
}
