package cluster

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"lancekeeper/internal/store"
)

// claim is a store.Lease on one table, which holds for as long as our seat does.
type claim struct {
	member *Member
	uri    string
	lost   chan struct{}
	lose   func()
}

// Claim returns store.ErrLocked if another member is working on the table, or is its owner now.
func (m *Member) Claim(ctx context.Context, uri string) (store.Lease, error) {
	c := &claim{member: m, uri: uri, lost: make(chan struct{})}
	c.lose = sync.OnceFunc(func() { close(c.lost) })
	err := m.beat(ctx, c)
	if err != nil {
		m.beatSoon() // our view may be behind
		return nil, err
	}
	return c, nil
}

func (m *Member) mayClaim(r roster, uri string) error {
	for _, s := range r {
		if slices.Contains(s.Claims, uri) {
			return store.ErrLocked
		}
	}
	if m.opts.Replica != nil && owner(r.replicas(), uri) != m.id {
		return store.ErrLocked
	}
	return nil
}

func (m *Member) keep(c *claim) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.claims[c.uri] = c
}

// claimed takes in lost claims too. Their jobs are yet to end.
func (m *Member) claimed() (uris []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for uri := range m.claims {
		uris = append(uris, uri)
	}
	return uris
}

func (m *Member) loseClaims() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.claims {
		c.lose()
	}
}

// Exclusive is false: a daemon outside the cluster takes no notice.
func (*claim) Exclusive() bool { return false }

func (*claim) File() *os.File { return nil }

func (c *claim) Lost() <-chan struct{} { return c.lost }

// Check asks the store. No clock can tell how long a host has been suspended.
func (c *claim) Check(ctx context.Context) error {
	err := c.member.beat(ctx, nil)
	if err != nil {
		return fmt.Errorf("%w, or may have: %w", store.ErrLeaseLost, err)
	}
	select {
	case <-c.lost:
		return store.ErrLeaseLost
	default:
		return nil
	}
}

func (c *claim) Release() {
	m := c.member
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.claims, c.uri)
	m.beatSoon()
}
