package pass

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"lancekeeper/internal/advise"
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
	// thorough is set for the verify command, which spares no check.
	thorough bool
	// warmed is the release whose worker was started for a commit.
	warmed string

	snap *table.Snapshot
	// readAt is a moment at which snap was the latest version, or earlier.
	readAt time.Time
	// before is the version that the unchecked rewrite was planned on, if at hand.
	before   *table.Snapshot
	advice   *advice
	engines  engines
	history  *plan.History
	progress plan.Progress
	plan     plan.Plan
	problems []string
	runs     []state.Run
	looking  time.Duration
	// doomed are the files that the prune under way is to remove.
	doomed []engine.Doomed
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
	report := Report{
		URI: p.snap.URI, Name: p.Config.Name(p.snap.URI), Table: p.snap.Summary(), Plan: p.plan.Public(), Runs: p.runs, Looking: p.looking,
	}
	report.Problems = p.problems
	report.Snapshots = plan.Snapshots(p.snap)
	report.Warnings = append(report.Warnings, advise.Hints(p.snap, p.rules)...)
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
	if p.history.Unchecked != nil && !p.dryRun { // another replica may be in the middle of it
		err = p.claim(ctx)
	}
	if err == nil {
		err = p.observe(ctx)
	}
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
	p.examineText(ctx)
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

// observe brings the history up to the snapshot, and finds the engines that suit its writers.
func (p *pass) observe(ctx context.Context) error {
	defer p.clock()()
	p.history.External = cmp.Or(p.history.External, p.externalSign())
	err := p.survey(ctx, p.now())
	if err != nil {
		return err
	}
	p.history.Observe(p.snap, p.progress, p.now())
	return p.findEngines(ctx)
}

// decide makes the plan, with all that it needs gathered.
func (p *pass) decide(ctx context.Context) error {
	err := p.observe(ctx)
	if err != nil {
		return err
	}
	defer p.clock()()
	in := p.input()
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
		Clients: p.engines.audience, NoEngine: p.engines.lacking,
		Engine: lance.Release(p.engines.commits.Lance), Pruner: lance.Release(p.engines.pruner.Lance),
		WriteRate: p.Config.WriteRate, Progress: p.progress, Now: p.now(), DryRun: p.dryRun, Unrecorded: p.unsaved != nil,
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
