package torture

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

const keep = 5 * time.Second

// The names of counts that goals refer to.
const (
	strikes     = "strikes"
	struckInJob = "strikes during a job"
	reloads     = "reloads"
	deferred    = "compactions with deferred remap"
)

func completed(action policy.Action) string { return "completed " + string(action) }

// setup is what differs between runs.
type setup struct {
	binary string
	// uri is a local directory unless set.
	uri          string
	options      map[string]string
	stableRowIDs bool
	// unpausing writers have no lulls, and no change to the whole table comes between them.
	unpausing bool
	// mayHold is set where the run itself damages tables.
	mayHold bool
	// mayLeave lets a job that lost its table leave directories and temporary files.
	mayLeave bool
}

// run is one table with its workload. It ends at the first finding.
type run struct {
	setup
	t      *testing.T
	dir    string
	random *rand.Rand
	began  time.Time

	// ctx has the finding as its cause.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// commands takes an empty line for each next phase of the workload.
	commands io.Writer

	mu     sync.Mutex
	counts map[string]int
}

func newRun(t *testing.T, s setup) *run {
	r := newBareRun(t, s)
	r.startWorkload()
	r.began = time.Now()
	return r
}

// newBareRun has no workload.
func newBareRun(t *testing.T, s setup) *run {
	r := &run{setup: s, t: t, dir: lancetest.TempDir(t), random: rand.New(rand.NewPCG(*seed, 0)), counts: map[string]int{}}
	if *save != "" {
		r.dir = filepath.Join(*save, fmt.Sprintf("%s-%d", strings.ReplaceAll(t.Name(), "/", "-"), time.Now().Unix()))
		must(t, os.MkdirAll(r.dir, 0o755))
	}
	if r.uri == "" {
		r.uri = filepath.Join(r.dir, "t.lance")
	}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	r.began = time.Now()
	return r
}

// policy makes every action due every few seconds.
func (r *run) policy() string {
	entry := map[string]any{"path": r.uri, "indices": json.RawMessage(`[
		{"column": "id", "type": "btree"}, {"column": "kind", "type": "bitmap"}, {"column": "ts", "type": "zonemap"},
		{"column": "text", "type": "fts"}, {"column": "vector", "type": "ivf_flat", "params": {"num_partitions": 2}}]`)}
	if r.options != nil {
		entry["storage_options"] = r.options
	}
	tables, _ := json.Marshal([]any{entry})
	return fmt.Sprintf(`
listen: off
min_free: 0
triggers: {rescan: "@every 1s"}
tables: %s
defaults:
  stale_handles: false
  cooldown: 700ms
  oldest_client: "15"
  optimize_indices: {min_unindexed_rows: 50, max_delay: 1s, max_segments: 3}
  compact: {min_small_fragments: 3, deleted_ratio: 0.05, defer_index_remap: true}
  remap: {max_reuse_versions: 3, max_delay: 3s}
  prune: {keep: %s, cooldown: 1s, allow_short_retention: true}
  sweep: {empty_after: 1s, expired_after: %s, cooldown: 1s, allow_short_retention: true}
`, tables, keep, keep+2*time.Second)
}

func (r *run) startWorkload() {
	cmd := exec.Command(lancetest.Python(r.t), "-B", "-m", "workload")
	cmd.Env = append(os.Environ(), "OPENBLAS_NUM_THREADS=1", "LANCE_INCLUDE_VECTOR_CENTROIDS=false", "AWS_EC2_METADATA_DISABLED=true")
	log, err1 := os.Create(filepath.Join(r.dir, "workload.log"))
	commands, err2 := cmd.StdinPipe()
	events, err3 := cmd.StdoutPipe()
	cmd.Stderr, r.commands = log, commands
	must(r.t, errors.Join(err1, err2, err3))
	must(r.t, cmd.Start())
	gone := make(chan struct{})
	r.t.Cleanup(func() { _ = cmd.Process.Kill(); <-gone; log.Close() })
	go func() {
		defer close(gone)
		for lines := bufio.NewScanner(events); lines.Scan(); {
			var event struct{ Count, Finding string }
			if json.Unmarshal(lines.Bytes(), &event); event.Count != "" { //nolint:errcheck // then it is a finding
				r.add(event.Count)
			} else {
				r.found("%s", lines.Text())
			}
		}
		err := cmd.Wait()
		text, _ := os.ReadFile(log.Name())
		r.found("the workload ended (%v): %s", err, text[max(0, len(text)-2000):])
	}()

	// A long run leaves indices more seconds to grow between overwrites and restores.
	tablePause := 1.5
	if *full {
		tablePause = 3
	}
	must(r.t, json.NewEncoder(commands).Encode(map[string]any{
		"uri": r.uri, "storage_options": r.options, "stable_row_ids": r.stableRowIDs,
		"seed": *seed, "keep": keep.Seconds(), "table_pause": tablePause, "unpausing": r.unpausing,
	}))
	r.awaitCount("created", 1)
}

func (r *run) found(format string, args ...any) { r.cancel(fmt.Errorf(format, args...)) }

// finding returns the first thing that went wrong, or nil.
func (r *run) finding() error { return context.Cause(r.ctx) }

func (r *run) add(names ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		r.counts[name]++
	}
}

func (r *run) count(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts[name]
}

func (r *run) sleep(length time.Duration) {
	select {
	case <-r.ctx.Done():
	case <-time.After(length):
	}
}

// upTo returns a random length of time.
func (r *run) upTo(most time.Duration) time.Duration {
	return time.Duration(r.random.Float64() * float64(most))
}

// within reports whether a condition came to hold in time.
func (r *run) within(limit, poll time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); r.finding() == nil && time.Now().Before(deadline); r.sleep(poll) {
		if holds() {
			return true
		}
	}
	return false
}

