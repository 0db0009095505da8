package daemon

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"lancekeeper/internal/cluster"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// replica is the daemon as its cluster sees it.
type replica struct{ *Daemon }

func (d *Daemon) newMember(config *policy.Config) *cluster.Member {
	return cluster.New(cluster.Options{
		Name: config.Cluster.Name, Lease: config.Cluster.Lease, Prefix: config.NATS.Prefix, Replica: replica{d}, Log: d.log,
		Connect: func() (*nats.Conn, error) {
			n := d.nats.Load()
			if n == nil {
				return nil, errors.New("NATS is being set up")
			}
			return n.Dial()
		},
	})
}

func (r replica) Retention() string { return *r.retention.Load() }

// Reassigned goes by the last rescan, since the next may have to wait.
func (r replica) Reassigned() {
	// Another replica may have worked on a table since, or have stopped us from deleting.
	r.runner.Load().ForgetAll()
	found := r.found.Load()
	if found != nil {
		r.expect(*found, 0)
	}
	r.askRoutineRescan()
}

func (r replica) Changed(uri string) {
	if uri == "" {
		r.readPauses(context.Background())
	} else {
		r.lookAgain(uri)
	}
}

func (d *Daemon) owns(uri string) bool {
	return d.member == nil || d.member.Owner(uri) == d.member.ID()
}

func (d *Daemon) replicaID() string {
	if d.member == nil {
		return ""
	}
	return d.member.ID()
}

// keptByAnother reports whether a location is a table of another replica, which need not be up.
func (d *Daemon) keptByAnother(ctx context.Context, uri string) bool {
	return !d.owns(uri) && d.config().Covers(uri) && table.Discoverable(ctx, d.config().Store(uri))
}

// expect has our share of the tables looked at, within some time.
func (d *Daemon) expect(tables []string, within time.Duration) {
	own := slices.DeleteFunc(slices.Clone(tables), func(uri string) bool { return !d.owns(uri) })
	d.statuses.expect(own)
	d.queue.addAll(own, within)
}

// passOn drops another replica's table. Only we may have heard of its change, as from our own filesystem.
func (d *Daemon) passOn(ctx context.Context, t ticket) revisit {
	d.runner.Load().Forget(t.uri)
	d.statuses.remove(t.uri)
	d.turns.leave(t.uri) // it may have waited for a worker while it was ours
	if t.added {
		_, _ = fleet{control{d}}.call(ctx, d.member.Owner(t.uri), question{Method: askLook, URI: t.uri}) // else its rescan will
	}
	return revisit{gone: true, rest: waitingRest}
}

// handOver keeps trying, since the cluster's store may be down at first.
func (d *Daemon) handOver(ctx context.Context) {
	for {
		err := d.state.HandOver(ctx, d.config().Cluster.Name)
		if err == nil {
			return
		}
		d.log.Debug("handing our state to the cluster", zap.Error(err))
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

func (d *Daemon) clusterProblems() (problems []string) {
	if d.member == nil {
		return nil
	}
	for _, err := range []error{d.member.Problem(), d.member.Disagreement()} {
		if err != nil {
			problems = append(problems, err.Error())
		}
	}
	return problems
}
