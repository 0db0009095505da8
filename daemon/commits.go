package daemon

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"

	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// maxCandidates bounds what a flood of made-up locations can cost. A real table
// that finds no room is left to the next rescan.
const maxCandidates = 1024

// onCommit takes a URI that anyone may have sent, and reports whether it may be a
// table of the policy. It is judged by where it really leads, and visit judges
// it again. Nothing here waits for the network.
func (d *Daemon) onCommit(location string) bool {
	if d.queue.addKnown(location) || d.queueIfCovered(location) {
		d.accepted.Add(1)
		return true
	}
	// Logged at each power of two. The URI stays out, as it may hold credentials.
	n := d.dropped.Add(1)
	if n&(n-1) == 0 {
		d.log.Warn("dropping commit events that name no table of the policy", zap.Int64("so_far", n))
	}
	return false
}

// onKnownCommit is onCommit for a table that is already queued under this very name.
func (d *Daemon) onKnownCommit(uri string) bool {
	known := d.queue.addKnown(uri)
	if known {
		d.accepted.Add(1)
	}
	return known
}

// eventTable is empty for a location that can name none.
func eventTable(location string) string {
	uri, _ := store.Canonical(location, "")
	return cmp.Or(uri, store.ExternallyCommitted(location))
}

func (d *Daemon) queueIfCovered(location string) bool {
	if d.member != nil && !d.owns(eventTable(location)) { // every replica hears NATS
		return d.config().Covers(eventTable(location))
	}
	external := store.ExternallyCommitted(location)
	if external != "" && d.config().Covers(external) {
		// Only a table that is known, or finds room among the candidates, is remembered.
		queued := d.queue.has(external) || d.candidates.addWithin(external, maxCandidates)
		if queued {
			d.runner.Load().NoteExternal(external)
			d.queue.addKnown(external)
		}
		return queued
	}
	uri, err := store.Canonical(location, "")
	config := d.config()
	switch {
	case err != nil:
		return false
	case d.queue.addKnown(uri):
		return true
	case !config.Covers(uri):
		return false
	case store.Remote(uri):
		return d.candidates.addWithin(uri, maxCandidates)
	case !table.Discoverable(context.Background(), config.Store(uri)):
		return false
	}
	d.queue.add(uri)
	return true
}

// checkCandidate asks the object store whether a candidate is a table. One that is not is
// remembered for a cooldown, so that more events cost no more requests.
func (d *Daemon) checkCandidate(ctx context.Context, t ticket) revisit {
	config := d.config()
	if !t.added || d.queue.addKnown(t.uri) {
		return revisit{gone: true}
	}
	if table.Discoverable(ctx, config.Store(t.uri)) {
		d.queue.add(t.uri)
		return revisit{gone: true}
	}
	d.runner.Load().ForgetExternal(t.uri)
	rest := max(config.Rules(t.uri).ShortestCooldown(), time.Second)
	return revisit{rest: rest, next: time.Now()}
}