func (r *run) awaitCount(name string, least int) {
	if !r.within(patience, 20*time.Millisecond, func() bool { return r.count(name) >= least }) {
		r.found("gave up waiting for %d of %q", least, name)
	}
}

// struckActions leaves out snapshots, of which a run is too short to take more than one.
var struckActions = slices.DeleteFunc(slices.Clone(policy.Actions), func(a policy.Action) bool { return a == policy.Snapshot })

// goal is the least that a run must have done for its silence to mean anything.
type goal struct {
	strikes int
	// each is for every action, every kind of write and every kind of read.
	each int
}

func (r *run) shortOf(g goal) (missing []string) {
	want := map[string]int{strikes: g.strikes, struckInJob: (max(r.count(strikes), g.strikes) + 3) / 4}
	for _, action := range struckActions {
		want[completed(action)] = g.each
	}
	if !r.stableRowIDs { // Lance defers nothing with those
		want[deferred] = g.each
	} else {
		delete(want, completed(policy.Remap))
	}
	for _, name := range []string{
		"append", "delete", "update", "merge_insert", "add_column", "overwrite", "drop_index", "restore", "tag", "branch",
		"read latest", "read held", "read tag", "read branch", "reads with every index",
	} {
		want[name] = (g.each + 1) / 2
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if r.count(name) < want[name] {
			missing = append(missing, fmt.Sprintf("%s: %d of %d", name, r.count(name), want[name]))
		}
	}
	return missing
}

// torment strikes the daemon until the goal is met. Some strikes come at any
// moment, and the rest at a random point of a random action.
func (r *run) torment(d *daemon, g goal, strike func()) {
	deadline := time.Now().Add(patience + time.Duration(g.strikes)*20*time.Second)
	for r.finding() == nil && r.shortOf(g) != nil {
		if time.Now().After(deadline) {
			r.found("the run did too little: %s", strings.Join(r.shortOf(g), ", "))
		}
		// A slow machine must get something done between strikes too.
		steps := d.now().steps + 1 + r.random.IntN(4)
		r.within(10*time.Second, 10*time.Millisecond, func() bool { return d.now().steps > steps })
		r.sleep(r.upTo(time.Second))
		if action := struckActions[r.random.IntN(len(struckActions))]; r.random.IntN(3) > 0 {
			r.aim(d, action)
		}
		strike()
	}
}

// aim waits until the daemon is some way into a step, of this action if one comes soon.
func (r *run) aim(d *daemon, action policy.Action) {
	past, choosy := d.now().steps, time.Now().Add(1500*time.Millisecond)
	if r.within(5*time.Second, time.Millisecond, func() bool {
		now := d.now()
		return now.steps > past && now.inJob() && (now.step == action || time.Now().After(choosy))
	}) {
		var length time.Duration
		d.change(func(a *activity) { length = a.took[a.step] })
		r.sleep(r.upTo(min(length, time.Second)))
	}
}

// finish stops the writers, lets the daemons bring the table to health, and
// checks it once more.
func (r *run) finish(daemons ...*daemon) {
	fmt.Fprintln(r.commands)
	r.awaitCount("stopped", 1)
	var ailment string
	if !r.within(patience, 500*time.Millisecond, func() bool { ailment = r.ailment(daemons[0]); return ailment == "" }) {
		r.found("the table did not end healthy: %s", ailment)
	}
	if r.finding() != nil {
		return
	}
	for _, d := range daemons {
		if d.cmd != nil {
			d.end(syscall.SIGTERM)
		}
	}
	before := r.count("reads with every index")
	fmt.Fprintln(r.commands)
	if r.awaitCount("checked", 1); r.count("reads with every index") == before {
		r.found("the table ended without all its indices")
	}
}

// ailment says what upkeep still owes the table, or "".
func (r *run) ailment(d *daemon) string {
	var plan struct {
		Tables []struct {
			Table          table.Summary
			Error, Refused string
			Steps          []struct {
				Action, Reason string
				Run, Alert     bool
				Next           time.Time
				Witnesses      int `json:"witness_versions"`
			}
		}
	}
	output, err := d.command("plan", "--json").Output()
	if err := errors.Join(err, json.Unmarshal(output, &plan)); err != nil || len(plan.Tables) != 1 {
		return fmt.Sprintf("plan: %v: %s", err, output)
	}
	report := plan.Tables[0]
	witnesses := 0
	for _, step := range report.Steps {
		witnesses += step.Witnesses
		if step.Run || step.Alert || !step.Next.IsZero() {
			return step.Action + ": " + step.Reason
		}
	}
	// Two versions stay by default, and one for each of two tags and two branches, besides their witnesses.
	s := report.Table
	if s.UnindexedRows > 0 || s.ReuseVersions > 0 || s.Segments > 3 || s.Fragments > 16 || s.DeletedRows > s.Rows/10 ||
		s.Versions-witnesses > 6 {
		return fmt.Sprintf("nothing is due, yet it has %+v", s)
	}
	return ""
}

// conclude prints the counts, and fails the test on a finding.
func (r *run) conclude() {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	text := fmt.Sprintf("seed %d, %s", *seed, time.Since(r.began).Round(time.Second))
	for _, name := range slices.Sorted(maps.Keys(r.counts)) {
		if name != "created" && name != "stopped" && name != "checked" {
			text += fmt.Sprintf("\n%6d  %s", r.counts[name], name)
		}
	}
	r.t.Log(text)
	if err := r.finding(); err != nil {
		r.t.Fatalf("%v\nreplay with -seed %d, and add -save DIR for the table and the logs", err, *seed)
	}
}
