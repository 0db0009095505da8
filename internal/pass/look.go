package pass

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// pass is the state of one pass.
type pass struct {
	*Runner
	rules  *policy.Rules
	reader *table.Table
	// lease is nil in a dry run.
	lease  store.Lease
	dryRun bool
	warmed bool

	snap *table.Snapshot
	// readAt is a moment at which snap was the latest version, or earlier.
	readAt time.Time
	// before is the version that the unchecked rewrite was planned on, if at hand.
	before  *table.Snapshot
	advice  *advice
	history *policy.History
	plan    policy.Plan
	runs    []state.Run
	looking time.Duration
	// surveyed is nil until the files of a snapshot have been looked at.
	surveyed *fileSurvey
	// unsaved is set while the state store has no room for the history.
	unsaved error
	// filesChanged is set if the table's files have changed since the last look, without a commit.
	filesChanged bool

	// seen holds the segments noted since the last save, and saved the history as stored.
	seen  map[uuid.UUID]bool
	saved []byte
}

func (p *pass) report() Report {
	report := Report{URI: p.snap.URI, Table: p.snap.Summary(), Plan: p.plan, Runs: p.runs, Looking: p.looking}
	if p.unsaved != nil {
		report.Problems = append(report.Problems, "only deletions run, unrecorded: "+p.unsaved.Error())
	}
	report.Steps = slices.DeleteFunc(slices.Clone(p.plan.Steps), func(s policy.Step) bool { return !p.rules.Asked(s.Action) })
	return report
}

// look reads the table and decides.
func (p *pass) look(ctx context.Context) error {
	if err := p.read(ctx); err != nil {
		return err
	}
	// A crash came between a rewrite and its check, or the check could not finish.
	if r := p.history.Unchecked; r != nil && !p.dryRun && (!r.Retry.After(p.now()) || p.rules.IgnoresCooldown()) {
		if err := p.checkRewrite(ctx); err != nil {
			p.Log.Error("checking an interrupted rewrite", zap.String("table", p.snap.URI), zap.Error(err))
		}
	}
	p.examinePayloads(ctx)
	return p.decide(ctx)
}

func (p *pass) read(ctx context.Context) error {
	defer p.clock()()
	p.readAt = time.Now()
	snap, err := p.reader.Read(ctx)
	if err != nil {
		return err
	}
	if p.snap != nil && (snap.Identity != p.snap.Identity || !snap.Follows(p.snap.Mark())) {
		return table.ErrReplaced // our lock is on the former one
	}
	p.snap = snap
	if p.history == nil {
		return p.recall(ctx)
	}
	return p.recallHold(ctx)
}

// recall loads the history of the table that p.snap shows.
func (p *pass) recall(ctx context.Context) (err error) {
	snap := p.snap
	if p.history, _, err = p.State.History(ctx, snap.URI, snap.Identity); err != nil {
		return fmt.Errorf("reading the state store: %w", err)
	}
	p.saved, _ = json.Marshal(p.history)
	if !snap.Follows(p.history.Mark) {
		// Nothing is locked on S3, so another process may just have seen a later version.
		if snap, err = p.reader.Read(ctx); err != nil {
			return err
		}
		p.snap = snap
	}
	if snap.Version < p.history.Surveyed || !snap.Follows(p.history.Mark) { // restored from a backup, or made anew
		p.history = &policy.History{External: p.history.External}
	}
	return p.recallHold(ctx)
}

func (p *pass) clock() (stop func()) {
	start := time.Now()
	return func() { p.looking += time.Since(start) }
}

func (p *pass) decide(ctx context.Context) error {
	defer p.clock()()
	release, err := p.Engine.Version(ctx)
	if err != nil {
		return err
	}
	now, h := p.now(), p.history
	h.Engine = table.Release(release)
	h.Unsafe = ""
	h.Commits = nil
	h.Copying = nil
	h.Unrecorded = p.unsaved != nil
	h.External = cmp.Or(h.External, p.externalSign())
	if err := p.survey(ctx, now); err != nil {
		return err
	}
	h.Observe(p.snap, now)
	h.Volume = p.volume()
	p.plan = policy.Decide(p.snap, h, p.rules, now)
	err = p.guardCommits(ctx, now)
	if err != nil {
		return err
	}

	// What only a deletion needs is costly, and has to be fresh. So it is
	// gathered once nothing is left to do before one.
	step, due := p.plan.Due()
	if p.plan.Refused == "" && (p.dryRun || !due || step.Action.Deletes()) {
		if err := p.decideDeletions(ctx, now); err != nil {
			return err
		}
		p.adviseOnRoom(ctx, now)
	}
	step, due = p.plan.Due()
	if due {
		if err := store.Writable(p.reader.Store(), !step.Action.Deletes() || step.Seal != nil); err != nil && p.dryRun {
			p.plan.Warnings = append(p.plan.Warnings, "this user could not carry the plan out: "+err.Error())
		} else if err != nil {
			p.plan = policy.Plan{Refused: err.Error(), Held: p.plan.Held}
		}
	}
	p.plan.Problems = p.problems(ctx)
	return ctx.Err()
}

