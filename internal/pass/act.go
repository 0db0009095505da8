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
	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// act carries out a step, records it and decides again.
func (p *pass) act(ctx context.Context, step policy.Step) error {
	run := state.Run{URI: p.snap.URI, Action: step.Action, Reason: step.Reason, Start: p.now(), Before: p.snap.Summary()}
	log := p.Log.With(zap.String("table", run.URI), zap.String("action", string(step.Action)))
	log.Debug("starting", zap.String("reason", step.Reason))

	result, err := p.do(ctx, step)
	run.End, run.Figures, run.Removed = p.now(), result.Figures, result.Removed
	outcome := classify(ctx, err)
	p.remember(step, result, outcome, err, run.End)
	readErr := err
	if !errors.Is(err, table.ErrReplaced) {
		readErr = p.read(context.WithoutCancel(ctx))
	}
	if readErr == nil {
		p.restrain(step, outcome, err, run.End)
	}
	for _, name := range slices.Sorted(maps.Keys(result.IndexErrors)) {
		err = errors.Join(err, fmt.Errorf("index %q: %w", name, result.IndexErrors[name]))
		p.restrain(step, state.Failed, result.IndexErrors[name], run.End)
	}
	if readErr == nil && !step.Action.Deletes() {
		err = errors.Join(err, p.checkRewrite(ctx))
	}
	if run.Outcome = classify(ctx, err); err != nil {
		run.Error = err.Error()
	}
	run.After = p.snap.Summary()
	p.runs = append(p.runs, run)
	logRun(log, run)
	saveErr := p.save(ctx, &run)
	if p.OnRun != nil {
		p.OnRun(run)
	}
	if err := errors.Join(readErr, saveErr, ctx.Err()); err != nil {
		return err
	}
	if step.Action.Deletes() {
		if err := p.forgetRemoved(ctx); err != nil {
			return err
		}
	}
	return p.decide(ctx)
}

// leastStepTime lets a step finish under a keep that is too short to protect anything.
const leastStepTime = 5 * time.Second

func (p *pass) do(ctx context.Context, step policy.Step) (actions.Result, error) {
	w := p.newWatch(step)
	result, err := p.doWatched(ctx, step, w)
	lost := p.settle(ctx, w)
	if lost != nil {
		return actions.Result{}, lost
	}
	return result, err
}

func (p *pass) doWatched(ctx context.Context, step policy.Step, w *watch) (actions.Result, error) {
	target := actions.Target{Table: p.reader, Snapshot: p.snap, Engine: p.Engine, Lock: p.lease.File(), Guard: w}
	if p.snap.Pinnable() { // the check before each job shows that this is our table
		target.Dir = store.Pin(p.reader.Store())
		defer target.Dir.Close()
	}
	prepare := p.begin
	if step.Action.Deletes() {
		prepare = p.prove
	}
	err := prepare(ctx, step)
	if err != nil {
		return actions.Result{}, err
	}
	w.pinned = target.Dir != nil
	ctx, w.end = context.WithCancelCause(ctx)
	defer w.end(nil)
	go w.follow(ctx)
	// With no lock, another maintainer may prune the commits that ours would have
	// conflicted with, and Lance would then accept an index over the same rows.
	if !p.lease.Exclusive() && !step.Action.Deletes() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, p.readAt.Add(max(p.rules.Keep(), leastStepTime)),
			fmt.Errorf("%w, or may have: the job outlasted prune.keep; if it needs longer, raise that", engine.ErrConflict))
		defer cancel()
	}
	start := time.Now()
	result, err := actions.Do(ctx, target, step)
	if step.Seal != nil {
		err = errors.Join(err, store.HandOver(w.store, start))
	}
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, engine.ErrConflict) {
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

// restrain makes the next try smaller after a kill or repeated conflicts.
func (p *pass) restrain(step policy.Step, outcome state.Outcome, err error, end time.Time) {
	h := p.history
	if step.Action == policy.Compact && (outcome == state.Conflict || outcome == state.Succeeded) {
		h.Compacted(step, outcome == state.Conflict, p.snap, end)
	}
	if errors.Is(err, engine.ErrMemory) || errors.Is(err, engine.ErrTimeout) {
		h.Shrink(step, end.Add(24*time.Hour))
	} else if outcome == state.Conflict && h.Attempts[string(step.Action)].Failures > 1 {
		h.Shrink(step, end.Add(time.Hour))
	}
}

// remember starts the cooldown or the backoff that follows a step.
func (p *pass) remember(step policy.Step, result actions.Result, outcome state.Outcome, err error, end time.Time) {
	h, key := p.history, string(step.Action)
	if h.Attempts == nil {
		h.Attempts = map[string]policy.Attempt{}
	}
	rememberBuilds(h, step, result, end)
	// Asking about an index leaves the action free to build in the same pass.
	if asked := step.Action == policy.CreateIndex && step.Rider; !asked || err != nil {
		h.Done = append(h.Done, step.Action)
	}
	if r := h.Unchecked; result.Compaction != 0 {
		r.Compacting, r.Compactions = false, append(r.Compactions, result.Compaction)
	} else if r != nil && outcome == state.Conflict {
		r.Compacting = false
	}
	if outcome == state.Cancelled || outcome == state.Held {
		return
	}
	attempt := afterTry(h.Attempts[key], outcome, err, end)
	// After a conflict the work is still owed, and is redone without a full cooldown.
	if outcome != state.Conflict {
		if !step.Rider && !attempt.Withheld {
			attempt.End = end
		}
		h.Served(step)
	}
	h.Attempts[key] = attempt

	if step.Action == policy.Compact {
		for name, err := range result.IndexErrors {
			h.Attempts[policy.IndexKey(name)] = afterTry(h.Attempts[policy.IndexKey(name)], state.Failed, err, end)
		}
	}
	if step.Action != policy.OptimizeIndices || err != nil {
		return
	}
	h.UnindexedSince = time.Time{}
	for _, work := range step.Indices {
		if key, err := policy.IndexKey(work.Name), result.IndexErrors[work.Name]; err != nil {
			h.Attempts[key] = afterTry(h.Attempts[key], state.Failed, err, end)
		} else {
			delete(h.Attempts, key)
		}
	}
}

// rememberBuilds notes each index that was settled, even if the step then stopped.
func rememberBuilds(h *policy.History, step policy.Step, result actions.Result, end time.Time) {
	for _, b := range step.Builds {
		if told, ok := result.Described[b.Name]; ok {
			h.Learn(b, told)
			h.Tried(b, func(policy.Attempt) policy.Attempt { return policy.Attempt{} })
		} else if err := result.IndexErrors[b.Name]; err != nil {
			h.Tried(b, func(last policy.Attempt) policy.Attempt { return afterTry(last, state.Failed, err, end) })
		}
	}
}

func afterTry(last policy.Attempt, outcome state.Outcome, err error, end time.Time) policy.Attempt {
	if outcome == state.Succeeded {
		return policy.Attempt{End: last.End}
	}
	first := 30 * time.Second
	if outcome == state.Conflict || errors.Is(err, engine.ErrMemory) { // the next try is smaller
		first = time.Second
	}
	return policy.Attempt{
		End: last.End, Failures: last.Failures + 1, Retry: end.Add(Backoff(first, last.Failures)), Error: err.Error(),
		Withheld: outcome == state.Failed && errors.Is(err, errWithheld),
	}
}

// Backoff doubles a wait for each earlier failure, up to an hour.
func Backoff(first time.Duration, earlier int) time.Duration {
	return min(first<<min(earlier, 16), time.Hour)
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
