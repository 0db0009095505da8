package pass

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"lancekeeper/actions"
	"lancekeeper/internal/engine"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// act carries out a step, checks it, records it and decides again.
func (p *pass) act(ctx context.Context, d plan.Decision) error {
	err := p.claim(ctx)
	if err != nil {
		return err
	}
	run := state.Run{URI: p.snap.URI, Action: d.Action, Reason: d.Reason, Start: p.now(), Before: p.snap.Summary()}
	log := p.Log.With(zap.String("table", run.URI), zap.String("action", string(d.Action)))
	log.Debug("starting", zap.String("reason", d.Reason))

	ctx, spent := engine.Metered(ctx)
	ownCPU := cpuSoFar()
	planned := p.snap
	p.doomed = nil
	w := p.newWatch(d)
	correctBudget := p.Budget.charge(d.Cost.Written)
	result, err := p.do(ctx, d, w)
	run.End = p.now()
	run.Figures = result.Figures
	run.Removed = result.Removed
	outcome := outcomeOf(ctx, result, err)
	outcome.Planned = planned.Version
	readErr := err
	if !errors.Is(err, table.ErrReplaced) {
		readErr = p.read(context.WithoutCancel(ctx))
	}
	if readErr == nil {
		outcome.After = p.snap
	}
	written := spent.Abandoned()
	if readErr == nil && d.Work.Effect().Commits {
		written = max(written, p.reader.Written(context.WithoutCancel(ctx), planned, p.snap, w.outputs))
		addFigure(&run, state.BytesFreed, p.discard(ctx, w, planned, err))
	}
	if readErr == nil && err != nil && w.confirmed && run.Figures["versions_removed"] == 0 {
		addFigure(&run, state.BytesFreed, p.vanished(ctx))
	}
	if d.Work.Effect().Commits {
		correctBudget(written)
		addFigure(&run, state.BytesWritten, written)
	}
	p.history.Record(d, outcome, run.End)
	p.progress.Note(d, outcome)

	for _, name := range slices.Sorted(maps.Keys(result.IndexErrors)) {
		err = errors.Join(err, fmt.Errorf("index %q: %w", name, result.IndexErrors[name]))
	}
	if readErr == nil && !d.Action.Deletes() {
		err = errors.Join(err, p.checkRewrite(ctx))
	}
	addFigure(&run, state.CPUMilliseconds, (spent.CPU() + cpuSoFar() - ownCPU).Milliseconds())
	run.Outcome = classify(ctx, err)
	if err != nil {
		run.Error = err.Error()
	}
	run.After = p.snap.Summary()
	logRun(log, run)
	err = errors.Join(readErr, p.recordRun(ctx, run), ctx.Err())
	if err == nil && d.Action.Deletes() {
		err = p.forgetRemoved(ctx)
	}
	if err != nil {
		return err
	}
	return p.decide(ctx)
}

func (p *pass) recordRun(ctx context.Context, run state.Run) error {
	p.runs = append(p.runs, run)
	err := p.save(ctx, &run)
	if p.OnRun != nil {
		p.OnRun(run)
	}
	return err
}

// leastStepTime lets a step finish under a keep that is too short to protect anything.
const leastStepTime = 5 * time.Second

func (p *pass) do(ctx context.Context, d plan.Decision, w *watch) (actions.Result, error) {
	result, err := p.doWatched(ctx, d, w)
	lost := p.settle(ctx, w)
	if lost != nil {
		return actions.Result{}, lost
	}
	return result, err
}

