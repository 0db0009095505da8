package pass

import (
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
	"lancekeeper/policy"
)

const mib = 1 << 20

// volumeOf puts the table alone on a volume with so much room above min_free.
func (r *rig) volumeOf(room int64) (capacity int64) {
	capacity = r.diskUse() + room
	r.runner.free = func(store.Store) (int64, int64) { return r.runner.Config.MinFree + capacity - r.diskUse(), 1e6 }
	return capacity
}

func TestCompactionIsSlicedToFitTheVolume(t *testing.T) {
	r := wide(t, "cooldown: 0, prune: {keep: 1d, keep_versions: 1}", 48, 10, 100_000)
	capacity := r.volumeOf(24 * mib)
	r.runner.OnRun = func(run state.Run) {
		if r.diskUse() > capacity {
			t.Errorf("%s took the volume below min_free", run.Action)
		}
	}
	var report Report
	for range 10 {
		report = r.pass()
	}
	if report.Table.Fragments >= 48 {
		t.Fatal("nothing was compacted")
	}
	r.ahead = 2 * time.Hour
	r.runner.Forget(r.Path)
	expectAlert(t, r.pass(), "put off", "min_free", "{keep: 1h}")

	r.ahead = 25 * time.Hour
	if report = r.pass(); len(report.Runs) < 2 || report.Runs[0].Action != policy.Prune || report.Runs[0].Figures["files_synced"] == 0 {
		t.Fatalf("the prune did not make room first: %+v", report.Runs)
	}
}

func TestAFullVolumeStopsRewritesButNotDeletions(t *testing.T) {
	for want, fill := range map[string]func(*rig){
		"min_free": func(r *rig) { r.runner.Config.MinFree = 1 << 60 },
		"inodes":   func(r *rig) { r.runner.free = func(store.Store) (int64, int64) { return 1 << 40, 10 } },
	} {
		r := create(t, lancetest.Spec{Rows: 900, RowsPerFragment: 100, Indices: []string{"btree"}}, pruningAged+", "+sweepingAged)
		r.Append(t, 2000)
		r.plant(day)
		fill(r)
		r.ahead = day
		report := r.pass()
		r.expectRuns(report, policy.Prune, policy.Sweep)
		expectAlert(t, report, "optimize_indices: put off", want)
	}
}

func TestAJobKilledForMemoryIsRetriedSmaller(t *testing.T) {
	r := wide(t, "cooldown: 0", 32, 10, 100_000)
	r.inject(`
def commit(real, dataset, results, options):
    if sum(len(result.original_fragments) for result in results) > 10:
        ballast = b"x" * (2 << 30)
        __import__("time").sleep(60)
    real(dataset, results, options)`, 500*mib)
	var outcomes []string
	for range 8 {
		for _, run := range r.try(r.rules()).Runs {
			outcomes = append(outcomes, string(run.Outcome))
		}
		r.ahead += time.Minute
	}
	got := r.snapshot().Summary()
	if !strings.HasPrefix(strings.Join(outcomes, " "), "failed failed ok ok") || got.Fragments > 12 || got.Rows != 320 {
		t.Fatalf("outcomes %v left %+v", outcomes, got)
	}
}
