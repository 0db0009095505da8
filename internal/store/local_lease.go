package store

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// flock is replaced by a test, as no filesystem at hand lacks locks.
var flock = unix.Flock

func (l local) Lease(_ context.Context, dir string) (Lease, error) {
	f, err := openDir(l.path(dir))
	if err != nil {
		return nil, err
	}
	err = flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if err == nil {
		return dirLock{f}, nil
	}
	f.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, ErrLocked
	}
	// The filesystem has no locks, and the caller takes the same care as in a bucket.
	return Shared{}, nil
}

// dirLock lasts until every copy of its descriptor is closed.
type dirLock struct{ dir *os.File }

func (dirLock) Exclusive() bool { return true }

func (l dirLock) File() *os.File { return l.dir }

func (l dirLock) Check(context.Context) error {
	_, err := l.dir.Stat()
	if errors.Is(err, os.ErrClosed) {
		return fmt.Errorf("%w: %w", ErrLeaseLost, err)
	}
	return nil // what became of the directory is for the table's own check to say
}

func (dirLock) Lost() <-chan struct{} { return nil }

func (l dirLock) Release() { l.dir.Close() }
