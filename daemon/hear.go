package daemon

import (
	"context"
	"time"

	"go.uber.org/zap"

	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// mostStrangers bounds what a flood of made-up locations can cost. A real table
// that finds no room is left to the next rescan.
const mostStrangers = 1024

// hear takes a URI that anyone may have sent, and reports whether it may be a
// table of the policy. It is judged by where it really leads, and visit judges
// it again. Nothing here waits for the network.
func (d *Daemon) hear(location string) bool {
	if d.queue.addKnown(location) || d.admit(location) {
		d.accepted.Add(1)
		return true
	}
	// Logged at each power of two. The URI stays out, as it may hold credentials.
	if n := d.dropped.Add(1); n&(n-1) == 0 {
		d.log.Warn("dropping commit events that name no table of the policy", zap.Int64("so_far", n))
	}
	return false
}

// hearKnown is hear for a table that is already queued under this very name.
func (d *Daemon) hearKnown(uri string) bool {
	known := d.queue.addKnown(uri)
	if known {
		d.accepted.Add(1)
	}
	return known
}

func (d *Daemon) admit(location string) bool {
	external := store.ExternallyCommitted(location)
	if external != "" && d.config().Covers(external) {
		// Only a table that is known, or finds room among the strangers, is remembered.
		admitted := d.queue.has(external) || d.strangers.addWithin(external, mostStrangers)
		if admitted {
			d.runner.Load().NoteExternal(external)
			d.queue.addKnown(external)
		}
		return admitted
	}
	uri, err := store.Canonical(location, "")
	switch config := d.config(); {
	case err != nil:
		return false
	case d.queue.addKnown(uri):
		return true
	case !config.Covers(uri):
		return false
	case store.Remote(uri):
		return d.strangers.addWithin(uri, mostStrangers)
	case !table.Discoverable(context.Background(), config.Store(uri)):
		return false
	}
	d.queue.add(uri)
	return true
}

// vet asks the object store whether a stranger is a table. One that is not is
// remembered for a cooldown, so that more events cost no more requests.
func (d *Daemon) vet(ctx context.Context, t ticket) verdict {
	config := d.config()
	if !t.added || d.queue.addKnown(t.uri) {
		return verdict{gone: true}
	}
	if table.Discoverable(ctx, config.Store(t.uri)) {
		d.queue.add(t.uri)
		return verdict{gone: true}
	}
	d.runner.Load().ForgetExternal(t.uri)
	rest := max(config.Rules(t.uri).ShortestCooldown(), time.Second)
	return verdict{rest: rest, next: time.Now()}
}
