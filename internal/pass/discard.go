package pass

import (
	"context"
	"errors"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// discard removes what a step wrote and provably never committed. Anything in doubt is left to prune and sweep.
// It needs p.snap to have been read after the step, and returns the bytes that it has removed.
func (p *pass) discard(ctx context.Context, w *watch, planned *table.Snapshot, stepErr error) (bytes int64) {
	// A request that timed out, or whose sender was killed, may yet arrive in a bucket.
	settled := !w.confirmed || !store.Remote(planned.URI) || (stepErr == nil || errors.Is(stepErr, engine.ErrConflict)) && !w.interrupted
	if len(w.outputs) == 0 || !settled || p.history.Hold != nil {
		return 0
	}
	ctx = context.WithoutCancel(ctx)
	names, err := p.reader.NeverCommitted(ctx, planned, p.snap, w.outputs)
	sizes := make([]int64, len(names))
	errs := make([]error, len(names))
	// Each lost try to carry deletes leaves a file, and in a bucket those would take seconds in turn.
	var removals errgroup.Group
	removals.SetLimit(store.Parallel)
	for i, name := range names {
		removals.Go(func() error {
			sizes[i] = table.OutputSize(ctx, w.store, name, planned.HasPayloads())
			errs[i] = table.RemoveOutput(ctx, w.store, name)
			return nil
		})
	}
	_ = removals.Wait() // one failure stops no other removal
	for i, size := range sizes {
		if errs[i] == nil {
			bytes += size
		}
	}
	err = errors.Join(append(errs, err)...)
	if err != nil {
		p.Log.Warn("uncommitted output stays until it expires", zap.String("table", planned.URI), zap.Error(err))
	}
	return bytes
}
