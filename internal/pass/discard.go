package pass

import (
	"context"
	"errors"

	"go.uber.org/zap"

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
	for _, name := range names {
		size := table.OutputSize(ctx, w.store, name, planned.HasPayloads())
		removeErr := table.RemoveOutput(ctx, w.store, name)
		if removeErr == nil {
			bytes += size
		}
		err = errors.Join(err, removeErr)
	}
	if err != nil {
		p.Log.Warn("uncommitted output stays until it expires", zap.String("table", planned.URI), zap.Error(err))
	}
	return bytes
}
