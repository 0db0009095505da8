package daemon

import (
	"context"
	"time"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/advise"
	"lancekeeper/internal/pass"
	"lancekeeper/internal/plan"
	"lancekeeper/policy"
)

// The requests that only read a table.

// verifyRequest waits among the requests to run an action.
const verifyRequest policy.Action = "verify"

// adviceLifetime keeps a page that is left open from reading a table's history again and again.
const adviceLifetime = 10 * time.Minute

type cachedAdvice struct {
	advice  []advise.Advice
	runner  *pass.Runner
	expires time.Time
}

func (c control) Verify(location string) error {
	uri, err := c.known(location)
	if err == nil {
		c.ask(uri, verifyRequest)
	}
	return err
}

func (c control) known(location string) (string, error) {
	uri, err := resolve(location)
	if err == nil && !c.queue.has(uri) {
		return "", unknownTable(uri)
	}
	return uri, err
}

// verify takes a turn like a step, but no pause stops it. It accepts no wrong rows, which takes the command.
func (d *Daemon) verify(ctx context.Context, runner *pass.Runner, uri string) {
	step := plan.Decision{Action: verifyRequest}
	d.statuses.ifKnown(uri, func(s *tableStatus) { step.Cost.Read = s.summary.Bytes })
	if !d.turns.take(uri, step, true) {
		return
	}
	d.statuses.edit(uri, func(s *tableStatus) {
		s.running = &api.Work{Action: verifyRequest, Reason: "read every row, and ask every index", Time: time.Now()}
	})
	verdict, err := runner.Verify(ctx, uri, false)
	result := &api.Verified{Time: time.Now(), Version: verdict.Version, Problems: verdict.Problems}
	if err != nil {
		result.Problems = append(result.Problems, "it could not be checked: "+err.Error())
	} else if verdict.Held != "" && len(result.Problems) == 0 {
		result.Problems = append(result.Problems, verdict.Held)
	}
	d.statuses.edit(uri, func(s *tableStatus) {
		s.verified = result
		s.running = nil
	})
}

func (c control) Advice(ctx context.Context, location string) ([]advise.Advice, error) {
	uri, err := c.known(location)
	if err != nil {
		return nil, err
	}
	c.advising.Lock()
	defer c.advising.Unlock()
	runner := c.runner.Load()
	var cached *cachedAdvice
	c.statuses.ifKnown(uri, func(s *tableStatus) { cached = s.advice })
	if cached != nil && cached.runner == runner && cached.expires.After(time.Now()) {
		return cached.advice, nil
	}
	advice, err := runner.Advise(ctx, uri, runner.Config.Rules(uri))
	if err == nil {
		c.statuses.ifKnown(uri, func(s *tableStatus) { s.advice = &cachedAdvice{advice, runner, time.Now().Add(adviceLifetime)} })
	}
	return advice, err
}
