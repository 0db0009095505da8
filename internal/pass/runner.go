// Package pass makes one guarded pass over one table: lock, decide, act,
// record. Everything that changes a table goes through it.
package pass

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// Runner makes passes under one policy. It is safe for concurrent use on
// different tables.
type Runner struct {
	Config *policy.Config
	State  *state.Store
	Engine *engine.Engine
	Log    *zap.Logger
	// OnRun, if set, is told of each step once it is recorded.
	OnRun func(state.Run)
	// Admit, if set, is asked before each step, and may wait. False ends the pass there.
	Admit func(ctx context.Context, uri string, d plan.Decision) bool
	// Budget, if set, is charged for what steps write. Waiting for it is up to Admit.
	Budget *Budget
	// Cluster is nil unless the table is shared with replicas.
	Cluster Cluster
	// Now is time.Now unless set.
	Now func() time.Time
	// free is store.Free unless set.
	free func(store.Store) (bytes, inodes int64)

	mu      sync.Mutex
	tables  map[string]*memo
	clones  clones
	resting restingReaders
	// external holds the tables that an event has named by s3+ddb://, until their next look.
	external sync.Map

	retired atomic.Bool
}

// Retire ends the passes under way after their current step, so that none
// starts under a policy that has been replaced.
func (r *Runner) Retire() { r.retired.Store(true) }

// NoteExternal has a table left alone from its next look on, since its commits go through another store.
func (r *Runner) NoteExternal(uri string) {
	r.external.Store(uri, true)
	r.Forget(uri)
}

// ForgetExternal takes back NoteExternal for a location that is no table.
func (r *Runner) ForgetExternal(uri string) { r.external.Delete(uri) }

// Report is the result of a pass.
type Report struct {
	URI string `json:"uri"`
	// Name is what its users call it.
	Name  string        `json:"name,omitempty"`
	Table table.Summary `json:"table"`
	// Plan is the decision on the table as the pass left it.
	policy.Plan
	Runs []state.Run `json:"runs,omitempty"`
	// InheritedBytes is held by the versions that stay only because keep is not
	// set. Only Plan measures it.
	InheritedBytes int64 `json:"inherited_bytes,omitempty"`
	// Estimate is nil unless Plan could measure the table.
	Estimate *Estimate `json:"estimate,omitempty"`
	// Snapshots are newest first.
	Snapshots []plan.Snapshot `json:"snapshots,omitempty"`
	// Garbage is what a due sweep would remove. Only Plan fills it in.
	Garbage []table.Orphan `json:"-"`
	// Looking is the time taken to read and decide, without the steps.
	Looking time.Duration `json:"-"`
	// Unchanged says that the former report still holds. This one has only its Next, and the steps that wait.
	Unchanged bool `json:"-"`
}

func (r *Runner) now() time.Time {
	if r.Now != nil {
		return r.Now()
	}
	return time.Now()
}

// Plan says what Run would do first. It changes neither the table nor the state.
func (r *Runner) Plan(ctx context.Context, uri string, rules *policy.Rules) (Report, error) {
	p := &pass{Runner: r, rules: rules, dryRun: true, reader: table.Open(r.Config.Store(uri)), advice: &advice{}}
	err := p.look(ctx)
	if err != nil {
		return p.unreadable(ctx, err)
	}
	report := p.report()
	for _, d := range p.plan.Decisions {
		if d.Runs() {
			report.Garbage = append(report.Garbage, d.Work.Effect().Sweeps...)
		}
	}
	report.Estimate, report.InheritedBytes = p.estimate(ctx)
	return report, nil
}

