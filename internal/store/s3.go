package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"gocloud.dev/blob"
	"golang.org/x/time/rate"
)

// Parallel is how many requests one task should have under way in a Bucket.
const Parallel = 8

const pageSize = 1000

// prefix is a place in an S3 bucket.
type prefix struct {
	*remote
	uri, key string
	deletes  *rate.Limiter
}

func openS3(uri string, options map[string]string) prefix {
	bucket, key := splitS3(uri)
	return prefix{remote: remoteFor(bucket, options), uri: uri, key: key}
}

func (p prefix) URI() string { return p.uri }

func (p prefix) Options() map[string]string {
	c := p.last.Load()
	if c == nil {
		c, _ = p.connection(context.Background())
	}
	if c == nil { // Lance must fail too, rather than find a way of its own
		return map[string]string{optEndpoint: "unresolved:", optRegion: fallbackRegion, optAnonymous: "true"}
	}
	return maps.Clone(c.options)
}

func (p prefix) At(uri string) Store { return OpenWith(uri, p.given) }

func (p prefix) Paced(perSecond int64) Bucket {
	if p.deletes = nil; perSecond > 0 {
		p.deletes = rate.NewLimiter(rate.Limit(perSecond), 1)
	}
	return p
}

func (p prefix) object(name string) string { return strings.Trim(p.key+"/"+name, "/") }

// below ends in a slash, which keeps "t.lance2" out of "t.lance".
func (p prefix) below(dir string) string { return strings.TrimPrefix(p.object(dir)+"/", "/") }

// open refuses a name that would leave the table. Names come from manifests too.
func (p prefix) open(ctx context.Context, name string) (*connection, error) {
	if name != "" {
		if err := checkKey(name); err != nil {
			return nil, err
		}
	}
	return p.connection(ctx)
}

func (p prefix) list(ctx context.Context, dir, delimiter string, limit int, visit func(Entry)) error {
	c, err := p.open(ctx, dir)
	if err != nil {
		return p.failure("list", dir, err)
	}
	options, size := &blob.ListOptions{Prefix: p.below(dir), Delimiter: delimiter}, pageSize
	if limit > 0 {
		size = limit
	}
	found := false
	for token := blob.FirstPageToken; len(token) > 0 && (limit == 0 || !found); {
		var page []*blob.ListObject
		if page, token, err = c.bucket.ListPage(ctx, token, size, options); err != nil {
			return p.failure("list", dir, err)
		}
		for _, item := range page {
			// The library's own Key has escapes undone that were never made.
			var object types.Object
			var common types.CommonPrefix
			entry := Entry{}
			if item.As(&object) {
				entry = Entry{Name: aws.ToString(object.Key), Size: item.Size, ModTime: p.clock.ours(item.ModTime), Tag: tag(object.ETag, item.Size)}
			} else if item.As(&common) {
				entry.Name = aws.ToString(common.Prefix)
			}
			if name, inside := strings.CutPrefix(entry.Name, options.Prefix); inside {
				entry.Name, entry.IsDir, found = strings.TrimSuffix(name, "/"), strings.HasSuffix(entry.Name, "/"), true
				visit(entry)
			}
		}
	}
	if !found && options.Prefix != "" {
		return p.failure("list", dir, fs.ErrNotExist)
	}
	return nil
}

func tag(etag *string, size int64) string {
	return fmt.Sprint(strings.Trim(aws.ToString(etag), `"`), "/", size)
}

func (p prefix) List(ctx context.Context, dir string, visit func(Entry)) error {
	return p.list(ctx, dir, "/", 0, func(e Entry) {
		if e.Name != "" {
			visit(e)
		}
	})
}

func (p prefix) Walk(ctx context.Context, dir string, limit int, visit func(Entry)) error {
	return p.list(ctx, dir, "", limit, visit)
}

func (p prefix) Stat(ctx context.Context, name string) (Entry, error) {
	c, err := p.open(ctx, name)
	if err != nil {
		return Entry{}, p.failure("stat", name, err)
	}
	if name != "" {
		found, err := c.bucket.Attributes(ctx, p.object(name))
		if err == nil {
			return Entry{Name: path.Base(name), Size: found.Size, ModTime: p.clock.ours(found.ModTime), Tag: tag(&found.ETag, found.Size)}, nil
		}
		if err = p.failure("stat", name, err); !errors.Is(err, fs.ErrNotExist) {
			return Entry{}, err
		}
	}
	if err := p.list(ctx, name, "/", 1, func(Entry) {}); err != nil {
		return Entry{}, err
	}
	return Entry{Name: path.Base(p.object(name)), IsDir: true}, nil
}

