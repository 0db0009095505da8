package store

import (
	"context"
	"errors"
	"os"
)

// ErrLocked means that another process is maintaining the table.
var ErrLocked = errors.New("another lancekeeper is working on this table")

// ErrLeaseLost means that a lease has ended, so its holder must commit nothing more.
var ErrLeaseLost = errors.New("the lease on this table has ended")

// Lease is the right to maintain one table.
type Lease interface {
	// Exclusive reports whether other maintainers are kept out.
	Exclusive() bool
	// File is the descriptor that keeps the lease for as long as a worker has a copy, or nil.
	File() *os.File
	// Check returns nil while the lease is held. It is called before each commit.
	Check(ctx context.Context) error
	// Lost is closed once the lease can no longer be relied on. It is nil if that cannot happen.
	Lost() <-chan struct{}
	Release()
}

// Shared is the Lease of a store without locks. It keeps nobody out, and cannot be lost.
type Shared struct{}

// Exclusive is always false.
func (Shared) Exclusive() bool { return false }

// File is always nil.
func (Shared) File() *os.File { return nil }

// Check always passes.
func (Shared) Check(context.Context) error { return nil }

// Lost is always nil.
func (Shared) Lost() <-chan struct{} { return nil }

// Release has nothing to do.
func (Shared) Release() {}
