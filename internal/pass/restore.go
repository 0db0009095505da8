package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"lancekeeper/internal/plan"
	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// restoreAction stands in the history. No policy can have it run.
const restoreAction policy.Action = "restore"

// Undo is what a restore would do.
type Undo struct {
	URI string `json:"uri"`
	// From is the latest version, and To the one to bring back, which was Committed then.
	From      table.Summary `json:"from"`
	To        table.Summary `json:"to"`
	Committed time.Time     `json:"committed"`
	// The versions in between are the application's Writes, Upkeep, or Pruned and so unknown.
	Writes int `json:"writes"`
	Upkeep int `json:"upkeep"`
	Pruned int `json:"pruned"`
	// Lost names the columns and indices that only the latest version has.
	Lost []string `json:"lost,omitempty"`
}

// PlanRestore finds the version that a tag, a number or a time means. It changes nothing.
func (r *Runner) PlanRestore(ctx context.Context, uri, to string) (Undo, error) {
	p := &pass{Runner: r, rules: r.Config.Rules(uri), dryRun: true, reader: table.Open(r.Config.Store(uri))}
	err := p.read(ctx)
	if err != nil {
		return Undo{}, err
	}
	version, err := findVersion(p.snap, to, r.Config.Location)
	if err != nil {
		return Undo{}, err
	}
	old, err := p.restorable(ctx, version)
	if err != nil {
		return Undo{}, err
	}
	return p.undo(ctx, old)
}

var timeLayouts = []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly}

func findVersion(s *table.Snapshot, to string, zone *time.Location) (uint64, error) {
	tag, tagged := s.Tags[to]
	if tagged && tag.Branch != "" {
		return 0, fmt.Errorf("the tag %q is on the branch %q; only versions of the main branch can be restored", to, tag.Branch)
	}
	if tagged {
		return tag.Version, nil
	}
	version, err := strconv.ParseUint(to, 10, 64)
	if err == nil {
		return version, nil
	}
	for _, layout := range timeLayouts {
		at, err := time.ParseInLocation(layout, to, zone)
		if err == nil {
			return versionAt(s, at)
		}
	}
	return 0, fmt.Errorf(`%q is no tag, no version, and no time such as "2026-06-10 14:30"; "lancekeeper inspect" lists the tags`, to)
}

// versionAt takes a time to mean all of its second, since "history" shows no less.
func versionAt(s *table.Snapshot, at time.Time) (uint64, error) {
	for _, v := range slices.Backward(s.Versions) {
		if !v.Time.After(at) || at.Nanosecond() == 0 && v.Time.Truncate(time.Second).Equal(at) {
			return v.Number, nil
		}
	}
	oldest := s.Versions[0]
	return 0, fmt.Errorf("no retained version is that old; the oldest is %d, of %s", oldest.Number, oldest.Time.Format(time.RFC3339))
}

// restorable reads a version, and fails unless it may be committed and has all its files.
func (p *pass) restorable(ctx context.Context, version uint64) (*table.Snapshot, error) {
	_, retained := table.FindVersion(p.snap.Versions, version)
	if !retained {
		oldest := p.snap.Versions[0].Number
		return nil, fmt.Errorf("version %d is not retained; the oldest is %d, and the latest %d", version, oldest, p.snap.Version)
	}
	if p.rules.ObserveOnly() {
		return nil, errors.New("the policy has observe_only for this table; remove that or leave out --config")
	}
	old, err := p.reader.ReadAt(ctx, version)
	if err != nil {
		return nil, err
	}
	faults, err := p.reader.Faults(ctx, old)
	faults = slices.DeleteFunc(faults, func(f table.Fault) bool { return f.Inferred })
	if len(faults) > 0 {
		return nil, fmt.Errorf("version %d lacks %s; put that back from a backup, or choose another", version, faults[0].Name)
	}
	err = cmp.Or(err, p.observe(ctx))
	if err != nil {
		return nil, err
	}
	in := p.input()
	in.Proof = p.proof(ctx, false)
	bar := in.RestoreBar(old)
	if bar != "" {
		return nil, errors.New(bar)
	}
	return old, nil
}

