package bucket

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"gocloud.dev/blob"
)

const pageSize = 1000

// Object is an object, or a prefix that keys share, which has only a Key.
type Object struct {
	Key  string
	Size int64
	// ModTime is by our clock, not the server's.
	ModTime time.Time
	Tag     string
}

// Listing says what to list.
type Listing struct {
	Prefix    string
	Delimiter string
	// Limit, if above zero, is the size of a page, and ends the listing at the first one that holds something.
	Limit int
}

// TooLargeError is Read's refusal of an object.
type TooLargeError struct{ Size, Limit int64 }

func (e TooLargeError) Error() string {
	return fmt.Sprintf("has %d bytes, over the limit of %d", e.Size, e.Limit)
}

// List calls visit for each object of a listing, and reports whether there was any.
func (c *Client) List(ctx context.Context, listing Listing, visit func(Object)) (found bool, err error) {
	driver, err := c.driver(ctx)
	if err != nil {
		return false, err
	}
	options := &blob.ListOptions{Prefix: listing.Prefix, Delimiter: listing.Delimiter}
	size := pageSize
	if listing.Limit > 0 {
		size = listing.Limit
	}
	token := blob.FirstPageToken
	for len(token) > 0 && (listing.Limit == 0 || !found) {
		var page []*blob.ListObject
		page, token, err = driver.Blobs().ListPage(ctx, token, size, options)
		if err != nil {
			return found, explain(driver, List, err)
		}
		for _, item := range page {
			key, etag, err := driver.Listed(item)
			if err != nil {
				return found, err
			}
			if !strings.HasPrefix(key, listing.Prefix) {
				continue
			}
			found = true
			if item.IsDir {
				visit(Object{Key: key})
			} else {
				visit(Object{Key: key, Size: item.Size, ModTime: c.clock.ours(item.ModTime), Tag: tag(etag, item.Size)})
			}
		}
	}
	return found, nil
}

func tag(etag string, size int64) string {
	return fmt.Sprint(strings.Trim(etag, `"`), "/", size)
}

// Stat describes one object.
func (c *Client) Stat(ctx context.Context, key string) (Object, error) {
	driver, err := c.driver(ctx)
	if err != nil {
		return Object{}, err
	}
	found, err := driver.Blobs().Attributes(ctx, key)
	if err != nil {
		return Object{}, explain(driver, Stat, err)
	}
	return Object{Key: key, Size: found.Size, ModTime: c.clock.ours(found.ModTime), Tag: tag(found.ETag, found.Size)}, nil
}

// Read refuses an object larger than limit.
func (c *Client) Read(ctx context.Context, key string, limit int64) ([]byte, error) {
	driver, err := c.driver(ctx)
	if err != nil {
		return nil, err
	}
	// An SDK's retries end where the body begins.
	for attempt := 1; ; attempt++ {
		body, err := driver.Blobs().NewReader(ctx, key, nil)
		if err != nil {
			return nil, explain(driver, Read, err)
		}
		size := body.Size()
		if size > limit {
			body.Close()
			return nil, TooLargeError{Size: size, Limit: limit}
		}
		data, err := io.ReadAll(io.LimitReader(body, limit))
		body.Close()
		if err == nil {
			return data, nil
		}
		if attempt == SilentAttempts {
			return nil, explain(driver, Read, fmt.Errorf("%w: %w", ErrUnreachable, err))
		}
	}
}

// ReadRange fails unless the object has all of those bytes.
func (c *Client) ReadRange(ctx context.Context, key string, offset, size int64) ([]byte, error) {
	driver, err := c.driver(ctx)
	if err != nil {
		return nil, err
	}
	body, err := driver.Blobs().NewRangeReader(ctx, key, offset, size, nil)
	if err != nil {
		return nil, explain(driver, Read, err)
	}
	defer body.Close()
	data := make([]byte, size)
	_, err = io.ReadFull(body, data)
	return data, err
}

// Write puts one object.
func (c *Client) Write(ctx context.Context, key string, data []byte) error {
	driver, err := c.driver(ctx)
	if err != nil {
		return err
	}
	if err := driver.Put(ctx, key, data); err != nil {
		return explain(driver, Write, err)
	}
	return nil
}

// Delete removes one object.
func (c *Client) Delete(ctx context.Context, key string) error {
	driver, err := c.driver(ctx)
	if err != nil {
		return err
	}
	if err := driver.Delete(ctx, key); err != nil {
		return explain(driver, Remove, err)
	}
	return nil
}
