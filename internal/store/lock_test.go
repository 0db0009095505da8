package store

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestALockThatFailsCountsAsNone(t *testing.T) {
	defer func() { flock = unix.Flock }()
	flock = func(int, int) error { return unix.ENOLCK }
	lock, err := Open(t.TempDir()).Lease(t.Context(), "")
	if err != nil || lock.Exclusive() || lock.File() != nil {
		t.Fatalf("got %v, %v", lock, err)
	}
}
