// Package cluster lets replicas share out tables, through NATS JetStream's key-value store.
//
// One record, the roster, lists the replicas and the tables that each is working on. Every change
// to it is a compare-and-swap, so JetStream alone settles who may work where. An idle table costs nothing.
package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
)

// beatsPerLease leaves room for a few renewals to fail, as while NATS elects a leader.
const beatsPerLease = 6

// Options say which cluster to join, and as what.
type Options struct {
	Name  string
	Lease time.Duration
	// Prefix starts every subject.
	Prefix  string
	Connect func() (*nats.Conn, error)
	// Replica is nil for a command, which owns no table and may claim any.
	Replica Replica
	Log     *zap.Logger
}

// Replica is a daemon as the cluster sees it. Calls may be concurrent.
type Replica interface {
	// Retention is the same for replicas that would delete the same.
	Retention() string
	// Reassigned is called when tables may have come or gone, or the store answers again.
	Reassigned()
	// Changed is called when another member has changed a table's hold, or for "" the pauses.
	Changed(uri string)
	// Answer serves another member's Call.
	Answer(ctx context.Context, request []byte) []byte
}

// Member is this process in a cluster. It is safe for concurrent use.
type Member struct {
	opts Options
	id   string
	link atomic.Pointer[link]
	view atomic.Pointer[view]
	// problem is nil while the last beat has succeeded.
	problem atomic.Pointer[error]

	wake    chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	// beating lets one change to the roster be under way, and guards the three below.
	beating sync.Mutex
	seated  bool
	heard   map[string]sighting
	expiry  *time.Timer

	mu     sync.Mutex
	claims map[string]*claim
}

var unfitForSubjects = regexp.MustCompile(`[^A-Za-z0-9-]+`)

// New makes a member that owns nothing until Start.
func New(opts Options) *Member {
	host, _ := os.Hostname()
	m := &Member{
		opts: opts, id: unfitForSubjects.ReplaceAllString(host, "-") + "-" + strings.ToLower(rand.Text()[:6]),
		wake: make(chan struct{}, 1), stopped: make(chan struct{}), claims: map[string]*claim{},
	}
	m.view.Store(&view{})
	m.problem.Store(new(m.unreachable(errNotConnected)))
	m.expiry = time.AfterFunc(opts.Lease, m.loseClaims)
	return m
}

// Start makes one attempt to join before it returns, and goes on trying if that fails. Problem tells.
func (m *Member) Start(ctx context.Context) {
	_ = m.beat(ctx, nil)
	ctx, m.stop = context.WithCancel(context.WithoutCancel(ctx))
	go m.run(ctx)
}

func (m *Member) run(ctx context.Context) {
	defer close(m.stopped)
	for {
		wait := m.opts.Lease / beatsPerLease
		if m.Problem() != nil {
			wait = min(wait, time.Second)
		}
		select {
		case <-ctx.Done():
			return
		case <-m.wake:
		case <-time.After(wait):
		}
		_ = m.beat(ctx, nil)
	}
}

// beatSoon has the roster read and renewed ahead of its time.
func (m *Member) beatSoon() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// Leave hands our tables on at once. All claims must have been released.
func (m *Member) Leave() {
	m.stop()
	<-m.stopped
	m.beating.Lock()
	defer m.beating.Unlock()
	m.expiry.Stop()
	l := m.link.Load()
	if l == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), m.patience())
	defer cancel()
	if m.seated {
		// If this fails, the seat expires.
		_, _ = m.changeRoster(ctx, func(r roster) error {
			delete(r, m.id)
			return nil
		})
		m.announce(notice{Roster: true})
	}
	_ = l.conn.FlushWithContext(ctx)
	l.conn.Close()
}

// ID names this member. It is new at each start.
func (m *Member) ID() string { return m.id }

// Problem says why nothing may start, or is nil.
func (m *Member) Problem() error {
	problem := m.problem.Load()
	if problem == nil {
		return nil
	}
	return *problem
}

func (m *Member) unreachable(cause error) error {
	return fmt.Errorf("nothing starts while the store of cluster %q cannot be reached: %w", m.opts.Name, cause)
}

// patience bounds each wait for the store.
func (m *Member) patience() time.Duration { return min(m.opts.Lease/3, 5*time.Second) }

// Replicas returns those that own tables, in order.
func (m *Member) Replicas() []string { return slices.Clone(m.view.Load().replicas) }

// Owner returns the replica that keeps a table, or "" if none is known.
func (m *Member) Owner(uri string) string { return owner(m.view.Load().replicas, uri) }

// Disagreement says why a replica may delete nothing, or is nil.
func (m *Member) Disagreement() error {
	others := m.view.Load().dissenters
	if len(others) == 0 {
		return nil
	}
	return fmt.Errorf("nothing is deleted while the tables or the retention of replica %s differ from those of %s; "+
		"give all replicas the same policy", strings.Join(others, ", "), m.id)
}
