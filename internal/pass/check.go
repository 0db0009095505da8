package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"go.uber.org/zap"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

const (
	// sampledFragments is how many fragments of a segment a quick check looks up.
	sampledFragments = 2
	// A read can fail for a reason that passes, so only this many failures hold a table.
	readAttempts = 3
)

// begin records that a rewrite is about to start.
func (p *pass) begin(ctx context.Context, d plan.Decision) error {
	h := p.history
	if h.Unchecked == nil {
		h.Unchecked = &plan.Rewrite{From: p.snap.Version, Start: time.Now()}
		p.before = p.snap
	}
	h.Unchecked.Expect(d.Work.Effect().Compactions)
	err := p.save(ctx, nil)
	return cmp.Or(err, p.unsaved) // unrecorded, a crash would skip the check
}

// checkRewrite compares what has been rewritten since the last check with the
// version before, at a cost in proportion to it.
func (p *pass) checkRewrite(ctx context.Context) error {
	r := p.history.Unchecked
	if r == nil {
		return nil
	}
	err := store.HandOver(p.reader.Store(), r.Start)
	if err != nil {
		return fmt.Errorf("handing new files to the table's owner: %w", err)
	}
	err = p.survey(ctx, p.now())
	if err != nil {
		return err
	}
	r.Expect(0)
	p.history.IndexDirsKnown = time.Now()
	if p.snap.Version == r.From {
		p.history.Unchecked = nil
		return nil
	}
	if p.snap.Disturbed() || plan.MixedTypes(p.snap) {
		return nil // that harm is repaired first, and then checked too
	}
	before := p.before
	if before == nil || before.Version != r.From {
		before, _ = p.reader.ReadAt(ctx, r.From) // without it, everything counts as new
	}
	problems, err := p.persistently(ctx, func() engine.Checks {
		return engine.Checks{Compactions: stillComparable(p.snap, r.Compactions), Lookups: lookups(p.snap, before, sampledFragments)}
	})
	problems = append(problems, overlaps(p.snap)...)
	if len(problems) > 0 && before != nil && !errors.Is(err, table.ErrNoTable) {
		var oldErr error
		problems, oldErr = p.withoutOldDamage(ctx, problems, before)
		err = cmp.Or(err, oldErr)
	}
	if err != nil && (len(problems) == 0 || errors.Is(err, table.ErrNoTable)) {
		if ctx.Err() == nil {
			r.Unfinished(err, p.now())
		}
		return fmt.Errorf("checking the rewrite: %w", err)
	}
	p.history.Unchecked = nil
	if len(problems) == 0 {
		return nil
	}
	hold := &plan.Hold{Problem: "a rewrite failed its check: " + problems[0].Text, LastGood: r.From, Ours: true, Mend: p.mend(problems)}
	hold.WrongRows = problems[0].Index == "" && !problems[0].Unreadable
	return p.hold(hold)
}

// mend prefers rebuilding an index to restoring a version, which undoes later writes.
func (p *pass) mend(problems []engine.Problem) string {
	if slices.ContainsFunc(problems, func(x engine.Problem) bool { return x.Index == "" }) {
		return ""
	}
	return p.rebuildAdvice(problems[0].Index)
}

func (p *pass) at(s *table.Snapshot) engine.Table {
	at := engine.Table{URI: s.URI, Version: s.Version, StorageOptions: p.reader.Store().Options()}
	if p.lease != nil {
		at.Lock = p.lease.File()
	}
	return at
}

// persistently checks the latest version, and again if something could not be
// read. Reading the table in between tells an outage from damage.
func (p *pass) persistently(ctx context.Context, checks func() engine.Checks) ([]engine.Problem, error) {
	for attempt := 1; ; attempt++ {
		problems, err := p.check(ctx, p.snap, checks())
		mayPass := errors.Is(err, engine.ErrConflict) || slices.ContainsFunc(problems, func(x engine.Problem) bool { return x.Unreadable })
		if !mayPass {
			return problems, err
		}
		readErr := p.read(ctx)
		if readErr != nil {
			return nil, readErr
		}
		if attempt == readAttempts {
			return problems, err
		}
	}
}

// withoutOldDamage leaves out the indices that were already wrong before. They
// must not stop the upkeep of the sound ones.
func (p *pass) withoutOldDamage(ctx context.Context, problems []engine.Problem, before *table.Snapshot) ([]engine.Problem, error) {
	if len(problems) == 0 {
		return nil, nil
	}
	suspects := slices.DeleteFunc(lookups(before, nil, 4*sampledFragments), func(l engine.Lookup) bool {
		return !slices.ContainsFunc(problems, func(x engine.Problem) bool { return x.Index == l.Index })
	})
	old, err := p.check(ctx, before, engine.Checks{Lookups: suspects})
	if errors.Is(err, engine.ErrConflict) { // that version is gone
		return problems, nil
	}
	for _, damage := range append(old, overlaps(before)...) {
		p.Log.Error("an index was damaged before the rewrite; rebuild it",
			zap.String("table", p.snap.URI), zap.String("problem", damage.Text))
		p.history.Verified = false
		_ = p.hold(&plan.Hold{Problem: damage.Text, Mend: p.mend([]engine.Problem{damage}), Unsearched: true})
		problems = slices.DeleteFunc(problems, func(x engine.Problem) bool { return x.Index == damage.Index })
	}
	return problems, err
}

// stillComparable returns the compactions whose version and the one before it are retained.
func stillComparable(s *table.Snapshot, compactions []uint64) []uint64 {
	return slices.DeleteFunc(slices.Clone(compactions), func(version uint64) bool {
		i, found := table.FindVersion(s.Versions, version)
		return !found || i == 0 || s.Versions[i-1].Number != version-1
	})
}

// lookups picks, for each segment, some of the fragments that it did not cover
// in before, which may be nil.
func lookups(s, before *table.Snapshot, most int) (all []engine.Lookup) {
	if before != nil && before.Reuse != nil && s.Reuse == nil {
		before = nil // every segment has lost what it may have relied on
	}
	for _, x := range s.Indices {
		var picked []uint32
		for _, segment := range x.Segments {
			fresh := slices.DeleteFunc(s.Covered(segment), coveredIn(before, segment))
			rand.Shuffle(len(fresh), func(i, j int) { fresh[i], fresh[j] = fresh[j], fresh[i] })
			picked = append(picked, fresh[:min(len(fresh), most)]...)
		}
		if len(picked) > 0 {
			all = append(all, engine.Lookup{Index: x.Name, Type: x.Type, Fragments: picked})
		}
	}
	return all
}

func coveredIn(s *table.Snapshot, segment table.Segment) func(uint32) bool {
	if s != nil {
		for _, x := range s.Indices {
			i := slices.IndexFunc(x.Segments, func(old table.Segment) bool { return old.UUID == segment.UUID })
			if i >= 0 {
				return x.Segments[i].Fragments.Contains
			}
		}
	}
	return func(uint32) bool { return false }
}
