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
	config := c.config()
	status := c.statuses.list(f, time.Now())
	status.Version = c.opts.Version
	status.Roots = config.Roots()
	status.StateDir = config.StateDir
	// Totals that cannot be read stay at nothing. The pauses then report the store.
	status.Totals.Ledger, _ = c.state.Ledger(ctx, "")
	for i, t := range status.Tables {
		status.Tables[i].Totals.Ledger, _ = c.state.Ledger(ctx, t.URI)
		status.Tables[i].Replica = c.replicaID()
	}
	problem := c.scanProblem.Load()
	if problem != nil {
		status.Problems = append(status.Problems, *problem)
	}
	status.Problems = append(status.Problems, c.clusterProblems()...)
	if pausesErr != nil && !slices.Contains(status.Problems, pausesErr.Error()) {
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
	detail, known := c.statuses.detail(uri, time.Now())
	if !known {
		return detail, unknownTable(uri)
	}
	samples, err := c.state.Samples(ctx, uri, -1)
	if err != nil {
		return detail, err
	}
	detail.Samples = append(samples, detail.Samples...)
	slices.SortStableFunc(detail.Samples, func(a, b state.Sample) int { return a.Time.Compare(b.Time) })
	detail.Replica = c.replicaID()
	detail.Totals.Ledger, err = c.state.Ledger(ctx, uri)
	return detail, err
}

func (c control) History(ctx context.Context, uri string, limit int) (_ []state.Run, err error) {
	if uri != "" {
		uri, err = resolve(uri)
		if err != nil {
			return nil, err
		}
	}
	return c.state.Runs(ctx, uri, limit)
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
	c.ask(uri, action)
	return nil
}

func (c control) ask(uri string, action policy.Action) {
	c.statuses.edit(uri, func(s *tableStatus) {
		s.declined = nil
		if !slices.Contains(s.asked, action) {
			s.asked = append(s.asked, action)
		}
	})
	c.queue.rush(uri)
	c.log.Info("asked to run now", zap.String("table", uri), zap.String("action", string(action)))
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
	c.statuses.ifKnown(uri, func(s *tableStatus) {
		if s.running != nil {
			c.log.Info("asked to cancel", zap.String("table", uri), zap.String("action", string(s.running.Action)))
			s.cancel()
			s.asked = nil
			err = nil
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
	if !c.onCommit(commit.URI()) {
		return api.Errorf(http.StatusNotFound, "uri names no table of this daemon's policy; check the path as the daemon sees it")
	}
	return nil
}
