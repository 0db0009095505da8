// Package daemon is the loop: triggers put tables in a queue, each is looked at,
// and those with work take turns on a bounded number of workers.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"go.uber.org/zap"

	"lancekeeper/internal/cluster"
	"lancekeeper/internal/pass"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
	"lancekeeper/triggers"
)

// shutdownGrace is how long a step under way may take to finish. Killing it is
// safe, but wastes its work.
const shutdownGrace = 10 * time.Second

// pausePoll is how soon a daemon sees a resume that did not come by its API.
const pausePoll = 5 * time.Second

// extraPasses go beyond the workers: one for the spare place, and the others so that looks never wait for work.
const extraPasses = 3

// Options say what a daemon maintains.
type Options struct {
	Config *policy.Config
	// Load reads the policy again, each time Reload fires.
	Load   func() (*policy.Config, error)
	Reload <-chan os.Signal
	// Only leaves out all other actions, unless it is empty.
	Only []policy.Action
	Log  *zap.Logger
	// Version is shown in status and metrics.
	Version string
}

// Daemon keeps the tables of a policy healthy.
type Daemon struct {
	opts  Options
	log   *zap.Logger
	state *state.Store
	queue *queue
	turns *turns
	// candidates holds locations on object stores that events name and that are
	// not known to be tables.
	candidates *queue
	// samples holds the tables whose figures may have changed.
	samples *queue
	// runner carries the policy in force.
	runner atomic.Pointer[pass.Runner]
	nats   atomic.Pointer[triggers.NATS]
	// member is nil unless the daemon is a replica. found are then the tables of all replicas.
	member    *cluster.Member
	found     atomic.Pointer[[]string]
	retention atomic.Pointer[string]
	rescan    chan struct{}
	// urgent is set when the next rescan may not be spread out.
	urgent atomic.Bool
	// ready is set from the end of the first rescan until shutdown.
	ready atomic.Bool
	// scanProblem is what kept the last rescan from seeing all tables, or nil.
	scanProblem atomic.Pointer[string]
	statuses    *statuses
	metrics     *metrics
	// pausing keeps an older reading of the pauses from replacing a newer one.
	pausing sync.Mutex
	// advising lets one request for advice work at a time.
	advising sync.Mutex
	// pausesUnread is set, under pausing, while they cannot be read.
	pausesUnread bool

	// dropped counts events for tables outside the policy, and invalid the
	// messages that were not events.
	accepted, dropped, invalid atomic.Int64

	// These belong to the goroutine of Run.
	local localTriggers
	http  listener
}

// Start opens the state store and starts the triggers. Run must follow.
func Start(ctx context.Context, opts Options) (*Daemon, error) {
	db, err := state.Open(ctx, opts.Config.StateDir)
	if err != nil {
		return nil, err
	}
	d := &Daemon{
		opts: opts, log: opts.Log, state: db, rescan: make(chan struct{}, 1),
		queue: newQueue(0), candidates: newQueue(2), samples: newQueue(1),
	}
	d.turns = newTurns(&pass.Budget{}, d.queue.rush)
	d.metrics = newMetrics(d)
	err = d.loadState(ctx)
	if opts.Config.Cluster.Name != "" {
		d.member = d.newMember(opts.Config)
		db.Share(d.member)
	}
	if err == nil {
		err = d.applyPolicy(ctx, opts.Config)
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	if d.member != nil {
		d.member.Start(ctx)
	}
	return d, nil
}

// loadState picks up where the last daemon left off.
func (d *Daemon) loadState(ctx context.Context) error {
	runs, runsErr := d.state.LastRuns(ctx)
	pauses, err := d.state.Pauses(ctx)
	err = errors.Join(runsErr, err)
	if err != nil {
		return fmt.Errorf("reading the state store in %s: %w", d.opts.Config.StateDir, err)
	}
	for uri := range pauses {
		d.log.Warn(`still paused; "lancekeeper resume" lifts that`, tableField(uri))
	}
	d.statuses = newStatuses(runs, pauses, func(uri string) string { return d.config().Name(uri) }, d.log)
	return nil
}

// Run works until ctx ends, and then shuts down.
func (d *Daemon) Run(ctx context.Context) {
	work, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	var busy sync.WaitGroup
	busy.Go(func() { d.discover(ctx) })
	busy.Go(func() { d.followHolds(ctx) })
	if d.member != nil {
		busy.Go(func() { d.handOver(ctx) })
	}
	busy.Go(func() { d.queue.serve(ctx, func(t ticket) revisit { return d.visit(work, t) }) })
	busy.Go(func() { d.candidates.serve(ctx, func(t ticket) revisit { return d.checkCandidate(ctx, t) }) })
	busy.Go(func() { d.samples.serve(ctx, func(t ticket) revisit { return d.sample(ctx, t) }) })
	d.log.Info("ready", zap.Strings("roots", d.config().Roots()), zap.String("state_dir", d.config().StateDir))
	notify(systemd.SdNotifyReady)

	alive, stopped := context.WithCancel(context.WithoutCancel(ctx))
	defer stopped()
	go d.heartbeat(alive)
	resumed := time.Tick(pausePoll)
	for ctx.Err() == nil {
		select {
		case <-resumed:
			if len(d.statuses.allPauses()) > 0 {
				d.readPauses(ctx)
			}
		case <-ctx.Done():
		case <-d.opts.Reload:
			d.reload(ctx)
		}
	}

	notify(systemd.SdNotifyStopping)
	d.log.Info("stopping")
	d.ready.Store(false)
	d.local.close()
	d.runner.Load().Retire()
	defer time.AfterFunc(shutdownGrace, abort).Stop()
	busy.Wait()
	d.runner.Load().Engine.Close()
	if d.member != nil {
		d.member.Leave()
	}
	d.stopNATS()
	d.http.close()
	d.state.Close()
	d.log.Info("stopped", zap.Int64("events_outside_policy", d.dropped.Load()), zap.Int64("invalid_messages", d.invalid.Load()))
}

func (d *Daemon) config() *policy.Config { return d.runner.Load().Config }

// NATSURL returns the address of the NATS server in use, or "".
func (d *Daemon) NATSURL() string {
	n := d.nats.Load()
	if n != nil {
		return n.URL()
	}
	return ""
}
