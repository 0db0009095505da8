package pass

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// All deletion passes this gate, as does a commit that could set off Lance's
// own cleanup. It has two halves: gate needs no engine, so a plan shows its
// answer, and prove comes just before the files go. Any error is a no.

// errWithheld is the class of errors with which prove says no.
var errWithheld = errors.New("withheld")

// proof is the gate's answer, with what the planner must know before it lets anything go.
func (p *pass) proof(ctx context.Context, awaitCopies bool) *plan.Proof {
	err := p.gate(ctx, awaitCopies)
	if err != nil {
		return p.disproof(ctx, err)
	}
	commits, err := p.commits(ctx)
	if err != nil {
		return p.disproof(ctx, err)
	}
	return &plan.Proof{Commits: commits}
}

func (p *pass) disproof(ctx context.Context, why error) *plan.Proof {
	return &plan.Proof{Unsafe: why.Error(), Damage: p.damage(ctx, why)}
}

// gate says why nothing may be deleted from the table. When something is amiss,
// the old versions may be the only way back.
func (p *pass) gate(ctx context.Context, awaitCopies bool) error {
	if len(p.snap.BadRefs) > 0 {
		return errors.New(p.snap.BadRefs[0])
	}
	err := p.disagreement()
	if err != nil {
		return err
	}
	p.reader.ForgetChanged(ctx)
	_, err = p.reader.NamedSegments(ctx)
	if err != nil {
		return err
	}
	err = p.gateFiles(ctx)
	if err != nil {
		return err
	}
	clone, err := p.clones.of(ctx, p.reader, p.Config)
	if err != nil {
		// Not wrapped: another table's damage must not hold this one.
		return fmt.Errorf("it cannot be told whether a shallow clone uses this table's files: %v", err) //nolint:errorlint
	}
	if clone != "" {
		return fmt.Errorf("%s is a shallow clone that uses this table's files; make it a full copy or drop it", clone)
	}
	if awaitCopies && !store.Remote(p.snap.URI) { // an object's time is that of its arrival
		arrival, err := p.reader.Arrival(ctx, p.snap, p.history.ArrivalWindow())
		if err != nil {
			return fmt.Errorf("looking for files that were just copied in: %w", err)
		}
		p.history.NoteArrival(arrival.Last)
	}
	return nil
}

func (p *pass) gateFiles(ctx context.Context) error {
	faults, err := p.faults(ctx)
	if err != nil {
		return err
	}
	if len(faults) > 0 {
		return errors.New(p.describeFault(faults[0]))
	}
	return nil
}

func (p *pass) commits(ctx context.Context) ([]*table.Commit, error) {
	commits, err := p.reader.Commits(ctx, p.snap)
	if err != nil {
		return nil, err
	}
	for i, commit := range commits {
		p.history.NoteInherited(p.snap.Versions[i].Number, commit.Time)
	}
	return commits, nil
}

// prove checks the table with the engine, since what a step removes may be the only way back.
func (p *pass) prove(ctx context.Context, d plan.Decision) error {
	effect := d.Work.Effect()
	err := p.disagreement() // the claim has read the roster anew
	if err != nil && !effect.OnlyAdds {
		return fmt.Errorf("%w: %w", errWithheld, err)
	}
	if !effect.WithoutEngine && len(effect.Prunes) == 0 { // it changes tags alone
		return nil
	}
	// Without an engine nothing has been rewritten from here, and a sweep installs none.
	if effect.WithoutEngine && (!p.engines.pruner.Installed || d.Cost.Freed == 0) {
		return nil
	}
	err = p.proveSound(ctx)
	if err == nil && len(effect.Prunes) > 0 {
		err = p.provePrune(ctx, effect.Prunes, p.input().CopyEnds(d.Action))
	}
	if err == nil || errors.Is(err, errHeld) {
		return err
	}
	return fmt.Errorf("%w: %w", errWithheld, err)
}

func (p *pass) proveSound(ctx context.Context) error {
	err := p.checkRewrite(ctx)
	if err != nil {
		return err
	}
	if p.snap.Disturbed() {
		return errors.New(`indexed queries may miss rows, so nothing is deleted until "remap" has run`)
	}
	if plan.MixedTypes(p.snap) {
		return errors.New(`no index can be checked, so nothing is deleted until "optimize-indices" has run`)
	}
	// Only rows name blob payloads, so the gate cannot have missed one.
	if p.history.Verified && !p.snap.HasPayloads() {
		return nil
	}
	_, err = p.verify(ctx, engine.LastRows)
	return err
}

// provePrune compares Lance's own dry run with what the versions that stay name.
func (p *pass) provePrune(ctx context.Context, versions []uint64, copyEnds time.Time) error {
	doomed, err := p.Engine.ExplainPrune(ctx, p.at(p.snap).On(p.engines.pruner), versions)
	if err != nil {
		return fmt.Errorf("asking Lance what it would remove: %w", err)
	}
	p.doomed = doomed
	staying := slices.DeleteFunc(slices.Clone(p.snap.Versions), func(v table.Version) bool {
		_, goes := slices.BinarySearch(versions, v.Number)
		return goes
	})
	needed, err := p.reader.Needed(ctx, staying)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: another program is pruning the table", engine.ErrConflict)
	}
	if err != nil {
		return err
	}
	for _, file := range doomed {
		if needed.Has(file.Name) && !needed.OnlyRowsTell(file.Name) {
			return fmt.Errorf("the cleanup would remove %s, which a retained version names; switch prune off for this table", file.Name)
		}
		if file.Uncommitted && !copyEnds.IsZero() {
			return fmt.Errorf(`the cleanup would remove %s, whose version may yet be copied in; wait until %s, or run "lancekeeper prune"`,
				file.Name, copyEnds.Format(time.DateTime))
		}
	}
	return nil
}
