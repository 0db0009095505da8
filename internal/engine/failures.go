package engine

import (
	"context"
	"sync"
	"time"
)

// A failed install is not tried again for a time, which doubles from the first to the last.
const (
	firstPause = time.Minute
	lastPause  = time.Hour
)

// failures keeps a fleet of tables from asking the package index, one after another, for what it did not give.
type failures struct {
	mu     sync.Mutex
	byName map[string]*failure
}

type failure struct {
	// turn is held by the one attempt under way, and guards the rest.
	turn  chan struct{}
	err   error
	at    time.Time
	pause time.Duration
}

// attempt calls try, or returns its last error if that is recent.
func (f *failures) attempt(ctx context.Context, name string, try func() error) error {
	last := f.of(name)
	select {
	case last.turn <- struct{}{}:
		defer func() { <-last.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if last.err != nil && time.Since(last.at) < last.pause {
		return last.err
	}
	err := try()
	if ctx.Err() != nil {
		return err
	}
	last.err = err
	last.at = time.Now()
	last.pause = min(max(2*last.pause, firstPause), lastPause)
	if err == nil {
		last.pause = 0
	}
	return err
}

func (f *failures) of(name string) *failure {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byName == nil {
		f.byName = map[string]*failure{}
	}
	if f.byName[name] == nil {
		f.byName[name] = &failure{turn: make(chan struct{}, 1)}
	}
	return f.byName[name]
}
