package pass

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// How often a running job's table is checked. In a bucket each check is a request.
const (
	localWatch  = 50 * time.Millisecond
	remoteWatch = time.Second
)

// reportGrace lets a task on a lost table end by itself. Only then does Lance
// tell the names of the files that it has left there.
const reportGrace = 30 * time.Second

// watch keeps one step to the table that it was planned on. It is the engine's Guard.
type watch struct {
	anchor *table.Anchor
	store  store.Store
	lease  store.Lease
	// deletes is set for a step that a hold must stop.
	deletes bool
	// pinned is set if the step cannot write to another table's directory.
	pinned bool
	// interrupted is set if a job may have been killed, or have failed, in its commit.
	interrupted bool
	// end cancels the step.
	end context.CancelCauseFunc

	mu      sync.Mutex
	outputs []string
	// confirmed is set once the step has been allowed a change, and building
	// while its current job has yet to ask for one.
	confirmed bool
	building  bool
}

func (p *pass) newWatch(d plan.Decision) *watch {
	return &watch{anchor: p.reader.Anchor(p.snap), store: p.reader.Store(), lease: p.lease, deletes: d.Action.Deletes()}
}

func (w *watch) Begin(ctx context.Context) error {
	w.mu.Lock()
	w.building = true
	w.mu.Unlock()
	return w.check(ctx)
}

func (w *watch) Wrote(names []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outputs = append(w.outputs, names...)
}

func (w *watch) Confirm(ctx context.Context) error {
	if w.deletes { // nothing is locked in a bucket, so a hold can come at any time
		hold, err := readHold(ctx, w.store)
		if err != nil {
			return err
		}
		if hold != nil {
			return fmt.Errorf("%w: %s", errHeld, hold)
		}
	}
	// From here on a loss ends the job at once.
	w.mu.Lock()
	w.building = false
	w.mu.Unlock()
	err := w.check(ctx)
	if err == nil {
		err = w.lease.Check(ctx)
	}
	if errors.Is(err, store.ErrLeaseLost) {
		err = leaseLost(err)
		w.end(err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.confirmed = w.confirmed || err == nil
	return err
}

// leaseLost counts as a conflict: the work is sound, and is planned again by whoever has the table.
func leaseLost(err error) error { return fmt.Errorf("%w: %w", engine.ErrConflict, err) }

// check ends the whole step if its table is no longer there.
func (w *watch) check(ctx context.Context) error {
	err := w.anchor.Check(ctx)
	if errors.Is(err, table.ErrReplaced) {
		w.end(err)
	}
	if errors.Is(err, table.ErrPruned) {
		return fmt.Errorf("%w: %w", engine.ErrConflict, err)
	}
	return err
}

// follow checks the table until ctx ends. Any other error than its loss stops the commit, if it lasts.
func (w *watch) follow(ctx context.Context) {
	every := localWatch
	if store.Remote(w.store.URI()) {
		every = remoteWatch
	}
	for lost := false; !lost; {
		select {
		case <-ctx.Done():
			return
		case <-w.lease.Lost():
			w.end(leaseLost(store.ErrLeaseLost))
			return
		case <-time.After(every):
		}
		lost = errors.Is(w.anchor.Check(ctx), table.ErrReplaced)
	}
	w.mu.Lock()
	patient := w.building && !w.pinned
	w.mu.Unlock()
	if patient {
		select {
		case <-ctx.Done():
		case <-time.After(reportGrace):
		}
	}
	w.end(table.ErrReplaced)
}

// settle comes after a step, however it ended. If the table was lost, it takes
// back what the step left in its place, and returns table.ErrReplaced.
func (p *pass) settle(ctx context.Context, w *watch) error {
	ctx = context.WithoutCancel(ctx)
	err := w.anchor.Check(ctx)
	if !errors.Is(err, table.ErrReplaced) {
		return nil // the read that follows meets any other error
	}
	err = p.takeBack(ctx, w)
	if err != nil {
		p.Log.Error("cleaning up after a lost table", zap.String("table", p.snap.URI), zap.Error(err))
		return fmt.Errorf("%w, and what the step left in its place could not be removed: %w", table.ErrReplaced, err)
	}
	return table.ErrReplaced
}

func (p *pass) takeBack(ctx context.Context, w *watch) error {
	if w.confirmed {
		err := p.undoStrays(ctx, w)
		if err != nil {
			return err
		}
	}
	if len(w.outputs) == 0 {
		return nil
	}
	leftovers, err := w.anchor.Unclaimed(ctx, w.outputs)
	for _, name := range leftovers {
		err = errors.Join(err, table.RemoveOutput(ctx, w.store, name))
	}
	return err
}

// undoStrays covers the instant between the last check and a commit.
func (p *pass) undoStrays(ctx context.Context, w *watch) error {
	strays, err := w.anchor.Strays(ctx, w.outputs)
	if err != nil || len(strays) == 0 {
		return err
	}
	first := strays[len(strays)-1].Version
	for _, stray := range strays {
		for _, name := range stray.Files {
			if !stray.Buried {
				err = errors.Join(err, w.store.Remove(ctx, name))
			}
		}
	}
	versions, listErr := table.Open(w.store).Numbers(ctx)
	if listErr != nil || len(versions) == 0 {
		return errors.Join(err, listErr)
	}
	hold := &plan.Hold{Problem: "a commit meant for the table that was here before landed in this one, and was undone"}
	for _, version := range versions {
		if version < first {
			hold.LastGood = version
		} else {
			hold.Problem = fmt.Sprintf("version %d was meant for the table that was here before, and later commits build on it", first)
			hold.Ours = true
			hold.WrongRows = true
		}
	}
	p.Log.Error("a commit landed in another table", zap.String("table", p.snap.URI), zap.String("problem", hold.Problem))
	return errors.Join(err, writeHold(ctx, w.store, hold))
}
