package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/pass"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

const (
	// After a look, a table rests for restFactor times as long as the look took.
	// However fast it is written, looking at it takes a small share of one core.
	restFactor = 20
	// In a bucket a look mostly waits for answers, and the cooldown bounds its requests.
	bucketRestFactor = 2
	leastRest        = 100 * time.Millisecond
	mostRest         = 30 * time.Second
	// While work waits for its time, further commits mostly change only the figures in status.
	waitingRest = time.Second

	lockedRetry   = time.Second
	firstRetry    = 5 * time.Second
	cancelledRest = time.Minute
)

// visit makes one pass over a table, and says when the next is wanted.
func (d *Daemon) visit(work context.Context, t ticket) revisit {
	if !d.owns(t.uri) {
		return d.passOn(work, t)
	}
	runner := d.runner.Load()
	uri := t.uri
	ctx, cancel := context.WithCancel(work)
	defer cancel()
	asked := d.statuses.begin(uri, cancel)
	defer func() {
		waits := !d.turns.refused(uri).IsZero()
		d.turns.leave(uri)
		if d.statuses.end(uri) && !waits {
			d.queue.rush(uri)
		}
	}()
	l := look{rules: runner.Config.Rules(uri)}
	l.rules.Only(d.opts.Only...)
	if asked != nil {
		d.runRequested(ctx, runner, uri, *asked)
	}
	if asked != nil && !d.turns.refused(uri).IsZero() {
		d.statuses.edit(uri, func(s *tableStatus) { s.asked = slices.Insert(s.asked, 0, *asked) })
	}
	if ctx.Err() == nil {
		l.report, l.err = d.guardedPass(ctx, runner, uri, l.rules)
	}
	waitsSince := d.turns.refused(uri)
	if !waitsSince.IsZero() {
		l.report.Steps = d.awaitingTurn(l.report.Steps, waitsSince)
	}
	l.time = time.Now()
	d.metrics.looks.Inc()
	switch {
	case work.Err() != nil:
		return revisit{}
	case ctx.Err() != nil: // or the step would start again at once
		runner.Forget(uri) // status has not had this report
		return revisit{rest: max(l.rules.ShortestCooldown(), cancelledRest), next: l.time}
	case errors.Is(l.err, table.ErrReplaced): // another table may be there now
		d.statuses.remove(uri)
		return revisit{rest: leastRest, next: l.time}
	case errors.Is(l.err, table.ErrNoTable):
		runner.Forget(uri)
		d.statuses.remove(uri)
		return revisit{gone: true, rest: leastRest}
	case errors.Is(l.err, store.ErrLocked):
		d.statuses.edit(uri, func(s *tableStatus) { s.lockedSince = cmp.Or(s.lockedSince, l.time) })
		return revisit{rest: lockedRetry, next: l.time}
	}
	if l.err == nil && !l.repeated() {
		l.failures, l.err = d.state.Failures(work, uri)
		d.samples.add(uri)
		if l.err != nil {
			runner.Forget(uri) // or the next look would not mend the status
		}
	}
	failed := d.statuses.recordLook(uri, l)
	d.log.Debug("looked", zap.String("table", uri), zap.Int("steps", len(l.report.Runs)))

	v := revisit{rest: restAfter(uri, l.report.Looking), next: l.report.Next}
	if slices.ContainsFunc(l.report.Steps, func(s policy.Step) bool { return s.Waiting }) {
		v.addDelay = waitingRest
	}
	if t.added && store.Remote(uri) {
		// Each look costs requests, and another within the cooldown could seldom act.
		v.addDelay = max(v.addDelay, l.rules.ShortestCooldown())
	}
	_, cutShort := l.report.Due()
	if l.err != nil {
		v.rest = time.Second
		v.next = l.time.Add(plan.Backoff(firstRetry, failed-1))
	} else if waitsSince.IsZero() && (cutShort && !d.statuses.paused(uri) || len(l.report.Runs) > 0) {
		// A plan made within a pass does not foresee the next one.
		v.next = l.time
	}
	return v
}

func restAfter(uri string, looking time.Duration) time.Duration {
	rest := restFactor * looking
	if store.Remote(uri) {
		rest = bucketRestFactor * looking
	}
	return min(max(rest, leastRest), mostRest)
}

// awaitingTurn says of the steps that are due why they do not run.
func (d *Daemon) awaitingTurn(steps []policy.Step, since time.Time) []policy.Step {
	reason := "waiting for a worker; then: "
	if d.turns.budget.Wait() > 0 {
		reason = "waiting for budget.write_rate; then: "
	}
	steps = slices.Clone(steps)
	for i, step := range steps {
		if step.Run {
			steps[i].Reason = reason + step.Reason
			steps[i].Next = since
		}
	}
	return steps
}

// runRequested makes the pass that a person asked for. Its plan holds for other rules
// than the table's own, so none of it is kept.
func (d *Daemon) runRequested(ctx context.Context, runner *pass.Runner, uri string, action policy.Action) {
	runner.Forget(uri)
	defer runner.Forget(uri)
	if action == verifyRequest {
		d.verify(ctx, runner, uri)
		return
	}
	var report pass.Report
	rules, err := d.rulesNow(runner.Config, uri, action)
	if err == nil {
		report, err = d.guardedPass(ctx, runner, uri, rules)
	}
	declined := &api.Work{Action: action, Reason: cmp.Or(report.Refused, "nothing is due"), Time: time.Now()}
	switch {
	case len(report.Runs) > 0 || !d.turns.refused(uri).IsZero():
		declined = nil
	case err != nil:
		declined.Reason = err.Error()
	case d.statuses.paused(uri):
		declined.Reason = "the table is paused"
	case action != "" && len(report.Steps) > 0:
		declined.Reason = report.Steps[0].Reason
	}
	d.statuses.edit(uri, func(s *tableStatus) {
		s.declined = declined
		s.running = nil
	})
}

func (d *Daemon) guardedPass(ctx context.Context, runner *pass.Runner, uri string, rules *policy.Rules) (report pass.Report, err error) {
	// The policy may have changed since the table was queued.
	if !runner.Config.Covers(uri) {
		return report, table.ErrNoTable
	}
	defer func() {
		cause := recover()
		if cause != nil { // one table must not end the upkeep of all
			d.log.Error("a pass panicked", zap.String("table", uri), zap.Stack("stack"))
			runner.Forget(uri)
			report = pass.Report{URI: uri}
			err = fmt.Errorf("a bug in lancekeeper; please report it: %v", cause)
		}
	}()
	return runner.Run(ctx, uri, rules)
}

// admit is asked before each step.
func (d *Daemon) admit(ctx context.Context, uri string, step plan.Decision) bool {
	if d.readPauses(ctx).Covers(uri) || !d.turns.take(uri, step, d.statuses.requested(uri)) {
		return false
	}
	d.statuses.edit(uri, func(s *tableStatus) {
		s.running = &api.Work{Action: step.Action, Reason: step.Reason, Time: time.Now()}
	})
	return true
}

// ran is told of each step.
func (d *Daemon) ran(run state.Run) {
	d.statuses.edit(run.URI, func(s *tableStatus) {
		s.last = outcome(run)
		s.noteFigures(run.After, run.End)
	})
	d.metrics.count(run)
	d.announce(run)
}