// Run does what is due on a table. A step that fails is part of the report, not
// an error. It returns store.ErrLocked at once if another process has the table,
// and table.ErrNoTable if it is gone.
func (r *Runner) Run(ctx context.Context, uri string, rules *policy.Rules) (Report, error) {
	m := r.memo(uri)
	reader := cmp.Or(m.reader, r.resting.take(uri))
	if reader == nil {
		reader = table.Open(r.Config.Store(uri))
	}
	// Taken before reading, so that a commit during the pass changes it.
	stamp := reader.Stamp(ctx)
	release, _ := r.Engine.Version(ctx)
	if m.expires.After(r.now()) && stamp != "" && stamp == m.stamp && release == m.engine && m.filesUnchanged(ctx, reader.Store()) {
		m.reader = nil
		r.resting.put(uri, reader, r.now())
		return Report{URI: uri, Plan: policy.Plan{Steps: m.waiting, Next: m.next}, Unchanged: true}, nil
	}
	// A link may have taken the table's place, and lead outside the policy.
	actual, err := store.Canonical(uri, "")
	if err != nil || actual != uri {
		r.Forget(uri)
		return Report{URI: uri}, table.ErrNoTable
	}
	filesChanged := stamp != "" && stamp == m.stamp && m.filesStamp != "" && !m.filesUnchanged(ctx, reader.Store())
	*m = memo{reader: reader, advice: m.advice}

	p := &pass{Runner: r, rules: rules, reader: reader, advice: &m.advice, filesChanged: filesChanged}
	report, err := p.run(ctx)
	if r.State.Mend(ctx, err) {
		p = &pass{Runner: r, rules: rules, reader: reader, advice: &m.advice}
		report, err = p.run(ctx)
	}
	kept := r.State.Mended()
	if kept != "" {
		r.Log.Error("the state store was damaged and starts afresh, without history, cooldowns or pauses", zap.String("kept_as", kept))
	}
	report.URI = uri
	if errors.Is(err, table.ErrNoTable) {
		r.Forget(uri)
	}
	// What an alert waits for may lie outside the table's metadata.
	_, due := report.Due()
	if err == nil && !due && len(report.Runs) == 0 && len(report.Alerts()) == 0 {
		m.stamp = stamp
		m.engine = release
		m.keep(report, p.surveyed, r.now())
		// A local table has a stamp only once it has been still for a while.
		if stamp != "" && !store.Remote(uri) {
			m.reader = nil
			r.resting.put(uri, reader, r.now())
		}
	}
	return report, err
}

// unreadable reports a table whose latest version cannot be read.
func (p *pass) unreadable(ctx context.Context, err error) (Report, error) {
	report := Report{URI: p.reader.Store().URI()}
	hold := p.damage(ctx, err)
	if hold == nil {
		return report, err
	}
	report.Held = hold.String()
	return report, nil
}

func (p *pass) run(ctx context.Context) (Report, error) {
	err := p.takeLease(ctx)
	if err != nil {
		return Report{}, err
	}
	defer p.releaseLease()
	err = p.look(ctx)
	if err != nil {
		return p.unreadable(ctx, err)
	}
	err = p.takeSteps(ctx)
	return p.report(), err
}

// takeSteps goes on until nothing is due, or a step is not admitted.
func (p *pass) takeSteps(ctx context.Context) error {
	for {
		err := p.save(ctx, nil)
		if err != nil {
			return err
		}
		d, due := p.plan.Due()
		switch {
		case p.planIsStale:
			err = p.decide(ctx)
		case !due || !p.admitted(ctx, d):
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case p.waitedForEngine(ctx, d):
			err = p.look(ctx)
		default:
			err = p.act(ctx, d)
		}
		if err != nil {
			return err
		}
	}
}

func (p *pass) admitted(ctx context.Context, d plan.Decision) bool {
	return !p.retired.Load() && (p.Admit == nil || p.Admit(ctx, p.snap.URI, d))
}

// Alerts returns what keeps the table from its upkeep until a person acts.
func (r Report) Alerts() []string {
	var alerts []string
	if r.Held != "" {
		alerts = append(alerts, "held: "+r.Held)
	}
	if r.Refused != "" {
		alerts = append(alerts, "refused: "+r.Refused)
	}
	alerts = append(alerts, r.Problems...)
	for _, step := range r.Steps {
		if step.Alert {
			alerts = append(alerts, string(step.Action)+": "+step.Reason)
		}
	}
	return alerts
}
