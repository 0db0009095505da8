package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"lancekeeper/internal/state"
)

// pauseWatch holds once to the pauses, also to those made while it runs.
type pauseWatch struct {
	store *state.Store
	// stopped maps each table that was stopped to the error in reading the pauses, or to nil.
	stopped sync.Map
}

func (w *pauseWatch) stops(ctx context.Context, uri string) bool {
	pauses, err := w.store.Pauses(ctx)
	if err == nil && !pauses.Covers(uri) {
		return false
	}
	w.stopped.Store(uri, err)
	return true
}

// explain adds to a result why its table was stopped, if it was.
func (w *pauseWatch) explain(uri string, r *result) {
	cause, stopped := w.stopped.Load(uri)
	switch {
	case cause != nil:
		r.Error = cmp.Or(r.Error, fmt.Sprintf("no step starts while the pauses in the state store cannot be read: %v", cause))
	case stopped:
		r.Warnings = append(r.Warnings, `paused, so nothing runs until "lancekeeper resume"`)
	}
}
