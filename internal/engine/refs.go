package engine

import "context"

// Retag makes a tag on the job's version, unless its name is empty, and then removes some others.
func (e *Engine) Retag(ctx context.Context, t Table, name string, remove []string) error {
	_, err := Run[any](ctx, e, "retag", t, map[string]any{"name": name, "remove": remove})
	return err
}

// Restore commits an old version as the latest. Unless whatever is set, it fails with ErrConflict if the job's version no longer is.
func (e *Engine) Restore(ctx context.Context, t Table, version uint64, whatever bool) (Committed, error) {
	return Run[Committed](ctx, e, "restore", t, map[string]any{"version": version, "whatever": whatever})
}
