// Package bucket holds what all object stores share: keys, connections, and the
// calls that gocloud.dev makes alike for each. A Cloud supplies the rest.
package bucket

import (
	"context"
	"errors"

	"gocloud.dev/blob"
)

// Parallel is how many requests one task should have under way in a bucket.
const Parallel = 8

// ErrUnreachable means that a server was silent, busy or failing. Unlike a
// refusal, it says nothing about what is there.
var ErrUnreachable = errors.New("no answer from the server")

// Cloud is one kind of object store.
type Cloud struct {
	// Scheme starts its canonical locations. Aliases are other schemes that mean the same.
	Scheme  string
	Aliases []string
	// CheckName refuses a bucket's name without quoting it, as it may hold credentials.
	CheckName func(name string) error
	Options   *Options
	// Connect shows each of the server's responses to the clock.
	Connect func(ctx context.Context, name string, options map[string]string, clock *Clock) (Driver, error)
}

// Driver is a connection to one bucket.
type Driver interface {
	Blobs() *blob.Bucket
	// Options lead Lance to the same place, under the same identity.
	Options() map[string]string
	// Listed returns an item's key as the bucket holds it, and its ETag if it is an object.
	Listed(item *blob.ListObject) (key, etag string, err error)
	Put(ctx context.Context, key string, data []byte) error
	// Create writes an empty object on the condition that Lance's commits set: that there is none yet.
	Create(ctx context.Context, key string) (created bool, err error)
	Delete(ctx context.Context, key string) error
	// Explain shortens an error to its cause, without secrets. The result matches
	// fs.ErrNotExist, fs.ErrPermission or ErrUnreachable where that is certain.
	Explain(op Op, err error) error
}

func explain(driver Driver, op Op, err error) error {
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	return driver.Explain(op, err)
}

// Op names a call in its errors.
type Op string

// The calls to a bucket.
const (
	List   Op = "list"
	Stat   Op = "stat"
	Read   Op = "read"
	Write  Op = "write"
	Remove Op = "remove"
)
