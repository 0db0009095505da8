package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/pass"
	"lancekeeper/internal/table"
)

func TestInspectForetellsWhatPruneAndSweepFree(t *testing.T) {
	h := newHost(t)
	tb := h.create("t.lance", lancetest.Spec{Rows: 600, RowsPerFragment: 100, Indices: []string{"btree"}})
	tb.Tag(t, "first", 1)
	tb.Append(t, 50)
	tb.Append(t, 50)
	tb.Optimize(t, 1)
	tb.Compact(t, false)
	tb.Append(t, 10)
	dead := filepath.Join(tb.Path, "_indices", "0a0a0a0a-0000-4000-8000-000000000000")
	must(t, os.Mkdir(dead, 0o755))
	must(t, os.WriteFile(filepath.Join(dead, "part"), make([]byte, 4321), 0o600))
	lancetest.Age(t, tb.Path, 8*24*time.Hour)
	tb.Append(t, 10)
	tb.Append(t, 10)
	look := func(prune string) (table.DiskUse, pass.Reclaimable) {
		t.Helper()
		// Aged files look as if they had just been copied in.
		h.setPolicy("defaults: {sweep: {allow_short_retention: true}, prune: {allow_short_retention: true, " + prune + "}}")
		var found struct {
			Disk        table.DiskUse
			Reclaimable pass.Reclaimable
		}
		h.runJSON(&found, "inspect", tb.Path, "--config", h.policy)
		return found.Disk, found.Reclaimable
	}

	if _, r := look(""); r.Now != 4321 || r.Later != 0 || r.Inherited == 0 {
		t.Errorf("without keep: %+v", r)
	}
	if disk, r := look("keep: 1d, enabled: false"); r.Now != 4321 || r.Kept != disk.OldVersions || r.Withheld["prune"] == "" {
		t.Errorf("without prune: %+v", r)
	}
	before, r := look("keep: 1d")
	if wait := time.Until(r.From); r.Later == 0 || r.Kept == 0 || r.Inherited != 0 || wait < 23*time.Hour || wait > 24*time.Hour {
		t.Errorf("with keep: %+v", r)
	}
	stdout, _ := h.run(0, "inspect", tb.Path, "--config", h.policy)
	expectText(t, stdout, "reclaimable", "later, from", "stays for tags")

	h.run(0, "once", "--config", h.policy, "--only", "prune,sweep")
	after, left := look("keep: 1d")
	if freed := before.Total - after.Total; freed != r.Now || freed <= 4321 || left.Now != 0 {
		t.Errorf("%d bytes were freed, and %d foretold; then %+v", freed, r.Now, left)
	}
	tb.Check(t)
}