// externalSign says what shows that the table's commits go through another store, or "".
func (p *pass) externalSign() string {
	if p.reader.Staged() != "" {
		return "it had the staged manifest " + p.reader.Staged()
	}
	_, heard := p.external.LoadAndDelete(p.snap.URI)
	if heard {
		return "an event named it by s3+ddb://"
	}
	return ""
}

func (p *pass) decideDeletions(ctx context.Context, now time.Time) error {
	h := p.history
	var unsafe error
	if minAge, sweeps := p.rules.Sweeps(); sweeps && !slices.Contains(h.Done, policy.Sweep) {
		unsafe = p.reader.FindOrphans(ctx, p.snap, now.Add(-minAge))
		if err := p.recallCommitted(ctx); err != nil {
			return err
		}
		p.plan = policy.Decide(p.snap, h, p.rules, now)
	}
	due := slices.DeleteFunc(slices.Clone(p.plan.Steps), func(s policy.Step) bool { return !s.Run || !s.Action.Deletes() })
	if unsafe == nil && len(due) > 0 {
		unsafe = p.gate(ctx, slices.ContainsFunc(due, func(s policy.Step) bool { return p.rules.AwaitsCopies(s.Action) }))
		p.plan = policy.Decide(p.snap, h, p.rules, now)
	}
	if unsafe != nil {
		h.Unsafe = unsafe.Error()
		p.plan = policy.Decide(p.snap, h, p.rules, now)
		if hold := p.damage(ctx, unsafe); hold != nil && p.plan.Held == "" {
			p.plan.Held = hold.String()
		}
	}
	return nil
}

// survey notes who made the commits since the last look, and what they named.
func (p *pass) survey(ctx context.Context, now time.Time) error {
	for _, version := range p.history.Unsurveyed(p.snap, now) {
		commit, err := p.reader.Commit(ctx, version)
		if _, damaged := errors.AsType[*table.DamagedError](err); damaged || errors.Is(err, fs.ErrNotExist) {
			continue // damage is reported where it matters: before a deletion
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
		p.history.Note(version, commit)
		if p.seen == nil {
			p.seen = map[uuid.UUID]bool{}
		}
		for _, id := range commit.Segments {
			p.seen[id] = true
		}
	}
	p.reader.ForgetPruned(p.snap)
	return nil
}

func (p *pass) recallCommitted(ctx context.Context) (err error) {
	if slices.ContainsFunc(p.snap.Orphans, func(o table.Orphan) bool { return !o.Empty }) {
		if p.history.Committed, err = p.State.Committed(ctx, p.snap.URI, p.snap.Identity); err != nil {
			return fmt.Errorf("reading the state store: %w", err)
		}
		maps.Copy(p.history.Committed, p.seen)
	}
	return nil
}

// save writes the history if it has changed. It is not cancelled with the
// pass: what was done must be remembered.
func (p *pass) save(ctx context.Context, run *state.Run) error {
	// A tick with nothing to do is spent only at the end, as an earlier step can make work for it.
	if _, due := p.plan.Due(); !due {
		for _, step := range p.plan.Steps {
			p.history.Served(step)
		}
	}
	p.recordHold(context.WithoutCancel(ctx))
	current, err := json.Marshal(p.history)
	if err != nil || run == nil && slices.Equal(current, p.saved) {
		return err
	}
	update := state.Update{URI: p.snap.URI, Identity: p.snap.Identity, History: p.history, Committed: p.seen, Run: run}
	err = p.State.Save(context.WithoutCancel(ctx), update)
	if errors.Is(err, state.ErrFull) { // a deletion needs no record, and may make room
		p.unsaved = err
		return nil
	}
	if err != nil {
		return fmt.Errorf("writing the state store: %w", err)
	}
	p.saved = current
	p.seen = nil
	p.unsaved = nil
	return nil
}
