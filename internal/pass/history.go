package pass

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"lancekeeper/internal/plan"
	"lancekeeper/internal/state"
)

// recall loads the history of the table that p.snap shows.
func (p *pass) recall(ctx context.Context) error {
	history, revision, err := p.State.History(ctx, p.snap.URI, p.snap.Identity)
	if err != nil {
		return fmt.Errorf("reading the state store: %w", err)
	}
	p.history = history
	p.revision = revision
	p.saved, _ = json.Marshal(history)
	if !p.snap.Follows(history.Mark) {
		// Nothing is locked in a bucket, so another process may just have seen a later version.
		later, err := p.reader.Read(ctx)
		if err != nil {
			return err
		}
		p.snap = later
	}
	if p.snap.Version < history.Surveyed || !p.snap.Follows(history.Mark) { // restored from a backup, or made anew
		p.history = &plan.History{External: history.External}
	}
	return p.recallHold(ctx)
}

// saveAttempts bounds a race with other processes that share the state store.
const saveAttempts = 5

// save writes the history if it has changed. It is not cancelled with the
// pass: what was done must be remembered.
func (p *pass) save(ctx context.Context, run *state.Run) error {
	ctx = context.WithoutCancel(ctx)
	// A tick with nothing to do is spent only at the end, as an earlier step can make work for it.
	_, due := p.plan.Due()
	if !due {
		for _, d := range p.plan.Decisions {
			p.history.Served(d)
		}
	}
	p.recordHold(ctx)
	err := p.write(ctx, run)
	for attempt := 1; errors.Is(err, state.ErrChanged) && attempt < saveAttempts; attempt++ {
		err = p.absorb(ctx)
		if err == nil {
			err = p.write(ctx, run)
		}
	}
	if errors.Is(err, state.ErrFull) { // a deletion needs no record, and may make room
		p.planIsStale = p.planIsStale || p.unsaved == nil
		p.unsaved = err
		return nil
	}
	if err != nil {
		return fmt.Errorf("writing the state store: %w", err)
	}
	return nil
}

func (p *pass) write(ctx context.Context, run *state.Run) error {
	current, err := json.Marshal(p.history)
	if err != nil || run == nil && slices.Equal(current, p.saved) {
		return err
	}
	update := state.Update{URI: p.snap.URI, Identity: p.snap.Identity, History: p.history, Committed: p.seen, Run: run, Read: p.revision}
	err = p.State.Save(ctx, update)
	if err != nil {
		return err
	}
	p.saved = current
	p.seen = nil
	p.unsaved = nil
	return nil
}

// absorb takes in what another process has saved about a table that has no lock.
func (p *pass) absorb(ctx context.Context) error {
	theirs, revision, err := p.State.History(ctx, p.snap.URI, p.snap.Identity)
	if err != nil {
		return err
	}
	if !theirs.FirstSeen.IsZero() && (theirs.Surveyed > p.snap.Version || p.snap.Follows(theirs.Mark)) {
		p.history.Absorb(theirs)
	}
	p.revision = revision
	p.planIsStale = true
	return nil
}
