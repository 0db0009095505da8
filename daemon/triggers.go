package daemon

import (
	"slices"

	"go.uber.org/zap"

	"lancekeeper/events"
	"lancekeeper/internal/pass"
	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
	"lancekeeper/policy"
	"lancekeeper/triggers"
)

// localTriggers are those that are made anew for each policy.
type localTriggers struct {
	filesystem *triggers.Filesystem
	cron       *triggers.Cron
}

func (d *Daemon) startLocal(config *policy.Config) (l localTriggers, err error) {
	roots := slices.DeleteFunc(config.Roots(), store.Remote)
	if config.Filesystem && len(roots) > 0 {
		l.filesystem, err = triggers.StartFilesystem(roots, triggers.FilesystemHandlers{
			Enter: config.MayHold, Wanted: config.Covers, Look: d.queue.add, Missed: d.askRescan,
		}, d.log)
		if err != nil {
			return l, err
		}
	}
	watcher := l.filesystem
	if config.Rescan != nil {
		l.cron = triggers.StartCron(config.Rescan, config.Location, func() {
			if watcher != nil {
				watcher.Rescan()
			}
			d.askRoutineRescan()
		})
	}
	return l, nil
}

func (l localTriggers) close() {
	if l.cron != nil {
		l.cron.Close()
	}
	if l.filesystem != nil {
		l.filesystem.Close()
	}
}

// switchNATS stops the old connection first, since an embedded server holds its port.
func (d *Daemon) switchNATS(old *pass.Runner, config *policy.Config) error {
	if old != nil && old.Config.NATS == config.NATS {
		return nil
	}
	d.stopNATS()
	err := d.startNATS(config.NATS)
	if err != nil && old != nil {
		if err := d.startNATS(old.Config.NATS); err != nil {
			d.log.Error("NATS could not be started again", zap.Error(err))
		}
	}
	return err
}

func (d *Daemon) startNATS(options policy.NATS) error {
	if options.URL == "" {
		return nil
	}
	n, err := triggers.StartNATS(triggers.NATSOptions(options), triggers.NATSHandlers{
		Known: d.onKnownCommit, Commit: func(uri string) { d.onCommit(uri) }, Invalid: func() { d.invalid.Add(1) }, Missed: d.askRescan,
	}, d.log)
	d.nats.Store(n)
	return err
}

func (d *Daemon) natsDenied() error {
	n := d.nats.Load()
	if n == nil {
		return nil
	}
	return n.Denied()
}

func (d *Daemon) stopNATS() {
	n := d.nats.Swap(nil)
	if n != nil {
		n.Close()
	}
}

func (d *Daemon) announce(run state.Run) {
	n := d.nats.Load()
	if n != nil {
		n.Publish(events.Outcome{
			URI: run.URI, Action: string(run.Action), Outcome: string(run.Outcome),
			Version: run.After.Version, Figures: run.Figures, Error: run.Error,
		})
	}
}
