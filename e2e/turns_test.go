package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

// stallingPython is an interpreter whose compactions wait for as long as a file exists.
func (h *host) stallingPython(while string) string {
	source := fmt.Sprintf(`
import os, sys, time
if "-c" not in sys.argv:
    import lance.optimize
    real = lance.optimize.Compaction
    def plan(*args):
        while os.path.exists(%q):
            time.sleep(0.05)
        return real.plan(*args)
    lance.optimize.Compaction = type("Compaction", (), {"plan": plan, "commit": real.commit})
`, while)
	launcher := fmt.Sprintf("#!/bin/sh\nPYTHONPATH=%q exec %q \"$@\"\n", h.dir, lancetest.Python(h.t))
	must(h.t, os.WriteFile(filepath.Join(h.dir, "sitecustomize.py"), []byte(source), 0o600))
	must(h.t, os.WriteFile(filepath.Join(h.dir, "python"), []byte(launcher), 0o700))
	must(h.t, os.WriteFile(while, nil, 0o600))
	return filepath.Join(h.dir, "python")
}

func TestLooksAndSmallJobsGoOnDuringALongJob(t *testing.T) {
	c := newConsole(t, "")
	stall := filepath.Join(c.dir, "stall")
	c.configure("engine: {python: " + c.stallingPython(stall) + "}\ndefaults: {cooldown: 0}")
	scattered := lancetest.Spec{Rows: 100, RowsPerFragment: 10}
	long := c.create("long.lance", scattered)
	quiet := c.create("quiet.lance", lancetest.Spec{Rows: 100, Indices: []string{"btree"}})
	c.start()
	eventually(t, "the long job runs", func() bool {
		detail, _ := api.Client{URL: "http://" + c.address}.Detail(t.Context(), long.Path)
		return detail.Running != nil
	})
	quiet.Append(t, 1000)
	c.awaitTable(quiet.Path, "is indexed", func(d api.Detail) bool { return d.Rows == 1100 && d.UnindexedRows == 0 })

	// With both places taken, a commit is still seen, and a request waits its turn.
	second := c.create("second.lance", scattered)
	eventually(t, "the spare place is taken", func() bool {
		detail, _ := api.Client{URL: "http://" + c.address}.Detail(t.Context(), second.Path)
		return detail.Running != nil
	})
	quiet.Append(t, 1000)
	waiting := c.awaitTable(quiet.Path, "shows its new rows", func(d api.Detail) bool { return d.UnindexedRows == 1000 })
	if waiting.State != api.Waiting || waiting.Next == nil {
		t.Fatalf("%+v", waiting)
	}
	expectText(t, waiting.Next.Reason, "waiting for a worker")
	c.expect(202, "POST /api/v1/run", order(quiet.Path, policy.Remap))
	must(t, os.Remove(stall))
	c.awaitTable(quiet.Path, "is indexed again", func(d api.Detail) bool { return d.UnindexedRows == 0 && d.Declined != nil })
	for _, tb := range []*lancetest.Table{long, second} {
		c.awaitTable(tb.Path, "is compacted", func(d api.Detail) bool { return d.Fragments == 1 })
		tb.Check(t)
	}
}

func TestTheWriteRateSpreadsJobsOverTime(t *testing.T) {
	const rate = 16 << 10
	for _, how := range []string{"run", "once"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			h.setPolicy("budget: {write_rate: 16KiB}")
			for i := range 3 {
				h.create(fmt.Sprint(i, ".lance"), lancetest.Spec{Rows: 400, RowsPerFragment: 40})
			}
			if how == "once" {
				h.run(0, "once", "--config", h.policy)
			} else {
				h.start()
			}
			eventually(t, "all are compacted", func() bool { return len(h.runs(policy.Compact)) == 3 })
			runs := h.runs(policy.Compact)
			written := runs[0].Figures["bytes_written"] + runs[1].Figures["bytes_written"]
			least := time.Duration(written) * time.Second / rate
			if waited := runs[2].Start.Sub(runs[0].Start); written < 2*rate || waited < least {
				t.Fatalf("the third job began %s after the first, though %d bytes were written", waited, written)
			}
		})
	}
}
