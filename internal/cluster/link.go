package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"lancekeeper/internal/state"
)

// copies is what a NATS cluster needs to outlive the loss of one server.
const copies = 3

var errNotConnected = errors.New("there is no connection to NATS")

// link is one connection, until it fails.
type link struct {
	conn    *nats.Conn
	records jetstream.KeyValue
}

func (m *Member) connect(ctx context.Context) error {
	old := m.link.Load()
	if old != nil && !old.conn.IsClosed() {
		return nil
	}
	conn, err := m.opts.Connect()
	if err != nil {
		return err
	}
	l := &link{conn: conn}
	l.records, err = openBucket(ctx, conn, "lancekeeper-"+m.opts.Name)
	if err == nil && m.opts.Replica != nil {
		err = m.subscribe(conn)
	}
	if err != nil {
		conn.Close()
		return err
	}
	conn.SetClosedHandler(func(*nats.Conn) { m.beatSoon() })
	m.link.Store(l)
	return nil
}

func (m *Member) disconnect() {
	l := m.link.Swap(nil)
	if l != nil {
		l.conn.Close()
	}
}

func openBucket(ctx context.Context, conn *nats.Conn, name string) (jetstream.KeyValue, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	bucket, err := js.KeyValue(ctx, name)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		// The library's own bucket would let any server answer a read, also one that is behind.
		config := jetstream.StreamConfig{
			Name: "KV_" + name, Subjects: []string{"$KV." + name + ".>"},
			MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, AllowRollup: true, DenyDelete: true,
		}
		if conn.ConnectedClusterName() != "" {
			config.Replicas = copies
		}
		_, err = js.CreateStream(ctx, config)
		if err == nil {
			bucket, err = js.KeyValue(ctx, name)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("opening the bucket %s: %w; NATS must have JetStream on, and most of its servers up", name, err)
	}
	return bucket, nil
}

// Get implements state.Shared.
func (m *Member) Get(ctx context.Context, key string) (value []byte, revision uint64, err error) {
	l := m.link.Load()
	if l == nil {
		return nil, 0, m.notConnected()
	}
	ctx, cancel := context.WithTimeout(ctx, m.patience())
	defer cancel()
	entry, err := l.records.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	return entry.Value(), entry.Revision(), nil
}

// Put implements state.Shared.
func (m *Member) Put(ctx context.Context, key string, value []byte, revision uint64) (next uint64, err error) {
	l := m.link.Load()
	if l == nil {
		return 0, m.notConnected()
	}
	ctx, cancel := context.WithTimeout(ctx, m.patience())
	defer cancel()
	if revision == 0 {
		next, err = l.records.Create(ctx, key, value)
	} else {
		next, err = l.records.Update(ctx, key, value, revision)
	}
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	if refused && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == writeUnderWay) {
		return 0, state.ErrChanged
	}
	return next, err
}

// writeUnderWay is a clustered stream's answer while another write to the key awaits its quorum.
const writeUnderWay jetstream.ErrorCode = 10164

// Delete implements state.Shared.
func (m *Member) Delete(ctx context.Context, key string) error {
	l := m.link.Load()
	if l == nil {
		return m.notConnected()
	}
	ctx, cancel := context.WithTimeout(ctx, m.patience())
	defer cancel()
	return l.records.Purge(ctx, key)
}

func (m *Member) notConnected() error {
	problem := m.Problem()
	if problem != nil {
		return problem
	}
	return m.unreachable(errNotConnected)
}
