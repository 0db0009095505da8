package pass

import (
	"context"
	"fmt"
	"slices"
	"time"

	"lancekeeper/policy"
)

// copyPause is longer than a copy that has not stalled takes between two files.
const copyPause = time.Second

// guardCommits gathers what must be known before a step may commit, and decides again.
func (p *pass) guardCommits(ctx context.Context, now time.Time) error {
	if !slices.ContainsFunc(p.plan.Steps, func(s policy.Step) bool { return s.Run && !s.Action.Deletes() }) {
		return nil
	}
	err := p.lookForCopy(ctx, now)
	if err != nil {
		return fmt.Errorf("looking for files that were just copied in: %w", err)
	}
	if policy.AutoCleans(p.snap) {
		unsafe := p.gate(ctx, p.rules.AwaitsCopies(policy.Prune))
		if unsafe != nil {
			p.history.Unsafe = unsafe.Error()
		}
	} else if p.history.Copying == nil {
		return nil
	}
	p.plan = policy.Decide(p.snap, p.history, p.rules, now)
	return nil
}

// lookForCopy sets the history's Copying if later versions may be on their way.
// A commit of ours would take the number of one, or hide it.
func (p *pass) lookForCopy(ctx context.Context, now time.Time) error {
	h := p.history
	if !p.rules.AwaitsCopies(policy.Compact) {
		return nil
	}
	copied, err := p.reader.Copied(ctx, p.snap, h.ArrivalWindow())
	if err != nil || !copied {
		return err
	}
	arrival, err := p.reader.Arrival(ctx, p.snap, h.ArrivalWindow())
	if err != nil {
		return err
	}
	pause := min(copyPause-time.Since(arrival.Last), copyPause)
	if pause > 0 && arrival.Incomplete == "" && !p.dryRun {
		time.Sleep(pause)
		p.looking -= pause // the daemon rests a table for the work that a look took
		earlier := arrival.Last
		arrival, err = p.reader.Arrival(ctx, p.snap, h.ArrivalWindow())
		if arrival.Last.After(earlier) {
			h.Copying = &policy.Copying{Sign: "files are arriving", Until: now.Add(2 * copyPause)}
		}
	}
	if err != nil {
		return err
	}
	h.NoteArrival(arrival.Last)
	faults, err := p.faults(ctx)
	if len(faults) > 0 {
		arrival.Incomplete = faults[0].Name + " is not whole"
	}
	if arrival.Incomplete != "" {
		h.Copying = &policy.Copying{Sign: arrival.Incomplete, Until: policy.CopyEnds(h, p.rules, policy.Compact, now)}
	}
	return err
}