func (p *pass) undo(ctx context.Context, old *table.Snapshot) (Undo, error) {
	u := Undo{URI: p.snap.URI, From: p.snap.Summary(), To: old.Summary(), Committed: old.Committed()}
	err := p.eachCommit(ctx, p.snap.Versions[len(old.Versions):], func(_ table.Version, c *table.Commit) {
		if c.Change.Upkeep || c.Change.Seal {
			u.Upkeep++
		} else {
			u.Writes++
		}
	})
	u.Pruned = int(p.snap.Version-old.Version) - u.Upkeep - u.Writes
	for _, c := range p.snap.Columns {
		if !slices.ContainsFunc(old.Columns, func(o table.Column) bool { return o.Path == c.Path }) {
			u.Lost = append(u.Lost, fmt.Sprintf("column %q", c.Path))
		}
	}
	for _, x := range p.snap.Indices {
		if !slices.ContainsFunc(old.Indices, func(o table.Index) bool { return o.Name == x.Name }) {
			u.Lost = append(u.Lost, fmt.Sprintf("index %q", x.Name))
		}
	}
	return u, err
}

// Restore brings the version back, and verifies it. Unless whatever is set, it fails
// if the application has written since the plan. It returns store.ErrLocked during another's pass.
func (r *Runner) Restore(ctx context.Context, planned Undo, whatever bool) (Verdict, error) {
	p := &pass{Runner: r, thorough: true, rules: r.Config.Rules(planned.URI), reader: table.Open(r.Config.Store(planned.URI))}
	err := p.takeWholeLease(ctx)
	if err != nil {
		return Verdict{}, err
	}
	defer p.releaseLease()
	err = p.restore(ctx, planned, whatever)
	if err != nil {
		return Verdict{}, err
	}
	hold := p.history.Hold
	return p.verdict(ctx, hold != nil && planned.To.Version <= hold.LastGood)
}

func (p *pass) restore(ctx context.Context, planned Undo, whatever bool) error {
	err := p.read(ctx)
	if err != nil {
		return err
	}
	old, err := p.restorable(ctx, planned.To.Version)
	if err != nil {
		return err
	}
	now, err := p.undo(ctx, old)
	if err != nil {
		return err
	}
	if !now.Committed.Equal(planned.Committed) && !store.Remote(now.URI) || now.To.Rows != planned.To.Rows {
		return table.ErrReplaced
	}
	if !whatever && now.Writes+now.Pruned > planned.Writes+planned.Pruned {
		return errors.New("the application has written since you were asked; stop it and run this again, or pass --yes to undo that too")
	}
	return p.commitRestore(ctx, old, whatever)
}

func (p *pass) commitRestore(ctx context.Context, old *table.Snapshot, whatever bool) error {
	err := store.CheckCommits(ctx, p.reader.Store())
	if err != nil {
		return err
	}
	run := state.Run{
		URI: p.snap.URI, Action: restoreAction, Outcome: state.Succeeded, Start: p.now(), Before: p.snap.Summary(),
		Reason: fmt.Sprintf("bring back version %d", old.Version),
	}
	w := p.newWatch(plan.Decision{Action: restoreAction})
	ctx, w.end = context.WithCancelCause(ctx)
	defer w.end(nil)
	at := p.at(p.snap).On(p.engines.commits)
	at.Guard = w
	done, err := p.Engine.Restore(ctx, at, old.Version, whatever)
	if err != nil {
		return err
	}
	p.history.Restored = done.Version
	p.history.Unchecked = nil // what it was to compare has been undone, and all is verified next
	err = cmp.Or(store.HandOver(p.reader.Store(), run.Start), p.read(ctx))
	if err != nil {
		return err
	}
	after, err := p.reader.ReadAt(ctx, done.Version)
	if err != nil {
		return err
	}
	run.End = p.now()
	run.After = after.Summary()
	if run.After.Rows != old.Summary().Rows {
		return fmt.Errorf("version %d has %d rows, and not the %d of version %d",
			done.Version, run.After.Rows, old.Summary().Rows, old.Version)
	}
	return p.recordRun(ctx, run)
}
