package daemon

import (
	"context"
	"time"
)

// holdPoll is how soon a daemon sees a hold or a release by a command that shares its state store.
const holdPoll = 2 * time.Second

// followHolds has a table looked at when another process changes its hold.
func (d *Daemon) followHolds(ctx context.Context) {
	var holds map[string]string
	var read int64
	for ticks := time.Tick(holdPoll); ; {
		written, err := d.state.OthersWrites(ctx)
		if err == nil && (written != read || holds == nil) {
			var now map[string]string
			now, err = d.state.Holds(ctx)
			if err == nil {
				d.lookAtChanged(holds, now)
				d.lookAtChanged(now, holds)
				holds = now
				read = written
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func (d *Daemon) lookAtChanged(holds, others map[string]string) {
	for uri, hold := range holds {
		if others[uri] != hold {
			d.lookAgain(uri)
		}
	}
}

func (d *Daemon) lookAgain(uri string) {
	if d.queue.has(uri) {
		d.runner.Load().Forget(uri)
		d.queue.rush(uri)
	}
}
