package pass

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan"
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
	before *table.Snapshot
	advice *advice
	// engine is the release that the plan is for.
	engine   engine.Info
	history  *plan.History
	progress plan.Progress
	plan     plan.Plan
	problems []string
	runs     []state.Run
	looking  time.Duration
	// surveyed is nil until the files of a snapshot have been looked at.
	surveyed *fileSurvey
	// unsaved is set while the state store has no room for the history.
	unsaved error
	// filesChanged is set if the table's files have changed since the last look, without a commit.
	filesChanged bool

	// seen holds the segments noted since the last save, and saved the history as stored.
	seen  map[uuid.UUID]bool
	saved []byte
	// revision is the stored record that history builds on.
	revision *state.Revision
	// planIsStale is set when a save has learnt something that the plan did not know.
	planIsStale bool
}

func (p *pass) report() Report {
	report := Report{URI: p.snap.URI, Table: p.snap.Summary(), Plan: p.plan.Public(), Runs: p.runs, Looking: p.looking}
	report.Problems = p.problems
	if p.unsaved != nil {
		report.Problems = append(report.Problems, "only deletions run, unrecorded: "+p.unsaved.Error())
	}
	report.Steps = slices.DeleteFunc(report.Steps, func(s policy.Step) bool { return !p.rules.Asked(s.Action) })
	return report
}

// look reads the table and decides.
func (p *pass) look(ctx context.Context) error {
	err := p.read(ctx)
	if err != nil {
		return err
	}
	// A crash came between a rewrite and its check, or the check could not finish.
	r := p.history.Unchecked
	if r != nil && !p.dryRun && (!r.Retry.After(p.now()) || p.rules.Request.IgnoreCooldown) {
		err = p.checkRewrite(ctx)
	}
	if err != nil {
		p.Log.Error("checking an interrupted rewrite", zap.String("table", p.snap.URI), zap.Error(err))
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

func (p *pass) clock() (stop func()) {
	start := time.Now()
	return func() { p.looking += time.Since(start) }
}

// decide makes the plan, with all that it needs gathered.
func (p *pass) decide(ctx context.Context) error {
	defer p.clock()()
	var err error
	p.engine, err = p.Engine.Info(ctx)
	if err != nil {
		return err
	}
	p.history.External = cmp.Or(p.history.External, p.externalSign())
	in := p.input()
	err = p.survey(ctx, in.Now)
	if err != nil {
		return err
	}
	p.history.Observe(p.snap, p.progress, in.Now)
	in.Volume = p.volume()
	p.plan = plan.Decide(in)
	for p.plan.Needs.Any() {
		err = p.gather(ctx, &in, p.plan.Needs)
		if err != nil {
			return err
		}
		p.plan = plan.Decide(in)
	}
	p.planIsStale = false
	p.problems = p.findProblems(ctx)
	return ctx.Err()
}

func (p *pass) input() plan.Input {
	return plan.Input{
		Table: p.snap, History: p.history, Settings: &p.rules.Settings, Request: p.rules.Request,
		Engine: lance.Release(p.engine.Lance), Progress: p.progress, Now: p.now(), DryRun: p.dryRun, Unrecorded: p.unsaved != nil,
	}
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

// survey notes who made the commits since the last look, and what they named.
func (p *pass) survey(ctx context.Context, now time.Time) error {
	for _, version := range p.history.Unsurveyed(p.snap, now) {
		commit, err := p.reader.Commit(ctx, version)
		_, damaged := errors.AsType[*table.DamagedError](err)
		if damaged || errors.Is(err, fs.ErrNotExist) {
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
