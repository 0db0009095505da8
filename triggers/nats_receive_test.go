package triggers

import (
	"slices"
	"strings"
	"testing"

	"lancekeeper/events"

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

func TestAKnownTableIsRecognisedHoweverItsEventIsWritten(t *testing.T) {
	for message, want := range map[string]string{
		`{"uri":"/t","version":1}`:   "known",
		`{"version":1, "uri": "/t"}`: "known",
		`{"uri":"\/t"}`:              "known",
		`{"uri":"/t\"2"}`:            `commit /t"2`,
		`{"uri":"/other"}`:           "commit /other",
		`{"uri":"/t"`:                "invalid",
		`{"uri":"/t"} x`:             "invalid",
		`{"uri":"/t"}` + strings.Repeat(" ", events.MaxSize): "invalid",
	} {
		var got []string
		n := &NATS{log: zap.NewNop(), on: NATSHandlers{
			Known: func(uri string) bool {
				if uri == "/t" {
					got = append(got, "known")
				}
				return uri == "/t"
			},
			Commit:  func(uri string) { got = append(got, "commit "+uri) },
			Invalid: func() { got = append(got, "invalid") },
		}}
		n.receive(&nats.Msg{Data: []byte(message)})
		if !slices.Equal(got, []string{want}) {
			t.Errorf("%.40s gave %q, want %q", message, got, want)
		}
	}
}
