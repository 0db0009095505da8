package pass

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

const eagerly = "cooldown: 0, optimize_indices: {min_unindexed_rows: 1, max_segments: 3}"

var three = []string{"btree", "fts", "ivf_flat"}

func TestRoundsKeepEveryIndexTypeCurrentAndThenStop(t *testing.T) {
	for _, mode := range []string{"false", "true"} {
		t.Run("defer="+mode, func(t *testing.T) {
			r := create(t, lancetest.Spec{Rows: 600, RowsPerFragment: 200, Indices: lancetest.AllIndices},
				eagerly+", compact: {defer_index_remap: "+mode+"}, remap: {max_reuse_versions: 2}")
			for round := range 6 {
				r.Append(t, 30)
				r.Upsert(t, round*70, round*70+20)
				r.Delete(t, round*70+30, round*70+40)
				r.Append(t, 30)
				if got := r.pass().Table; got.UnindexedRows != 0 || got.Segments > 3 || got.Fragments > 8 {
					t.Fatalf("round %d left %+v", round, got)
				}
				r.Check(t)
			}
			r.pass()
			before := lancetest.Files(t, r.Path)
			for range 100 {
				r.runner.Forget(r.Path)
				r.expectRuns(r.pass())
			}
			if !maps.Equal(before, lancetest.Files(t, r.Path)) {
				t.Fatal("an idle table was written to")
			}
		})
	}
}

func TestFewRowsOnAnEmptyIndexAreIndexedWithinMaxDelay(t *testing.T) {
	r := create(t, lancetest.Spec{Indices: []string{"btree", "fts"}}, "")
	r.Append(t, 200)
	report := r.pass()
	r.expectRuns(report)
	if wait := time.Until(report.Next); wait < 9*time.Minute || wait > 10*time.Minute {
		t.Fatalf("the next look is in %s", wait)
	}
	r.ahead = 10 * time.Minute
	if got := r.pass().Table; got.UnindexedRows != 0 || got.Segments != 1 {
		t.Fatalf("left %+v", got)
	}
	r.Check(t)
}

func TestIndexNamesMergeCountAndRetrain(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 400, Indices: three}, "")
	count := func() map[string]int {
		counts := map[string]int{}
		for _, x := range r.snapshot().Indices {
			counts[x.Name] = len(x.Segments)
		}
		return counts
	}
	expect := func(btree, fts, vector int) {
		t.Helper()
		if got, want := count(), map[string]int{"btree_idx": btree, "fts_idx": fts, "ivf_flat_idx": vector}; !maps.Equal(got, want) {
			t.Fatalf("segments: %v, want %v", got, want)
		}
		r.Check(t)
	}
	r.Append(t, 50)
	r.now(policy.OptimizeIndices, "index_names", "fts_idx,ivf_flat_idx")
	expect(1, 2, 2)
	r.Append(t, 50)
	r.now(policy.OptimizeIndices, "num_indices_to_merge", "0")
	expect(2, 3, 3)
	r.now(policy.OptimizeIndices, "num_indices_to_merge", "2")
	expect(1, 2, 2)
	before := r.snapshot().Version
	r.now(policy.OptimizeIndices, "retrain", "true")
	expect(1, 2, 1)
	for _, x := range r.snapshot().Indices {
		if x.Type == table.Vector && x.Segments[0].Built != before {
			t.Errorf("the vector index dates from version %d, not %d: it was merged, not retrained", x.Segments[0].Built, before)
		}
	}
	expectAlert(t, r.now(policy.OptimizeIndices, "index_names", "typo"), `no index "typo"`)
}

func TestADamagedIndexDoesNotStopASoundOne(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 300, Indices: []string{"btree", "fts"}}, eagerly)
	for _, x := range r.snapshot().Indices {
		if x.Type == table.FullText {
			files, _ := filepath.Glob(filepath.Join(r.Path, table.IndexDir(x.Segments[0].UUID), "*"))
			for _, file := range files {
				must(t, os.WriteFile(file, []byte("damaged"), 0o644))
			}
		}
	}
	unindexed := func() map[string]int64 {
		snap, rows := r.snapshot(), map[string]int64{}
		for _, x := range snap.Indices {
			rows[x.Name], _ = snap.Unindexed(x)
		}
		return rows
	}
	r.Append(t, 20)
	runs := r.try(r.rules()).Runs
	if len(runs) != 1 || runs[0].Outcome != state.Failed || !strings.Contains(runs[0].Error, `"fts_idx"`) {
		t.Fatalf("runs: %+v", runs)
	}
	r.Append(t, 20)
	r.pass() // the damaged index backs off, and the sound one does not
	if got := unindexed(); got["btree_idx"] != 0 || got["fts_idx"] != 40 {
		t.Fatalf("unindexed rows: %v", got)
	}
	r.RebuildIndex(t, "fts_idx")
	r.Check(t)
}

