package store

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"time"
)

// Times are what a store records of a file's life. A copy can set Modified, and neither of the others.
type Times struct {
	Modified time.Time
	// Changed is also moved by a rename, a new link or a new owner. It is zero in a Bucket.
	Changed time.Time
	// Born is zero where it is not recorded.
	Born time.Time
}

// TimesOf returns the times of one file.
func TimesOf(ctx context.Context, s Store, name string) (Times, error) {
	l, ok := s.(local)
	if !ok {
		entry, err := s.Stat(ctx, name)
		return Times{Modified: entry.ModTime}, err
	}
	_, times, err := statTimes(l.path(name))
	if err != nil {
		return Times{}, &fs.PathError{Op: "stat", Path: l.path(name), Err: err}
	}
	return times, nil
}

// WalkTimes visits everything inside a table, and passes over what vanishes meanwhile.
func WalkTimes(ctx context.Context, s Store, visit func(Entry, Times)) error {
	b, remote := AsBucket(s)
	if remote {
		return b.Walk(ctx, "", 0, func(e Entry) { visit(e, Times{Modified: e.ModTime}) })
	}
	top := s.URI()
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		name, inside := strings.CutPrefix(path, top+"/")
		if err != nil && !inside {
			return err
		}
		if err == nil && inside {
			var times Times
			times, err = TimesOf(ctx, s, name)
			if err == nil {
				visit(Entry{Name: name, IsDir: entry.IsDir()}, times)
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return errors.Join(err, ctx.Err())
	})
}
