package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// A change in the same clock tick as an earlier one leaves a directory's times
// as they were. The coarsest filesystems in use tick once a second.
const stampSettles = 1100 * time.Millisecond

const dirFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

type local string

func (l local) URI() string { return string(l) }

func (l local) Options() map[string]string { return nil }

func (l local) At(uri string) Store { return Open(uri) }

func (l local) path(name string) string { return filepath.Join(string(l), name) }

// openDir does not follow a link, so nothing is ever listed, and hence nothing
// deleted, outside the table.
func openDir(path string) (*os.File, error) {
	fd, err := unix.Open(path, dirFlags, 0)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil, fmt.Errorf("%s is not a directory (symbolic links are not followed)", path)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func (l local) List(ctx context.Context, dir string, visit func(Entry)) error {
	f, err := openDir(l.path(dir))
	if err != nil {
		return err
	}
	defer f.Close()
	for ctx.Err() == nil {
		batch, err := f.ReadDir(1024)
		for _, e := range batch {
			visit(Entry{Name: e.Name(), IsDir: e.IsDir()})
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (l local) Stat(_ context.Context, name string) (Entry, error) {
	info, err := os.Lstat(l.path(name))
	if err != nil {
		return Entry{}, err
	}
	return Entry{Name: info.Name(), IsDir: info.IsDir(), Size: info.Size(), ModTime: info.ModTime()}, nil
}

func (l local) Read(_ context.Context, name string, limit int64) ([]byte, error) {
	// O_NONBLOCK keeps a stray FIFO from hanging the open.
	f, err := os.OpenFile(l.path(name), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > limit {
		return nil, fmt.Errorf("%s has %d bytes, over the limit of %d", f.Name(), info.Size(), limit)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(f, data)
	return data, err
}

func (l local) ReadRange(_ context.Context, name string, offset, size int64) ([]byte, error) {
	f, err := os.OpenFile(l.path(name), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, size)
	_, err = f.ReadAt(data, offset)
	return data, err
}

func (l local) Usage(ctx context.Context, dir string) (Usage, error) {
	f, err := openDir(l.path(dir))
	if err != nil {
		return Usage{}, err
	}
	entries, err := f.ReadDir(-1)
	// The time is read after the listing, so it covers a file that the listing missed.
	info, statErr := f.Stat()
	err = errors.Join(err, statErr, f.Close(), ctx.Err())
	if err != nil {
		return Usage{}, err
	}
	total := Usage{Newest: info.ModTime(), Empty: len(entries) == 0}
	for _, e := range entries {
		var part Usage
		if e.IsDir() {
			part, err = l.Usage(ctx, dir+"/"+e.Name())
		} else {
			part, err = fileUsage(e)
		}
		if errors.Is(err, fs.ErrNotExist) {
			part = Usage{Newest: time.Now()} // something is at work in there
		} else if err != nil {
			return Usage{}, err
		}
		total.Bytes += part.Bytes
		if part.Newest.After(total.Newest) {
			total.Newest = part.Newest
		}
	}
	return total, nil
}

func fileUsage(e fs.DirEntry) (Usage, error) {
	info, err := e.Info()
	if err != nil {
		return Usage{}, err
	}
	return Usage{Bytes: info.Size(), Newest: info.ModTime()}, nil
}

func (l local) RemoveEmpty(_ context.Context, dir string) error {
	path := l.path(dir)
	// Held open, its block is freed at the close and not under the parent's lock.
	// So removals in parallel overlap their waits for the disk.
	if fd, err := unix.Open(path, dirFlags, 0); err == nil {
		defer unix.Close(fd)
	}
	if err := unix.Rmdir(path); err != nil {
		return &fs.PathError{Op: "rmdir", Path: path, Err: err}
	}
	return nil
}

func (l local) RemoveTree(_ context.Context, dir string) error {
	root, err := os.OpenRoot(string(l))
	if err != nil {
		return err
	}
	defer root.Close()
	return root.RemoveAll(dir)
}

func (l local) Identity(_ context.Context, dir string) (string, error) {
	// Filesystems reuse an inode number at once, so the birth time goes with it.
	inode, times, err := statTimes(l.path(dir))
	if err != nil {
		return "", &fs.PathError{Op: "stat", Path: l.path(dir), Err: err}
	}
	var born int64
	if !times.Born.IsZero() {
		born = times.Born.UnixNano()
	}
	return fmt.Sprintf("%d@%d", inode, born), nil
}

func (l local) Stamp(_ context.Context, names ...string) string {
	// The way to the table is then walked once, and not for each name.
	dir, err := unix.Open(string(l), openToSearch|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(dir)
	digest := fnv.New64a()
	settled := time.Now().Add(-stampSettles).UnixNano()
	for _, name := range names {
		var st unix.Stat_t
		err := unix.Fstatat(dir, name, &st, 0)
		if err != nil && !errors.Is(err, unix.ENOENT) || st.Ctim.Nano() > settled {
			return ""
		}
		var changed [8]byte
		binary.LittleEndian.PutUint64(changed[:], uint64(st.Ctim.Nano()))
		digest.Write(changed[:])
	}
	return string(digest.Sum(nil))
}