func (p prefix) Read(ctx context.Context, name string, limit int64) ([]byte, error) {
	c, err := p.open(ctx, name)
	if err != nil {
		return nil, p.failure("read", name, err)
	}
	// The SDK's retries end where the body begins.
	for attempt := 1; ; attempt++ {
		body, err := c.bucket.NewReader(ctx, p.object(name), nil)
		if err != nil {
			return nil, p.failure("read", name, err)
		}
		if size := body.Size(); size > limit {
			body.Close()
			return nil, fmt.Errorf("%s/%s has %d bytes, over the limit of %d", p.uri, name, size, limit)
		}
		data, err := io.ReadAll(io.LimitReader(body, limit))
		body.Close()
		if err == nil {
			return data, nil
		}
		if attempt == silentAttempts {
			return nil, p.failure("read", name, fmt.Errorf("%w: %w", ErrUnreachable, err))
		}
	}
}

// Add counts an object from a Walk.
func (u *Usage) Add(e Entry) {
	u.Empty = e.IsDir && (u.Empty || u.Newest.IsZero())
	u.Bytes += e.Size
	if e.ModTime.After(u.Newest) {
		u.Newest = e.ModTime
	}
}

func (p prefix) Usage(ctx context.Context, dir string) (Usage, error) {
	var total Usage
	err := p.Walk(ctx, dir, 0, total.Add)
	return total, err
}

func (p prefix) Write(ctx context.Context, name string, data []byte) error {
	c, err := p.open(ctx, name)
	if err == nil {
		input := &s3.PutObjectInput{Bucket: &p.bucket, Key: new(p.object(name)), Body: bytes.NewReader(data)}
		// A bucket's policy may refuse an object that is not encrypted as Lance's are.
		input.ServerSideEncryption = types.ServerSideEncryption(c.options[optEncryption])
		if c.options[optKMSKey] != "" {
			input.SSEKMSKeyId = new(c.options[optKMSKey])
		}
		_, err = c.client.PutObject(ctx, input)
	}
	return p.failure("write", name, err)
}

func (p prefix) Remove(ctx context.Context, name string) error { return p.delete(ctx, name, false) }

func (p prefix) RemoveEmpty(ctx context.Context, dir string) error { return p.remove(ctx, dir, false) }

func (p prefix) RemoveTree(ctx context.Context, dir string) error { return p.remove(ctx, dir, true) }

func (p prefix) remove(ctx context.Context, dir string, filesToo bool) error {
	var entries []Entry
	if err := p.Walk(ctx, dir, 0, func(e Entry) { entries = append(entries, e) }); err != nil {
		return err
	}
	if !filesToo && slices.ContainsFunc(entries, func(e Entry) bool { return !e.IsDir }) {
		return p.failure("remove", dir, syscall.ENOTEMPTY)
	}
	// Backwards, since a server on a filesystem keeps a marker until it is empty.
	for _, e := range slices.Backward(entries) {
		if err := p.delete(ctx, strings.TrimSuffix(dir+"/"+e.Name, "/"), e.IsDir); err != nil {
			return err
		}
	}
	return nil
}

func (p prefix) delete(ctx context.Context, name string, marker bool) error {
	c, err := p.open(ctx, name)
	if err == nil && p.deletes != nil {
		err = p.deletes.Wait(ctx)
	}
	key := p.object(name)
	if marker {
		key += "/"
	}
	if err == nil {
		// The library's Delete would cost a second request, to see that the object is there.
		_, err = c.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &p.bucket, Key: &key})
	}
	if err = p.failure("remove", name, err); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (prefix) Identity(context.Context, string) (string, error) { return "", nil }

// Stamp promises nothing: what is cheap to ask depends on how the names sort.
func (prefix) Stamp(context.Context, ...string) string { return "" }

func (prefix) Lease(context.Context, string) (Lease, error) { return Shared{}, nil }
