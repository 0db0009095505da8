package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// pair is two hosts with the same bucket. The first serves NATS, and neither has any trigger but that.
type pair struct {
	s3       *lancetest.Server
	nats     string
	consoles [2]*console
}

func newPair(t *testing.T) *pair {
	p := &pair{s3: lancetest.S3.Start(t), nats: "nats://" + freeAddress(t)}
	for i := range p.consoles {
		p.consoles[i] = newConsole(t, "")
		p.configure(i, "defaults: {cooldown: 0, stale_handles: false, optimize_indices: {min_unindexed_rows: 1}}")
	}
	return p
}

func (p *pair) configure(i int, text string) {
	c := p.consoles[i]
	text = fmt.Sprintf(`listen: %s
cluster: {name: test, lease: 6s}
triggers: {rescan: off, nats: {url: %q, embedded: %t}}
tables: [{path: %q, storage_options: %s}]
%s`, c.address, p.nats, i == 0, p.s3.URI("db"), p.s3.YAML(), text)
	must(c.t, os.WriteFile(c.policy, []byte(text), 0o600))
}

func (c *console) awaitFleet(what string, holds func(api.Status) bool) (status api.Status) {
	c.t.Helper()
	eventually(c.t, what, func() bool {
		var err error
		status, err = api.Client{URL: "http://" + c.address}.Status(c.t.Context(), api.Filter{Limit: 100})
		return err == nil && holds(status)
	})
	return status
}

func replicaID(p *process) string {
	_, id, _ := strings.Cut(p.log(), `"this":"`)
	id, _, _ = strings.Cut(id, `"`)
	return id
}

// tableOf makes tables until one falls to the second daemon.
func (p *pair) tableOf(second *process, spec lancetest.Spec) (tb *lancetest.Table, made int) {
	c := p.consoles[0]
	c.awaitFleet("both have joined", func(s api.Status) bool { return len(s.Replicas) == 2 })
	for made = 1; made < 40; made++ {
		tb = lancetest.Lance(c.t).Create(c.t, p.s3.URI(fmt.Sprintf("db/t%d.lance", made)), spec)
		p.announce(tb)
		var detail api.Detail
		eventually(c.t, tb.Path+" is known", func() bool {
			detail, _ = api.Client{URL: "http://" + c.address}.Detail(c.t.Context(), tb.Path)
			return detail.Replica != ""
		})
		if detail.Replica == replicaID(second) {
			return tb, made
		}
	}
	c.t.Fatal("the second replica gets no table")
	return nil, 0
}

func (p *pair) announce(tb *lancetest.Table) {
	p.consoles[0].expect(202, "POST /api/v1/commits", order(tb.Path, ""))
}

func TestEitherReplicaAnswersAndActsForBoth(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	a, b := p.consoles[0], p.consoles[1]
	first, second := a.start(), b.start()
	tb, made := p.tableOf(second, small)
	tb.Append(t, 10)
	p.announce(tb)
	a.awaitTable(tb.Path, "is indexed", func(d api.Detail) bool { return d.Rows == 110 && d.UnindexedRows == 0 })
	for _, c := range p.consoles {
		c.awaitFleet("it lists all", func(s api.Status) bool { return len(s.Tables) == made && s.Counts[api.OK] == made })
		expectText(t, c.cli("history"), string(policy.OptimizeIndices))
	}
	a.expect(409, "POST /api/v1/cancel", order(tb.Path, ""))
	a.expect(202, "POST /api/v1/run", order(tb.Path, policy.Remap))
	b.awaitTable(tb.Path, "has declined", func(d api.Detail) bool { return d.Declined != nil })

	a.cli("pause", tb.Path)
	b.expect(409, "POST /api/v1/run", order(tb.Path, ""))
	files, _ := filepath.Glob(filepath.Join(p.s3.Dir(tb.Path), "data", "*"))
	must(t, os.Rename(files[0], filepath.Join(a.dir, "away")))
	a.run(1, "verify", tb.Path, "--config", a.policy)
	must(t, os.Rename(filepath.Join(a.dir, "away"), files[0]))
	b.awaitState(tb.Path, api.Held)

	second.stop()
	first.stop()
	// With a new disk, the second has only what the cluster has kept.
	must(t, os.RemoveAll(filepath.Join(b.dir, "state")))
	second = b.start()
	b.awaitFleet("it says what it lacks", func(s api.Status) bool { return strings.Contains(fmt.Sprint(s.Problems), "nothing starts") })
	b.expect(503, "GET /healthz", "")
	a.start()
	if !b.awaitState(tb.Path, api.Held).Paused {
		t.Error("the pause is gone")
	}
	b.cli("verify", tb.Path)
	b.cli("resume", tb.Path)
	a.awaitState(tb.Path, api.OK)
	second.stop()
	a.awaitFleet("the first has all", func(s api.Status) bool { return len(s.Replicas) == 1 && s.Counts[api.OK] == made })
	tb.Check(t)
}

func TestAReplicaThatWakesCommitsNothing(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	a, b := p.consoles[0], p.consoles[1]
	stall := filepath.Join(b.dir, "stall")
	p.configure(1, "defaults: {cooldown: 0, stale_handles: false}\nengine: {python: "+b.stallingPython(stall)+"}")
	a.start()
	second := b.start()
	tb, _ := p.tableOf(second, lancetest.Spec{Rows: 100, RowsPerFragment: 10})
	second.await("starting", 1)
	stdout, stderr := a.run(1, "compact", tb.Path, "--config", a.policy)
	expectText(t, stdout+stderr, "another lancekeeper is working")
	must(t, second.cmd.Process.Signal(syscall.SIGSTOP))
	// Nothing else commits, so Lance itself would let the late compaction through.
	a.expect(200, "POST /api/v1/pause", "")
	a.awaitFleet("the first is alone", func(s api.Status) bool { return len(s.Replicas) == 1 })
	must(t, os.Remove(stall))
	must(t, second.cmd.Process.Signal(syscall.SIGCONT))
	second.await("step put off", 1)
	expectText(t, second.log(), "the lease on this table has ended")
	manifests, _ := filepath.Glob(filepath.Join(p.s3.Dir(tb.Path), table.VersionsDir, "*.manifest"))
	if len(manifests) != 1 {
		t.Fatalf("the table has the versions %v", manifests)
	}
	a.expect(200, "POST /api/v1/resume", "")
	a.awaitTable(tb.Path, "is compacted", func(d api.Detail) bool { return d.Fragments == 1 })
	tb.Check(t)
}

func TestReplicasWhoseRetentionDiffersDeleteNothing(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	a, b := p.consoles[0], p.consoles[1]
	const short = "defaults: {prune: {keep: 0, keep_versions: 1, cooldown: 0, allow_short_retention: true}, cooldown: 0}"
	p.configure(1, short)
	first, second := a.start(), b.start()
	tb, _ := p.tableOf(second, small)
	withheld := a.awaitState(tb.Path, api.Unhealthy)
	expectText(t, fmt.Sprint(withheld.Problems), "retention", replicaID(first))
	if withheld.Versions != 2 {
		t.Errorf("%d versions are left", withheld.Versions)
	}
	p.configure(0, short)
	must(t, first.cmd.Process.Signal(syscall.SIGHUP))
	a.awaitTable(tb.Path, "is pruned", func(d api.Detail) bool { return d.Versions == 1 && d.State == api.OK })
	tb.Check(t)
}
