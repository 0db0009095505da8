package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"lancekeeper/events"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/plan/pick"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// quickly leaves max_delay long, so that only a trigger can start the work.
const quickly = "defaults: {cooldown: 1s, optimize_indices: {min_unindexed_rows: 1, max_segments: 3}}\n"

var three = []string{"btree", "fts", "ivf_pq"}

func TestEachTriggerAloneKeepsATableHealthy(t *testing.T) {
	for _, trigger := range []string{"nats", "filesystem", "cron"} {
		t.Run(trigger, func(t *testing.T) { keepsHealthy(newHost(t), trigger) })
	}
}

func keepsHealthy(h *host, trigger string) {
	t, url := h.t, "nats://"+freeAddress(h.t)
	h.setPolicy(quickly + map[string]string{
		"nats":       `triggers: {filesystem: false, rescan: off, nats: {embedded: true, url: "` + url + `"}}`,
		"filesystem": `triggers: {rescan: off}`,
		"cron":       `triggers: {filesystem: false, rescan: "@every 1s"}`,
	}[trigger])
	tb := h.create("docs.lance", lancetest.Spec{Rows: 1000, Indices: three})
	daemon := h.start()
	daemon.await("looked", 1)

	// The writer goes on until the daemon has worked beside it several times.
	for i := 0; i < 30 || len(h.runs(policy.OptimizeIndices)) < 3 && i < 1000; i++ {
		switch lo := i * 37 % 1000; i % 5 {
		case 1:
			tb.Delete(t, lo, lo+25)
		case 3:
			tb.Upsert(t, lo, lo+25)
		default:
			tb.Append(t, 40)
		}
		if trigger == "nats" {
			h.run(0, "notify", tb.Path, "--nats", url)
		}
	}
	h.awaitHealthy(store.Open(tb.Path))
	tb.Check(t)
	daemon.stop()
	if daemon.count("step failed") > 0 {
		t.Error("a step failed")
	}
}

// awaitHealthy waits for what quickly promises of a table of tiny fragments.
//
// The bound of 8 fragments (min_small_fragments) holds for each run of neighbours
// that the same segments cover, as Lance merges within a run only. It does not hold
// for the table: every segment, and every compaction that races with a writer, can
// start a run. The planner gathers runs once the table has over 32 small fragments.
// These writers make too few runs to reach half of that.
func (h *host) awaitHealthy(files store.Store) {
	h.t.Helper()
	var got table.Summary
	var runs []int
	defer func() { h.t.Logf("the table ends as %+v, in runs of %v fragments", got, runs) }()
	eventually(h.t, "the table is healthy", func() bool {
		snap, err := table.Open(files).Read(h.t.Context())
		must(h.t, err)
		got = snap.Summary()
		runs = nil
		for _, run := range pick.Runs(snap) {
			runs = append(runs, len(run.Fragments))
		}
		return got.UnindexedRows == 0 && got.Segments <= 3 && slices.Max(runs) < 8 && got.Fragments <= 16
	})
}

func TestTheBinaryFromACloneNeedsNothingBesideIt(t *testing.T) {
	h := newHost(t)
	// The origin is made from the files as they are, committed or not.
	origin, clone, bin := t.TempDir(), filepath.Join(t.TempDir(), "clone"), t.TempDir()
	git := []string{"GIT_DIR=" + origin, "GIT_WORK_TREE=.", "GIT_CONFIG_GLOBAL=/dev/null"}
	must(t, command(origin, nil, "git", "init", "--bare", "--quiet"))
	must(t, command("..", git, "git", "add", "--all"))
	must(t, command("..", git, "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--quiet", "-m", "test"))
	must(t, command(origin, nil, "git", "clone", "--quiet", "file://"+origin, clone))
	must(t, command(clone, []string{"GOBIN=" + bin}, "go", "install", "./cmd/lancekeeper"))
	must(t, os.RemoveAll(clone))
	h.binary = filepath.Join(bin, "lancekeeper")
	for _, trigger := range []string{"nats", "filesystem", "cron"} {
		t.Run(trigger, func(t *testing.T) {
			installed := newHost(t)
			installed.binary = h.binary
			keepsHealthy(installed, trigger)
		})
	}
}

func TestTablesComeAndGoWhileRunning(t *testing.T) {
	h := newHost(t)
	h.setPolicy("triggers: {rescan: off}\ndefaults: {cooldown: 1h, optimize_indices: {min_unindexed_rows: 1}}")
	h.start()
	for range 2 { // the second table of the same name owes no cooldown
		tb := h.create("team/new.lance", lancetest.Spec{Rows: 100, Indices: []string{"btree"}})
		tb.Append(t, 10)
		h.awaitIndexed(tb.Path)
		tb.Check(t)
		must(t, os.RemoveAll(filepath.Join(h.root, "team")))
	}
}

func TestEventsCannotLeadOutsideThePolicy(t *testing.T) {
	h := newHost(t)
	url := "nats://" + freeAddress(t)
	h.setPolicy(quickly + `triggers: {rescan: "@every 1s", nats: {embedded: true, url: "` + url + `", token: "${TOKEN}"}}`)
	h.env = append(h.env, "TOKEN=hunter2")
	untidy := lancetest.Spec{Rows: 900, RowsPerFragment: 100}
	outside, excluded := h.create("../tables-other/t.lance", untidy), h.create("excluded.lance", untidy)
	must(t, os.Symlink(outside.Path, filepath.Join(h.root, "link.lance")))
	before := []map[string]string{lancetest.Files(t, outside.Path), lancetest.Files(t, excluded.Path)}
	daemon := h.start()

	conn, err := nats.Connect(url, nats.Token("hunter2"))
	must(t, err)
	defer conn.Close()
	outcomes, err := conn.SubscribeSync("lance.maintenance.compact")
	must(t, err)
	uris := []string{
		outside.Path, excluded.Path, h.root + "/link.lance", h.root + "/../tables-other/t.lance",
		"file://" + h.root + "/%2e%2e/tables-other/t.lance", h.root + "/./excluded.lance/", h.root + "/absent.lance", h.root,
	}
	for _, uri := range uris {
		message, _ := json.Marshal(map[string]string{"uri": uri})
		must(t, conn.Publish("lance.commits.team", message))
	}
	must(t, conn.Publish("lance.commits", []byte("not JSON")))
	must(t, conn.Flush())

	inside := h.create("ours.lance", untidy)
	h.run(0, "notify", "tables/ours.lance", "--config", h.policy, "--version", "1")
	message, err := outcomes.NextMsg(patience)
	must(t, err)
	var outcome events.Outcome
	must(t, json.Unmarshal(message.Data, &outcome))
	if outcome.URI != inside.Path || outcome.Outcome != "ok" || outcome.Version != 3 || outcome.Figures["fragments_removed"] != 9 {
		t.Errorf("outcome: %+v", outcome)
	}
	if extra, err := outcomes.NextMsg(2 * time.Second); err == nil {
		t.Errorf("another table was worked on: %s", extra.Data)
	}
	daemon.stop()
	expectText(t, daemon.log(), `"events_outside_policy":8`, `"invalid_messages":1`)
	if !maps.Equal(before[0], lancetest.Files(t, outside.Path)) || !maps.Equal(before[1], lancetest.Files(t, excluded.Path)) {
		t.Error("a table outside the policy changed")
	}
	if strings.Contains(daemon.log(), "hunter2") {
		t.Error("the token was logged")
	}
}
