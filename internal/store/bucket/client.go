package bucket

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A connection is made again this often, which picks up rotated key files.
	connectionLife = 15 * time.Minute
	// A failure to make one stands this long, for all the bucket's tables.
	failureLife = 2 * time.Second
)

// clients holds a *Client for each bucket and set of options, shared by all its tables.
var clients sync.Map

// Client reaches one bucket. It connects when first used.
type Client struct {
	cloud *Cloud
	name  string
	given map[string]string
	clock Clock

	mu      sync.Mutex
	expires time.Time
	err     error
	// last is the latest connection that could be made.
	last atomic.Pointer[Driver]
	// createsOnce is set once CheckCreate has passed.
	createsOnce atomic.Bool
}

// Open returns the client for a bucket. It touches nothing.
func (c *Cloud) Open(name string, options map[string]string) *Client {
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", c.Scheme, name, options))
	client, known := clients.Load(key)
	if !known {
		client, _ = clients.LoadOrStore(key, &Client{cloud: c, name: name, given: maps.Clone(options)})
	}
	return client.(*Client)
}

func (c *Client) driver(ctx context.Context) (Driver, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().After(c.expires) {
		driver, err := c.cloud.Connect(ctx, c.name, c.given, &c.clock)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		c.err = err
		c.expires = time.Now().Add(failureLife)
		if err == nil {
			c.last.Store(&driver)
			c.expires = time.Now().Add(connectionLife)
		}
	}
	if c.err != nil {
		return nil, c.err
	}
	return *c.last.Load(), nil
}

// Options are what Lance needs to reach the same bucket.
func (c *Client) Options() map[string]string {
	last := c.last.Load()
	if last != nil {
		return maps.Clone((*last).Options())
	}
	driver, err := c.driver(context.Background())
	if err != nil {
		return maps.Clone(c.cloud.Options.Unresolved)
	}
	return maps.Clone(driver.Options())
}
