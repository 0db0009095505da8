package pass

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
)

// audit adds up the files that come and go, as an onlooker sees them.
type audit struct {
	r                *rig
	sizes            map[string]int64
	created, removed int64
}

func (a *audit) list() map[string]int64 {
	sizes := map[string]int64{}
	must(a.r.t, filepath.Walk(a.r.Path, func(name string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			sizes[name] = info.Size()
		}
		return err
	}))
	return sizes
}

func (a *audit) count() {
	now := a.list()
	for name, size := range now {
		if _, known := a.sizes[name]; !known {
			a.created += size
		}
	}
	for name, size := range a.sizes {
		if _, present := now[name]; !present {
			a.removed += size
		}
	}
	a.sizes = now
}

func (a *audit) expectLedger(uri string) {
	ledger, err := a.r.runner.State.Ledger(a.r.t.Context(), uri)
	must(a.r.t, err)
	near := func(got, want int64) bool { return math.Abs(float64(got-want)) <= 0.02*float64(want) }
	if !near(ledger.WrittenBytes, a.created) || !near(ledger.FreedBytes, a.removed) || ledger.CPUSeconds <= 0 || a.removed == 0 {
		a.r.t.Errorf("the ledger has %+v; %d bytes were created and %d removed", ledger, a.created, a.removed)
	}
}

func TestTheLedgerAgreesWithTheFiles(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 3000, Indices: []string{"btree", "fts", "ivf_flat"}},
		"oldest_client: 15, indices: [{column: kind, type: bitmap}], optimize_indices: {min_unindexed_rows: 1}, "+
			"compact: {defer_index_remap: true}, remap: {max_reuse_versions: 1}, "+
			"prune: {keep: 0, keep_versions: 1, allow_short_retention: true}")
	a := &audit{r: r}
	seen := map[string]bool{}
	for round := range 3 {
		for range 9 {
			r.Append(t, 50)
		}
		r.DeleteEvery(t, 5, round)
		a.sizes = a.list()
		r.runner.OnRun = func(run state.Run) {
			seen[string(run.Action)] = true
			a.count()
		}
		r.ahead += time.Hour
		r.pass()
	}
	for _, action := range []string{"compact", "create_index", "optimize_indices", "remap", "prune"} {
		if !seen[action] {
			t.Errorf("no %s ran", action)
		}
	}
	a.expectLedger(r.Path)
	a.expectLedger("")
	r.Check(t)
}

func TestACancelledPruneCountsWhatItFreed(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 10},
		"compact: {enabled: false}, prune: {keep: 0, keep_versions: 1, allow_short_retention: true, delete_rate_limit: 10}")
	for range 40 {
		r.Append(t, 1)
	}
	a := &audit{r: r}
	a.sizes = a.list()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	versions := filepath.Join(r.Path, "_versions")
	go func() {
		defer cancel()
		for ctx.Err() == nil {
			left, _ := os.ReadDir(versions)
			if len(left) < 35 {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}()
	report, _ := r.runner.Run(ctx, r.Path, r.rules())
	if len(report.Runs) != 1 || report.Runs[0].Outcome != state.Cancelled {
		t.Fatalf("ran %+v", report.Runs)
	}
	a.count()
	a.expectLedger(r.Path)
	r.Check(t)
}
