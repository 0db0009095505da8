package triggers

import (
	"bytes"
	"encoding/json"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"lancekeeper/events"
)

func (n *NATS) receive(message *nats.Msg) {
	n.delivering.RLock()
	defer n.delivering.RUnlock()
	select {
	case <-n.stop:
		return
	default:
	}
	uri, offered := leadingURI(message.Data)
	if offered && n.takenAsKnown(uri) {
		return
	}
	commit, err := events.ParseCommit(message.Data)
	if err != nil {
		if tables, ok := parseNotification(message.Data); ok {
			for _, uri := range tables {
				n.on.Commit(uri)
			}
			return
		}
		n.invalidLog.Do(func() {
			n.log.Warn("ignoring a bad commit event; at most one a minute is logged", zap.String("subject", message.Subject),
				zap.Error(err))
		})
		n.on.Invalid()
		return
	}
	if !offered && n.takenAsKnown(commit.URI()) {
		return
	}
	n.on.Commit(commit.URI())
}

func (n *NATS) takenAsKnown(uri string) bool { return n.on.Known != nil && n.on.Known(uri) }

// leadingURI finds the URI of an event as our own clients write it, first and without escapes.
// That serves nearly every event, where decoding would cost more than receiving it.
func leadingURI(message []byte) (uri string, ok bool) {
	rest, leads := bytes.CutPrefix(message, []byte(`{"uri":"`))
	if !leads || len(message) > events.MaxSize || !json.Valid(message) {
		return "", false
	}
	text, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(text), !bytes.ContainsRune(text, '\\')
}
