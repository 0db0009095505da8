package daemon

import (
	"context"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// heartbeat feeds systemd's watchdog until ctx ends. A reload may wait for a
// long walk or an engine, so this does not share its goroutine.
func (d *Daemon) heartbeat(ctx context.Context) {
	interval, _ := systemd.SdWatchdogEnabled(false)
	if interval <= 0 {
		return
	}
	beats := time.Tick(interval / 3)
	for {
		select {
		case <-ctx.Done():
			return
		case <-beats:
			d.queue.has("") // a stuck queue stops the heartbeat
			notify(systemd.SdNotifyWatchdog)
		}
	}
}

func notify(message string) { _, _ = systemd.SdNotify(false, message) }
