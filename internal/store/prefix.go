package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/time/rate"

	"lancekeeper/internal/store/bucket"
)

// prefix is a place in a bucket. It makes directories of the slashes in keys.
type prefix struct {
	client  *bucket.Client
	uri     string
	key     string
	options map[string]string
	deletes *rate.Limiter
}

func openPrefix(cloud *bucket.Cloud, uri string, options map[string]string) prefix {
	name, key := bucket.Split(uri)
	return prefix{client: cloud.Open(name, optionsFor(cloud, options)), uri: uri, key: key, options: maps.Clone(options)}
}

func (p prefix) URI() string { return p.uri }

func (p prefix) Options() map[string]string { return p.client.Options() }

func (p prefix) At(uri string) Store { return OpenWith(uri, p.options) }

func (p prefix) Paced(perSecond int64) Bucket {
	p.deletes = nil
	if perSecond > 0 {
		p.deletes = rate.NewLimiter(rate.Limit(perSecond), 1)
	}
	return p
}

func (p prefix) object(name string) string { return strings.Trim(p.key+"/"+name, "/") }

// below ends in a slash, which keeps "t.lance2" out of "t.lance".
func (p prefix) below(dir string) string { return strings.TrimPrefix(p.object(dir)+"/", "/") }

// checkName refuses a name that would leave the table. Names come from manifests too.
func checkName(name string) error {
	if name == "" {
		return nil
	}
	return bucket.CheckKey(name)
}

func (p prefix) failure(op bucket.Op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: string(op), Path: strings.TrimSuffix(p.uri+"/"+name, "/"), Err: err}
}

func (p prefix) list(ctx context.Context, dir string, listing bucket.Listing, visit func(Entry)) error {
	if err := checkName(dir); err != nil {
		return p.failure(bucket.List, dir, err)
	}
	listing.Prefix = p.below(dir)
	found, err := p.client.List(ctx, listing, func(o bucket.Object) {
		name := strings.TrimSuffix(strings.TrimPrefix(o.Key, listing.Prefix), "/")
		visit(Entry{Name: name, IsDir: strings.HasSuffix(o.Key, "/"), Size: o.Size, ModTime: o.ModTime, Tag: o.Tag})
	})
	if err == nil && !found && listing.Prefix != "" {
		err = fs.ErrNotExist
	}
	return p.failure(bucket.List, dir, err)
}

func (p prefix) List(ctx context.Context, dir string, visit func(Entry)) error {
	return p.list(ctx, dir, bucket.Listing{Delimiter: "/"}, func(e Entry) {
		if e.Name != "" {
			visit(e)
		}
	})
}

func (p prefix) Walk(ctx context.Context, dir string, limit int, visit func(Entry)) error {
	return p.list(ctx, dir, bucket.Listing{Limit: limit}, visit)
}

func (p prefix) Stat(ctx context.Context, name string) (Entry, error) {
	if err := checkName(name); err != nil {
		return Entry{}, p.failure(bucket.Stat, name, err)
	}
	if name != "" {
		o, err := p.client.Stat(ctx, p.object(name))
		if err == nil {
			return Entry{Name: path.Base(name), Size: o.Size, ModTime: o.ModTime, Tag: o.Tag}, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return Entry{}, p.failure(bucket.Stat, name, err)
		}
	}
	if err := p.list(ctx, name, bucket.Listing{Delimiter: "/", Limit: 1}, func(Entry) {}); err != nil {
		return Entry{}, err
	}
	return Entry{Name: path.Base(p.object(name)), IsDir: true}, nil
}

func (p prefix) Read(ctx context.Context, name string, limit int64) ([]byte, error) {
	if err := checkName(name); err != nil {
		return nil, p.failure(bucket.Read, name, err)
	}
	data, err := p.client.Read(ctx, p.object(name), limit)
	if tooLarge, ok := errors.AsType[bucket.TooLargeError](err); ok {
		return nil, fmt.Errorf("%s/%s %w", p.uri, name, tooLarge)
	}
	return data, p.failure(bucket.Read, name, err)
}

func (p prefix) ReadRange(ctx context.Context, name string, offset, size int64) ([]byte, error) {
	if err := checkName(name); err != nil {
		return nil, p.failure(bucket.Read, name, err)
	}
	data, err := p.client.ReadRange(ctx, p.object(name), offset, size)
	return data, p.failure(bucket.Read, name, err)
}

func (p prefix) Usage(ctx context.Context, dir string) (Usage, error) {
	var total Usage
	err := p.Walk(ctx, dir, 0, total.Add)
	return total, err
}

func (p prefix) Write(ctx context.Context, name string, data []byte) error {
	err := checkName(name)
	if err == nil {
		err = p.client.Write(ctx, p.object(name), data)
	}
	return p.failure(bucket.Write, name, err)
}

func (p prefix) CheckCommits(ctx context.Context) error {
	name := "_lancekeeper.probe-" + rand.Text() // another process may be trying too
	return p.failure(bucket.Write, "", p.client.CheckCreate(ctx, p.object(name)))
}

func (p prefix) Remove(ctx context.Context, name string) error {
	return p.delete(ctx, Entry{Name: name})
}

func (p prefix) RemoveEmpty(ctx context.Context, dir string) error {
	entries, err := p.contents(ctx, dir)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e Entry) bool { return !e.IsDir }) {
		return p.failure(bucket.Remove, dir, syscall.ENOTEMPTY)
	}
	return p.deleteAll(ctx, entries)
}

func (p prefix) RemoveTree(ctx context.Context, dir string) error {
	entries, err := p.contents(ctx, dir)
	if err != nil {
		return err
	}
	return p.deleteAll(ctx, entries)
}

// contents names all that is below dir, from the top of the table.
func (p prefix) contents(ctx context.Context, dir string) ([]Entry, error) {
	var entries []Entry
	err := p.Walk(ctx, dir, 0, func(e Entry) {
		e.Name = strings.TrimSuffix(dir+"/"+e.Name, "/")
		entries = append(entries, e)
	})
	return entries, err
}

// deleteAll goes backwards, since a server on a filesystem keeps a marker until it is empty.
func (p prefix) deleteAll(ctx context.Context, entries []Entry) error {
	for _, e := range slices.Backward(entries) {
		if err := p.delete(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

func (p prefix) delete(ctx context.Context, e Entry) error {
	key := p.object(e.Name)
	if e.IsDir {
		key += "/"
	}
	err := checkName(e.Name)
	if err == nil && p.deletes != nil {
		err = p.deletes.Wait(ctx)
	}
	if err == nil {
		err = p.client.Delete(ctx, key)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return p.failure(bucket.Remove, e.Name, err)
}

func (prefix) Identity(context.Context, string) (string, error) { return "", nil }

// Stamp promises nothing: what is cheap to ask depends on how the names sort.
func (prefix) Stamp(context.Context, ...string) string { return "" }

func (prefix) Lease(context.Context, string) (Lease, error) { return Shared{}, nil }
