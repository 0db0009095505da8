package engine

import (
	"context"
	"errors"
)

// RebuildIndex builds an index anew from all rows, with the definition that it has, and replaces it in one commit.
// It is then as the job's release would have made it.
func (e *Engine) RebuildIndex(ctx context.Context, t Table, name string) (Described, error) {
	type definition struct {
		Described
		Column string `json:"column"`
	}
	args := map[string]any{"name": name}
	was, err := Run[definition](ctx, e, "describe_index", t, args)
	_, unreadable := errors.AsType[*jobError](err)
	if unreadable && !errors.Is(err, ErrWrongRelease) {
		// A release does not even list an index in a format newer than its own.
		was, err = Run[definition](ctx, e, "describe_index", t.On(Info{}), args)
	}
	if err == nil {
		err = e.mayWrite(ctx, t, was.Type)
	}
	if err != nil {
		return Described{}, err
	}
	args = map[string]any{"name": name, "column": was.Column, "kind": was.Type, "params": was.Params}
	return Run[Described](ctx, e, "rebuild_index", t, args)
}
