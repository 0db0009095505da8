package pass

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"lancekeeper/internal/plan"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// gather adds to the input what a plan needs.
func (p *pass) gather(ctx context.Context, in *plan.Input, needs plan.Needs) (err error) {
	if needs.Copy {
		in.Copy, err = p.lookForCopy(ctx, *in)
		if err != nil {
			return fmt.Errorf("looking for files that were just copied in: %w", err)
		}
	}
	if needs.Signs {
		in.Signs, err = p.lookForSigns(ctx, in.Now)
		if err != nil {
			return fmt.Errorf("looking for the application's own files: %w", err)
		}
	}
	if needs.Build {
		in.BuildSought = true
		err = p.lookForBuild(ctx)
		if err != nil {
			return err
		}
	}
	if needs.Leftovers {
		p.gatherLeftovers(ctx, in)
	}
	if needs.Garbage {
		err = p.gatherGarbage(ctx, in, in.Now.Add(-plan.OrphanAge(in.Settings)))
		if err != nil {
			return err
		}
		needs = needs.WithGarbage(*in)
	}
	if needs.Proof && in.Proof == nil {
		in.Proof = p.proof(ctx, in.AwaitsCopies())
	}
	if needs.Access {
		files := p.reader.Store()
		in.Access = &plan.Access{Remove: store.Writable(files, false), Add: store.Writable(files, true)}
	}
	if needs.Room > 0 {
		in.Room = new(p.adviseOnRoom(ctx, *in, needs.Room))
	}
	return nil
}

func (p *pass) lookForSigns(ctx context.Context, now time.Time) (*plan.Signs, error) {
	tantivy, err := p.reader.HasTantivy(ctx)
	if err != nil {
		return nil, err
	}
	backfill, err := p.reader.Backfill(ctx, p.snap, now.Add(-tuning.BackfillPause), now)
	return &plan.Signs{Tantivy: tantivy, Backfill: backfill}, err
}

// gatherLeftovers takes an error for no file. The gate before deletion reports one that lasts.
func (p *pass) gatherLeftovers(ctx context.Context, in *plan.Input) {
	files, _ := p.reader.Leftovers(ctx, p.snap, in.Now.Add(-tuning.UncommittedGrace))
	in.Leftovers = &plan.Leftovers{Files: files}
	if len(in.ExpiredLeftovers()) == 0 {
		p.history.LeftoversSought = in.Now
	}
}

// gatherGarbage takes index directories that cannot be judged as a reason to delete nothing.
func (p *pass) gatherGarbage(ctx context.Context, in *plan.Input, untouchedSince time.Time) error {
	orphans, err := p.reader.Orphans(ctx, p.snap, untouchedSince)
	in.Garbage = &plan.Garbage{Orphans: orphans}
	if err != nil {
		in.Proof = p.disproof(ctx, err)
	}
	if !slices.ContainsFunc(orphans, func(o table.Orphan) bool { return !o.Empty }) {
		return nil
	}
	in.Garbage.Committed, err = p.State.Committed(ctx, p.snap.URI, p.snap.Identity)
	if err != nil {
		return fmt.Errorf("reading the state store: %w", err)
	}
	maps.Copy(in.Garbage.Committed, p.seen)
	return nil
}

// copyPause is longer than a copy that has not stalled takes between two files.
const copyPause = time.Second

// lookForCopy says whether later versions may be on their way. A commit of ours
// would take the number of one, or hide it.
func (p *pass) lookForCopy(ctx context.Context, in plan.Input) (*plan.Copy, error) {
	found := &plan.Copy{}
	if !in.CommitsAwaitCopies() {
		return found, nil
	}
	window := p.history.ArrivalWindow()
	copied, err := p.reader.Copied(ctx, p.snap, window)
	if err != nil || !copied {
		return found, err
	}
	arrival, err := p.reader.Arrival(ctx, p.snap, window)
	if err != nil {
		return nil, err
	}
	pause := min(copyPause-time.Since(arrival.Last), copyPause)
	if pause > 0 && arrival.Incomplete == "" && !p.dryRun {
		time.Sleep(pause)
		p.looking -= pause // the daemon rests a table for the work that a look took
		earlier := arrival.Last
		arrival, err = p.reader.Arrival(ctx, p.snap, window)
		if arrival.Last.After(earlier) {
			found = &plan.Copy{Sign: "files are arriving", Until: in.Now.Add(2 * copyPause)}
		}
	}
	if err != nil {
		return nil, err
	}
	p.history.NoteArrival(arrival.Last)
	faults, err := p.faults(ctx)
	if len(faults) > 0 {
		arrival.Incomplete = faults[0].Name + " is not whole"
	}
	if arrival.Incomplete != "" {
		found = &plan.Copy{Sign: arrival.Incomplete, Until: p.history.CopyEnds()}
	}
	return found, err
}
