package triggers

import (
	"testing"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
)

func BenchmarkReceiveForAKnownTable(b *testing.B) {
	known := 0
	n := &NATS{log: zap.NewNop(), on: NATSHandlers{Known: func(string) bool {
		known++
		return true
	}}}
	message := &nats.Msg{Data: []byte(`{"uri":"/srv/lance/docs.lance","version":42,"operation":"append","rows":200,"writer":"ingest-1"}`)}
	for b.Loop() {
		n.receive(message)
	}
	if known != b.N {
		b.Fatalf("%d of %d events were taken as known", known, b.N)
	}
}