func TestAFailingCompactionBacksOffAndLetsPruneRun(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 900, RowsPerFragment: 100}, "cooldown: 0, prune: {keep: 1h, keep_versions: 1}")
	r.Append(t, 10)
	r.inject(`
def commit(*_):
    raise OSError("No space left on device")`, 0)
	r.ahead = 2 * time.Hour
	report := r.try(r.rules())
	r.expectRuns(report, policy.Compact, policy.Prune)
	if report.Runs[0].Outcome != state.Failed || report.Runs[1].Outcome != state.Succeeded {
		t.Fatalf("runs: %+v", report.Runs)
	}
	for _, wait := range []time.Duration{30 * time.Second, time.Minute, 2 * time.Minute} {
		r.ahead += wait - 10*time.Second
		r.expectRuns(r.try(r.rules()))
		r.ahead += 10 * time.Second
		r.expectRuns(r.try(r.rules()), policy.Compact)
	}
}

func TestAScheduleRunsBelowTheThresholdsOncePerTick(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 300, Indices: []string{"btree"}}, `optimize_indices: {schedule: "@every 1h", max_delay: 7d}`)
	r.Append(t, 5)
	r.expectRuns(r.pass())
	r.ahead = 61 * time.Minute
	r.expectRuns(r.pass(), policy.OptimizeIndices)
	r.ahead = 122 * time.Minute
	r.expectRuns(r.pass()) // this tick has nothing to do, and is spent
	r.Append(t, 5)
	r.expectRuns(r.pass())
}

func TestObserveOnlyAndPlanChangeNothing(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 900, RowsPerFragment: 100, Indices: three}, eagerly+", prune: {keep: 1h}")
	r.Append(t, 50)
	r.ahead = day
	before := lancetest.Files(t, r.Path)
	planned, err := r.runner.Plan(t.Context(), r.Path, r.rules())
	if _, due := planned.Due(); err != nil || !due {
		t.Fatalf("plan: %+v, %v", planned, err)
	}
	if history, _, _ := r.runner.State.History(t.Context(), r.Path, r.snapshot().Identity); !history.FirstSeen.IsZero() {
		t.Error("a plan wrote to the state store")
	}
	r.setPolicy(eagerly + ", prune: {keep: 1h}, observe_only: true")
	r.expectRuns(r.pass())
	if !maps.Equal(before, lancetest.Files(t, r.Path)) {
		t.Fatal("the table changed")
	}
}

func TestALockedTableIsLeftAlone(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 900, RowsPerFragment: 100}, "")
	lease, err := store.Open(r.Path).Lease(t.Context(), table.VersionsDir)
	must(t, err)
	if _, err := r.runner.Run(t.Context(), r.Path, r.rules()); !errors.Is(err, store.ErrLocked) {
		t.Fatalf("got %v", err)
	}
	lease.Release()
	r.expectRuns(r.pass(), policy.Compact)
}

func TestARecreatedTableStartsAfresh(t *testing.T) {
	spec := lancetest.Spec{Rows: 900, RowsPerFragment: 100}
	r := create(t, spec, "cooldown: 1h")
	r.expectRuns(r.pass(), policy.Compact)
	must(t, os.RemoveAll(r.Path))
	if _, err := r.runner.Run(t.Context(), r.Path, r.rules()); !errors.Is(err, table.ErrNoTable) {
		t.Fatalf("got %v", err)
	}
	r.Table = lancetest.Lance(t).Create(t, r.Path, spec)
	for range 3 {
		r.Append(t, 1)
	}
	r.expectRuns(r.pass(), policy.Compact)
	r.Check(t)
}

func TestStandsDownForAnotherCompactorButNotForItself(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 100, Indices: []string{"btree"}}, eagerly)
	grow := func() {
		r.Append(t, 10)
		r.Append(t, 10)
	}
	for range 3 {
		grow()
		if runs := r.pass().Runs; len(runs) < 2 || runs[0].Action != policy.Compact {
			t.Fatalf("runs: %+v", runs)
		}
	}
	for range 2 {
		grow()
		r.Compact(t, false)
	}
	grow()
	report := r.pass()
	r.expectRuns(report)
	if !slices.ContainsFunc(report.Steps, func(s policy.Step) bool { return strings.Contains(s.Reason, "standing down") }) {
		t.Fatalf("plan: %+v", report.Plan)
	}
	r.ahead = 11 * time.Minute
	if got := r.pass().Table; got.UnindexedRows != 0 {
		t.Fatalf("left %+v", got)
	}
}

func (r *rig) awaitQuiet() {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); r.pass().Looking != 0; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatal("the table is read at every look")
		}
	}
}

func TestAQuietTableIsNotReadAgainUntilItChanges(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 100, Indices: []string{"btree"}}, eagerly)
	r.awaitQuiet()
	r.Append(t, 10)
	r.expectRuns(r.pass(), policy.OptimizeIndices)
}

func TestWorkThatWaitsOnAQuietTableStartsInItsTime(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 100, Indices: []string{"btree"}},
		"cooldown: 1h, optimize_indices: {min_unindexed_rows: 1}, compact: {enabled: false}")
	r.Append(t, 10)
	r.expectRuns(r.pass(), policy.OptimizeIndices)
	r.Append(t, 10)
	r.awaitQuiet()
	again, err := r.runner.Run(t.Context(), r.Path, r.rules())
	must(t, err)
	if !again.Unchanged || again.Next.IsZero() || len(again.Steps) == 0 || again.Steps[0].Action != policy.OptimizeIndices {
		t.Fatalf("the repeated report is %+v", again)
	}
	r.ahead = 2 * time.Hour
	r.expectRuns(r.pass(), policy.OptimizeIndices)
}
