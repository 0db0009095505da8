package daemon

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"

	"lancekeeper/daemon/api"
	"lancekeeper/events"
	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
	"lancekeeper/policy"
)

// control is the daemon as its HTTP API sees it.
type control struct{ *Daemon }

func (c control) Ready() bool { return c.ready.Load() }

func (c control) Status(ctx context.Context, f api.Filter) api.Status {
	_, pausesErr := c.loadPauses(ctx)
	config, status := c.config(), c.board.list(f, time.Now())
	status.Version, status.Roots, status.StateDir = c.opts.Version, config.Roots(), config.StateDir
	if problem := c.scanProblem.Load(); problem != nil {
		status.Problems = append(status.Problems, *problem)
	}
	if pausesErr != nil {
		status.Problems = append(status.Problems, pausesErr.Error())
	}
	denied := c.natsDenied()
	if denied != nil {
		status.Problems = append(status.Problems, denied.Error())
	}
	return status
}

func resolve(location string) (string, error) {
	uri, err := store.Canonical(location, "")
	if err != nil {
		return "", api.Errorf(http.StatusBadRequest, "uri: %v", err)
	}
	return uri, nil
}

func unknownTable(uri string) error {
	return api.Errorf(http.StatusNotFound, `%s is not a table of this daemon; "lancekeeper status" lists them`, uri)
}

func (c control) Detail(ctx context.Context, location string) (api.Detail, error) {
	uri, err := resolve(location)
	if err != nil {
		return api.Detail{}, err
	}
	c.readPauses(ctx)
	detail, known := c.board.detail(uri, time.Now())
	if !known {
		return detail, unknownTable(uri)
	}
	detail.Samples, err = c.state.Samples(ctx, uri, -1)
	slices.Reverse(detail.Samples)
	return detail, err
}

func (c control) History(ctx context.Context, uri string, limit int) (_ []state.Run, err error) {
	if uri != "" {
		if uri, err = resolve(uri); err != nil {
			return nil, err
		}
	}
	return c.state.Runs(ctx, uri, limit)
}

func (c control) SetPaused(ctx context.Context, uri string, paused bool) (_ api.Pauses, err error) {
	if uri != "" {
		if uri, err = resolve(uri); err != nil {
			return api.Pauses{}, err
		}
		pauses, err := c.loadPauses(ctx)
		if err != nil {
			return api.Pauses{}, err
		}
		// The pause of a table that is gone can still be lifted.
		_, listed := pauses[uri]
		if !listed && !c.queue.has(uri) {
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
	pauses, err := d.state.Pauses(ctx)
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
	before := d.board.swapPauses(pauses)
	for uri := range pauses {
		if _, known := before[uri]; !known {
			d.log.Info("paused", tableField(uri))
		}
	}
	for uri := range before {
		if _, still := pauses[uri]; still {
			continue
		}
		if d.log.Info("resumed", tableField(uri)); uri == "" {
			d.queue.sweep(nil, 0)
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

// rulesNow gives the rules for a request to run now. Any local user may make
// one, so unlike a command it cannot override what the policy has switched off.
func (d *Daemon) rulesNow(config *policy.Config, uri string, action policy.Action) (*policy.Rules, error) {
	rules := config.Rules(uri)
	rules.Only(d.opts.Only...)
	rules.IgnoreCooldown()
	switch {
	case rules.ObserveOnly():
		return nil, fmt.Errorf("the policy has observe_only for %s", uri)
	case action == "":
		return rules, nil
	case !rules.Enabled(action):
		return nil, fmt.Errorf("%s is switched off for %s, by the policy or by --only", action, uri)
	}
	return rules, rules.Now(action, nil)
}

func (c control) RunNow(ctx context.Context, location string, action policy.Action) error {
	uri, err := resolve(location)
	if err != nil {
		return err
	}
	if !c.queue.has(uri) {
		return unknownTable(uri)
	}
	pauses, err := c.loadPauses(ctx)
	if err != nil {
		return err
	}
	if pauses.Covers(uri) {
		return api.Errorf(http.StatusConflict, "%s is paused; resume it first", uri)
	}
	if _, err := c.rulesNow(c.config(), uri, action); err != nil {
		return api.Errorf(http.StatusConflict, "%v", err)
	}
	c.board.with(uri, func(s *standing) {
		if s.declined = nil; !slices.Contains(s.asked, action) {
			s.asked = append(s.asked, action)
		}
	})
	c.queue.rush(uri)
	c.log.Info("asked to run now", zap.String("table", uri), zap.String("action", string(action)))
	return nil
}

func (c control) Cancel(location string) error {
	uri, err := resolve(location)
	if err != nil {
		return err
	}
	if !c.queue.has(uri) {
		return unknownTable(uri)
	}
	err = api.Errorf(http.StatusConflict, "no step is running on %s", uri)
	c.board.ifKnown(uri, func(s *standing) {
		if s.running != nil {
			c.log.Info("asked to cancel", zap.String("table", uri), zap.String("action", string(s.running.Action)))
			s.cancel()
			s.asked, err = nil, nil
		}
	})
	return err
}

func (c control) Commit(message []byte) error {
	commit, err := events.ParseCommit(message)
	if err != nil {
		c.invalid.Add(1)
		return api.Errorf(http.StatusBadRequest, "%v", err)
	}
	if !c.hear(commit.URI()) {
		return api.Errorf(http.StatusNotFound, "uri names no table of this daemon's policy; check the path as the daemon sees it")
	}
	return nil
}
