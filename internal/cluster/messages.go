package cluster

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/nats-io/nats.go"
)

// everyone stands in a subject for all replicas. An id has a hyphen.
const everyone = "all"

// notice is a hint that the store has changed. One that is lost only delays the news.
type notice struct {
	From   string `json:"from"`
	Roster bool   `json:"roster,omitempty"`
	URI    string `json:"uri,omitempty"`
}

func (m *Member) subject(id string) string {
	return m.opts.Prefix + ".cluster." + m.opts.Name + "." + id
}

func (m *Member) subscribe(conn *nats.Conn) error {
	_, err := conn.Subscribe(m.subject(everyone), m.onNotice)
	if err != nil {
		return err
	}
	_, err = conn.Subscribe(m.subject(m.id), func(request *nats.Msg) { go m.answer(request) })
	return err
}

func (m *Member) onNotice(message *nats.Msg) {
	var n notice
	err := json.Unmarshal(message.Data, &n)
	switch {
	case err != nil || n.From == m.id:
	case n.Roster:
		m.beatSoon()
	default:
		m.opts.Replica.Changed(n.URI)
	}
}

// Announce implements state.Shared.
func (m *Member) Announce(uri string) { m.announce(notice{URI: uri}) }

func (m *Member) announce(n notice) {
	n.From = m.id
	message, _ := json.Marshal(n)
	l := m.link.Load()
	if l != nil {
		_ = l.conn.Publish(m.subject(everyone), message)
	}
}

// answer compresses, since NATS takes a megabyte at most and a list of tables can be longer.
func (m *Member) answer(request *nats.Msg) {
	ctx, cancel := context.WithTimeout(context.Background(), m.opts.Lease)
	defer cancel()
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(m.opts.Replica.Answer(ctx, request.Data))
	packer.Close()
	_ = request.Respond(packed.Bytes()) // the caller reports silence
}

// Call returns what another replica's Answer gives.
func (m *Member) Call(ctx context.Context, id string, request []byte) ([]byte, error) {
	l := m.link.Load()
	if l == nil {
		return nil, m.notConnected()
	}
	reply, err := l.conn.RequestWithContext(ctx, m.subject(id), request)
	if err != nil {
		return nil, fmt.Errorf("replica %s does not answer (%w); if it is down, its tables move within two leases", id, err)
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(reply.Data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unpacker)
}
