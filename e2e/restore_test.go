package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

func TestRestoreUndoesAStepBesideTheDaemon(t *testing.T) {
	c := newConsole(t, "defaults: {cooldown: 0s, snapshots: {daily: 2}}")
	tb := c.create("t.lance", lancetest.Spec{Rows: 100, RowsPerFragment: 10})
	daemon := c.start()
	before := c.awaitTable(tb.Path, "has a snapshot", func(d api.Detail) bool { return len(d.Snapshots) == 1 && d.Fragments == 1 })
	inspected := c.cli("inspect", tb.Path)
	if !regexp.MustCompile(before.Snapshots[0].Tag + ` .* 100 `).MatchString(inspected) {
		t.Errorf("the snapshot is not shown with its rows:\n%s", inspected)
	}
	back := regexp.MustCompile(`lancekeeper restore \S+ --to (\d+)`).FindStringSubmatch(c.cli("history", tb.Path))
	if back == nil {
		t.Fatal("history names no version to go back to")
	}

	stdout, _ := c.run(1, "restore", tb.Path, "--to", back[1], "--config", c.policy)
	expectText(t, stdout, "back to "+back[1], "0 writes by the application")
	if now := c.awaitState(tb.Path, api.OK); now.Version != before.Version {
		t.Fatalf("without an answer it went to version %d", now.Version)
	}
	for to, cause := range map[string]string{"99": "not retained", "yesterday": "no tag", "2001-01-01": "is that old"} {
		_, stderr := c.run(1, "restore", tb.Path, "--to", to, "--yes", "--config", c.policy)
		expectText(t, stderr, cause)
	}

	cmd := c.command("restore", tb.Path, "--to", back[1], "--config", c.policy)
	cmd.Stdin = strings.NewReader("y\n")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	c.awaitTable(tb.Path, "is paused as it was", func(d api.Detail) bool { return d.Paused && d.Fragments == 10 })
	tb.Check(t)
	if n := len(c.runs(policy.Compact)); n != 1 {
		t.Errorf("%d compactions", n)
	}

	totals := c.awaitState(tb.Path, api.Paused).Totals.Ledger
	daemon.stop()
	c.start()
	if after := c.awaitState(tb.Path, api.Paused).Totals.Ledger; after != totals || totals.WrittenBytes == 0 {
		t.Errorf("a restart took the totals from %+v to %+v", totals, after)
	}
	expectText(t, c.expect(200, "GET /metrics", ""), fmt.Sprint("lancekeeper_written_bytes_total ", totals.WrittenBytes))
	expectText(t, c.cli("status"), "upkeep so far: ")
}
