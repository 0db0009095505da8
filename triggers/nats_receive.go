package triggers

import (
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
	if n.takenAsKnown(message.Data) {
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
	n.on.Commit(commit.URI())
}

// takenAsKnown serves nearly every event: it names a table that is known, so its other fields need no checking.
func (n *NATS) takenAsKnown(message []byte) bool {
	if n.on.Known == nil || len(message) > events.MaxSize {
		return false
	}
	var event struct {
		URI string `json:"uri"`
	}
	err := json.Unmarshal(message, &event)
	return err == nil && event.URI != "" && n.on.Known(event.URI)
}
