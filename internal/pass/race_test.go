package pass

import (
	"context"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// duringCompactions makes a write after each compaction is planned, and before it is carried out.
func (r *rig) duringCompactions(write func()) {
	r.runner.Admit = func(_ context.Context, _ string, d plan.Decision) bool {
		if d.Action == policy.Compact {
			write()
		}
		return true
	}
}

// deleter deletes the next row at each call.
func (r *rig) deleter(first int) func() {
	return func() {
		r.Delete(r.t, first, first+1)
		first++
	}
}

func (r *rig) expectNoLostOutput() {
	r.t.Helper()
	use := r.measureDisk()
	if use.Uncommitted+use.DeadIndices > 0 {
		r.t.Fatalf("output is left: %+v", use)
	}
}

func figure(runs []state.Run, name string) (sum int64) {
	for _, run := range runs {
		sum += run.Figures[name]
	}
	return sum
}

func TestACompactionWinsOverDeletesAndLeavesNothingBehind(t *testing.T) {
	for name, place := range places(t) {
		t.Run(name, func(t *testing.T) {
			tb := lancetest.Lance(t).Create(t, place.uri("t.lance"), lancetest.Spec{Rows: 2000, Indices: []string{"btree", "fts"}})
			r := newRig(t, tb, place.defaults+"oldest_client: 15")
			r.Delete(t, 0, 150)
			r.Delete(t, 150, 300)
			// The first two tries to commit lose as well.
			r.inject(`
if "-c" not in sys.argv:
    import lance
    real, ids = lance.LanceDataset.commit, [1998, 1999]
    def late(dataset, *args, **options):
        if ids:
            lance.dataset(path, storage_options=options["storage_options"]).delete(f"id = {ids.pop()}")
        return real(dataset, *args, **options)
    lance.LanceDataset.commit = late`, 0)
			r.duringCompactions(r.deleter(300))
			report := r.pass()
			r.expectRuns(report, policy.Compact)
			if figure(report.Runs, "deletes_carried") < 3 || report.Table.DeletedRows > 4 || report.Table.UnindexedRows > 0 {
				t.Fatalf("%+v", report)
			}
			r.expectNoLostOutput()
			r.Delete(t, 1998, 2000) // tells the model
			r.Check(t)
			r.runner.Admit = nil
			r.expectRuns(r.now(policy.Remap), policy.Remap)
			r.Check(t)
		})
	}
}

func TestOnStableRowIDsAnIndexUpdateFollowsCarriedDeletes(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 500, Indices: []string{"btree", "fts", "ivf_flat"}, StableRowIDs: true}, "oldest_client: 15")
	r.Delete(t, 0, 100)
	r.duringCompactions(r.deleter(100))
	report := r.pass()
	r.expectRuns(report, policy.Compact, policy.OptimizeIndices)
	if report.Table.UnindexedRows > 0 || report.Table.DeletedRows > 2 {
		t.Fatalf("%+v", report.Table)
	}
	r.expectNoLostOutput()
	r.Check(t)
}

func TestWhereDeletesCannotBeCarriedSmallGroupsStillMergeAndStatusSaysWhy(t *testing.T) {
	for _, client := range []struct{ lance, advice string }{
		{"15.0.0", "set oldest_client: 15"},
		{"8.0.1", "upgrade the application to Lance 13"},
	} {
		t.Run(client.lance, func(t *testing.T) {
			tb := lancetest.LanceRelease(t, client.lance).Create(t, tablePath(t), lancetest.Spec{Rows: 4000, Indices: []string{"btree"}})
			r := newRig(t, tb, "cooldown: 0, optimize_indices: {enabled: false}")
			r.Delete(t, 0, 1000)
			r.duringCompactions(r.deleter(1000))
			var runs []state.Run
			var report Report
			for range 3 {
				for range 8 {
					r.Append(t, 5)
				}
				r.Delete(t, 3999-len(runs), 4000-len(runs))
				report = r.try(r.rules())
				runs = append(runs, report.Runs...)
			}
			if lost := figure(runs, "bytes_lost"); lost == 0 || lost > report.Table.Bytes || report.Table.Fragments > 4 {
				t.Fatalf("%d bytes were lost, and left %+v", lost, report.Table)
			}
			expectAlert(t, report, "deleted rows cannot be reclaimed", client.advice)
			r.expectNoLostOutput()

			r.runner.Admit = nil
			r.ahead = time.Minute
			if after := r.pass(); after.Table.DeletedRows > 0 || len(after.Alerts()) > 0 {
				t.Fatalf("once the writer has stopped: %+v", after)
			}
			r.Check(t)
		})
	}
}

func TestOutputStaysIfAVersionThatCouldNameItIsGone(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 100}, "")
	reader := table.Open(store.Open(r.Path))
	planned := r.snapshot()
	r.Append(t, 10)
	r.Delete(t, 0, 1)
	r.Compact(t, false)
	output := r.snapshot().Files()[0]
	r.Delete(t, 1, 2)
	r.Compact(t, false)
	lost, err := reader.NeverCommitted(t.Context(), planned, r.snapshot(), []string{output, "data/other.lance"})
	if err != nil || len(lost) != 1 || lost[0] != "data/other.lance" {
		t.Fatalf("%v: %v", lost, err)
	}
	r.Cleanup(t)
	lost, err = reader.NeverCommitted(t.Context(), planned, r.snapshot(), []string{output})
	if err == nil {
		t.Fatalf("%v would be removed", lost)
	}
}
