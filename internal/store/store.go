// Package store lists, reads and deletes the files of one table.
package store

import (
	"context"
	"time"

	"lancekeeper/internal/store/bucket"
)

// Parallel is how many requests one task should have under way in a Bucket.
const Parallel = bucket.Parallel

// ErrUnreachable means that a server was silent, busy or failing. Unlike a
// refusal, it says nothing about what is there.
var ErrUnreachable = bucket.ErrUnreachable

// Entry is one file or directory. Symbolic links are neither followed nor
// reported as directories.
type Entry struct {
	Name    string
	IsDir   bool
	Size    int64
	ModTime time.Time
	// Tag changes with an object's content. It is empty on a local disk.
	Tag string
}

// Usage sums up a directory tree.
type Usage struct {
	Bytes int64
	// Newest is the latest modification of the directory or anything in it.
	Newest time.Time
	Empty  bool
}

// Store is the directory of one table. Names are relative to it and use
// slashes. Something missing gives an error that matches fs.ErrNotExist.
type Store interface {
	// URI is the table's canonical location.
	URI() string
	// Options are what Lance needs to reach the same place. They may hold secrets.
	Options() map[string]string
	// At returns another canonical location, reached with the same options.
	At(uri string) Store
	// List calls visit for each entry of dir, in no set order. Size and ModTime
	// are zero where they would cost a further call.
	List(ctx context.Context, dir string, visit func(Entry)) error
	Stat(ctx context.Context, name string) (Entry, error)
	// Read refuses a file larger than limit.
	Read(ctx context.Context, name string, limit int64) ([]byte, error)
	// ReadRange fails unless the file has all of those bytes.
	ReadRange(ctx context.Context, name string, offset, size int64) ([]byte, error)
	Usage(ctx context.Context, dir string) (Usage, error)
	// Write puts a small file in place as a whole, and durably.
	Write(ctx context.Context, name string, data []byte) error
	// Remove takes a file that is already gone for success.
	Remove(ctx context.Context, name string) error
	// RemoveEmpty fails if anything has appeared in dir.
	RemoveEmpty(ctx context.Context, dir string) error
	RemoveTree(ctx context.Context, dir string) error
	// Identity changes when dir is deleted and made again. It is empty in a
	// Bucket, where only the objects' tags can tell.
	Identity(ctx context.Context, dir string) (string, error)
	// Stamp changes when one of the files changes, or an entry is added to or
	// removed from one of the directories. It is empty when that cannot be promised.
	Stamp(ctx context.Context, names ...string) string
	// Lease takes dir without waiting, or returns ErrLocked.
	Lease(ctx context.Context, dir string) (Lease, error)
}

// Bucket is a Store in which every call is a request, and a directory is only
// a prefix that keys share. Its times are by our clock, not the server's.
type Bucket interface {
	Store
	// Walk calls visit for each object anywhere below dir, in the order of their
	// names, which start below dir. A directory's marker has IsDir set, and ""
	// is the name of dir's own. A limit above zero ends the walk there.
	Walk(ctx context.Context, dir string, limit int, visit func(Entry)) error
	// Paced returns the same place, where at most perSecond objects are deleted.
	Paced(perSecond int64) Bucket
	// CheckCommits fails unless the server lets only one of two commits of a version succeed.
	CheckCommits(ctx context.Context) error
}

// Open returns the store at a canonical URI. It touches nothing.
func Open(uri string) Store { return OpenWith(uri, nil) }

// OpenWith is Open with a policy's storage_options.
func OpenWith(uri string, options map[string]string) Store {
	cloud := cloudOf(uri)
	if cloud == nil {
		return local(uri)
	}
	return openPrefix(cloud, uri, options)
}

// Add counts an object from a Walk.
func (u *Usage) Add(e Entry) {
	u.Empty = e.IsDir && (u.Empty || u.Newest.IsZero())
	u.Bytes += e.Size
	if e.ModTime.After(u.Newest) {
		u.Newest = e.ModTime
	}
}
