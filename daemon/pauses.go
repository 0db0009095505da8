package daemon

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/state"
)

func (c control) SetPaused(ctx context.Context, uri string, paused bool) (_ api.Pauses, err error) {
	if uri != "" {
		uri, err = resolve(uri)
		if err != nil {
			return api.Pauses{}, err
		}
		pauses, err := c.loadPauses(ctx)
		if err != nil {
			return api.Pauses{}, err
		}
		// The pause of a table that is gone can still be lifted.
		_, listed := pauses[uri]
		if !listed && !c.queue.has(uri) && !c.keptByAnother(ctx, uri) {
			return api.Pauses{}, unknownTable(uri)
		}
	}
	// Once it is stored it must take effect, even if the caller hangs up.
	ctx = context.WithoutCancel(ctx)
	if err := c.state.SetPaused(ctx, uri, paused); err != nil {
		return api.Pauses{}, fmt.Errorf("writing the state store: %w", err)
	}
	pauses, err := c.loadPauses(ctx)
	return api.ListPauses(pauses), err
}

// readPauses takes all tables for paused while the pauses cannot be read.
func (d *Daemon) readPauses(ctx context.Context) state.Pauses {
	pauses, err := d.loadPauses(ctx)
	if err != nil {
		return state.Pauses{"": time.Now()}
	}
	return pauses
}

// loadPauses goes to the state store, since a command may have written there.
func (d *Daemon) loadPauses(ctx context.Context) (state.Pauses, error) {
	d.pausing.Lock()
	defer d.pausing.Unlock()
	if d.member != nil && d.member.Problem() != nil {
		return nil, d.member.Problem()
	}
	pauses, err := d.state.Pauses(ctx)
	if err != nil && d.member != nil {
		return nil, fmt.Errorf("no step starts while the cluster's pauses cannot be read: %w", err)
	}
	if err != nil {
		err = fmt.Errorf("no step starts while the pauses in %s cannot be read (%w); a restart replaces a damaged state store",
			d.opts.Config.StateDir, err)
		if ctx.Err() == nil && !d.pausesUnread {
			d.pausesUnread = true
			d.log.Error("reading the pauses", zap.Error(err))
		}
		return nil, err
	}
	d.pausesUnread = false
	before := d.statuses.swapPauses(pauses)
	for uri := range pauses {
		if _, known := before[uri]; !known {
			d.log.Info("paused", tableField(uri))
		}
	}
	for uri := range before {
		if _, still := pauses[uri]; still {
			continue
		}
		d.log.Info("resumed", tableField(uri))
		if uri == "" {
			d.queue.addAll(nil, 0)
		} else if d.queue.has(uri) {
			d.queue.rush(uri)
		}
	}
	return pauses, nil
}

func tableField(uri string) zap.Field {
	if uri == "" {
		return zap.Skip()
	}
	return zap.String("table", uri)
}