func (p *pass) doWatched(ctx context.Context, d plan.Decision, w *watch) (actions.Result, error) {
	target := actions.Target{Table: p.reader, Snapshot: p.snap, Engine: p.Engine, Lock: p.lease.File(), Guard: w}
	target.On = p.engines.commits
	target.Pruner = p.engines.pruner
	if p.snap.Pinnable() { // the check before each job shows that this is our table
		target.Dir = store.Pin(p.reader.Store())
		defer target.Dir.Close()
	}
	if d.Work.Effect().Commits {
		err := store.CheckCommits(ctx, w.store)
		if err != nil {
			return actions.Result{}, err
		}
	}
	prepare := p.begin
	if d.Action.Deletes() {
		prepare = p.prove
	}
	err := prepare(ctx, d)
	if err != nil {
		return actions.Result{}, err
	}
	w.pinned = target.Dir != nil
	ctx, w.end = context.WithCancelCause(ctx)
	defer w.end(nil)
	go w.follow(ctx)
	// With no lock, another maintainer may prune the commits that ours would have
	// conflicted with, and Lance would then accept an index over the same rows.
	if !p.lease.Exclusive() && !d.Action.Deletes() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, p.readAt.Add(max(p.rules.Keep(), leastStepTime)),
			fmt.Errorf("%w, or may have: the job outlasted prune.keep; if it needs longer, raise that", engine.ErrConflict))
		defer cancel()
	}
	start := time.Now()
	result, err := actions.Do(ctx, target, d.Work)
	if d.Action.Deletes() && d.Work.Effect().Commits { // a rewrite's files are handed over with its check
		err = errors.Join(err, store.HandOver(w.store, start))
	}
	cause := context.Cause(ctx)
	w.interrupted = cause != nil || len(result.IndexErrors) > 0
	if err != nil && errors.Is(cause, engine.ErrConflict) {
		err = cause
	}
	return result, err
}

// classify is the one place where an error gets its class: retry soon, back
// off, or wait for a person.
func classify(ctx context.Context, err error) state.Outcome {
	switch {
	case err == nil:
		return state.Succeeded
	case errors.Is(err, errHeld):
		return state.Held
	case ctx.Err() != nil:
		return state.Cancelled
	case errors.Is(err, engine.ErrConflict), errors.Is(err, table.ErrReplaced):
		return state.Conflict
	}
	return state.Failed
}

// outcomeOf tells the planner what came of a step.
func outcomeOf(ctx context.Context, result actions.Result, err error) plan.Outcome {
	outcome := plan.Outcome{
		End: endOf(err), Indices: map[string]plan.End{}, Described: result.Described,
		Compactions: result.Compactions, Lost: result.Lost, Carried: result.Carried,
	}
	for name, err := range result.IndexErrors {
		outcome.Indices[name] = endOf(err)
	}
	switch class := classify(ctx, err); {
	case class == state.Held || class == state.Cancelled:
		outcome.Ending = plan.Stopped
	case class == state.Conflict:
		outcome.Ending = plan.Conflict
	case errors.Is(err, errWithheld):
		outcome.Ending = plan.Withheld
	}
	return outcome
}

func endOf(err error) plan.End {
	if err == nil {
		return plan.End{}
	}
	return plan.End{Ending: actions.Ending(err), Error: err.Error()}
}

// forgetRemoved keeps the record of committed segments from growing for ever.
func (p *pass) forgetRemoved(ctx context.Context) error {
	gone, err := p.State.Committed(ctx, p.snap.URI, p.snap.Identity)
	if err != nil {
		return err
	}
	present, err := p.reader.IndexDirs(ctx)
	if err != nil {
		return err
	}
	for _, id := range present {
		delete(gone, id)
	}
	err = p.State.ForgetSegments(ctx, p.snap.URI, gone)
	if errors.Is(err, state.ErrFull) {
		return nil
	}
	return err
}

func logRun(log *zap.Logger, run state.Run) {
	fields := []zap.Field{
		zap.String("outcome", string(run.Outcome)), zap.Uint64("version", run.After.Version),
		zap.Duration("took", run.End.Sub(run.Start).Round(time.Millisecond)), zap.String("reason", run.Reason),
	}
	for _, name := range slices.Sorted(maps.Keys(run.Figures)) {
		fields = append(fields, zap.Int64(name, run.Figures[name]))
	}
	switch run.Outcome {
	case state.Succeeded:
		log.Info("step done", fields...)
	case state.Failed, state.Held:
		log.Error("step failed", append(fields, zap.String("error", run.Error))...)
	default:
		log.Info("step put off", append(fields, zap.String("error", run.Error))...)
	}
}
