// Package bucket holds what all object stores share: keys, connections, and the
// calls that gocloud.dev makes alike for each. A Cloud supplies the rest.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"gocloud.dev/blob"
)

// Parallel is how many requests one task should have under way in a bucket.
const Parallel = 8

// SilentAttempts is how often a request is sent to a server that does not answer.
const SilentAttempts = 3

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
	Options   Options
	// Connect shows each of the server's responses to the clock.
	Connect func(ctx context.Context, name string, options map[string]string, clock *Clock) (Driver, error)
}

// Options are a cloud's rules for storage_options.
type Options struct {
	// Names lists the options, as an error offers them.
	Names []string
	// Knows reports whether a spelling is one of this cloud's options.
	Knows func(spelling string) bool
	// Check returns known options under one name each. Its errors repeat no value.
	Check func(given map[string]string) (map[string]string, error)
	// Merge lays checked options over earlier ones.
	Merge func(earlier, later map[string]string) map[string]string
	// Secrets returns the values that must not be shown.
	Secrets func(options map[string]string) []string
	// Overrides reports whether Lance would take an environment variable as an option.
	Overrides func(variable string) bool
	// Unresolved make Lance fail, rather than find a way of its own, when we cannot connect.
	Unresolved map[string]string
}

// Driver is a connection to one bucket.
type Driver interface {
	Blobs() *blob.Bucket
	// Options lead Lance to the same place, under the same identity.
	Options() map[string]string
	// Listed returns an item's key as the bucket holds it, and its ETag if it is an object.
	Listed(item *blob.ListObject) (key, etag string)
	Put(ctx context.Context, key string, data []byte) error
	// Create writes an empty object on the condition that Lance's commits set: that there is none yet.
	Create(ctx context.Context, key string) (created bool, err error)
	Delete(ctx context.Context, key string) error
	// Explain shortens an error to its cause, without secrets. The result matches
	// fs.ErrNotExist, fs.ErrPermission or ErrUnreachable where that is certain.
	Explain(op Op, err error) error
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

// UnsupportedOption is the error for a storage option that is not among names.
func UnsupportedOption(spelling string, names []string) error {
	return fmt.Errorf("the option %q is not supported, as lancekeeper could not follow it in the way that Lance does; "+
		"remove it, or use one of %s", spelling, strings.Join(names, ", "))
}
