package pass

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

const pruning = "prune: {keep: 1h, keep_versions: 1}"

func (r *rig) verify(accept bool) Verdict {
	r.t.Helper()
	verdict, err := r.runner.Verify(r.t.Context(), r.Path, accept)
	must(r.t, err)
	r.runner.Forget(r.Path)
	return verdict
}

// expectHeld also moves the clock past keep, and expects every version to stay.
func (r *rig) expectHeld(lastGood uint64, problem string) {
	r.t.Helper()
	before := len(glob(filepath.Join(r.Path, "_versions")))
	r.ahead += 30 * day
	expectAlert(r.t, r.try(r.rules()), "held", problem, fmt.Sprint("the last good version is ", lastGood))
	if now := len(glob(filepath.Join(r.Path, "_versions"))); now < before {
		r.t.Fatal("versions of a held table were removed")
	}
}

func TestACompactionThatChangesRowsHoldsTheTable(t *testing.T) {
	for problem, rows := range map[string]string{
		"turned 900 rows into 899": "rows.slice(1)",
		"in column 'ts'":           `rows.set_column(3, "ts", rows["id"])`,
	} {
		t.Run(problem, func(t *testing.T) {
			r := create(t, lancetest.Spec{Rows: 900, RowsPerFragment: 100}, pruning)
			r.inject(`
def commit(real, dataset, results, options):
    import lance
    rows, op = dataset.to_table(), lance.LanceOperation
    group = op.RewriteGroup([f.metadata for f in dataset.get_fragments()], [lance.LanceFragment.create(path, `+rows+`)])
    lance.LanceDataset.commit(path, op.Rewrite([group], []), read_version=dataset.version)
    dataset.checkout_latest()`, 0)
			if runs := r.try(r.rules()).Runs; len(runs) != 1 || runs[0].Outcome != state.Held {
				t.Fatalf("runs: %+v", runs)
			}
			r.runner.Engine = sharedEngine
			r.expectHeld(1, problem)
			if verdict := r.verify(false); !strings.Contains(verdict.Held, "--accept") {
				t.Fatalf("wrong rows that read well released the table: %+v", verdict)
			}

			r.Run(t, "lance.dataset(path, version=1).restore()", nil)
			if verdict := r.verify(true); verdict.Released == "" || verdict.Held != "" {
				t.Fatalf("%+v", verdict)
			}
			r.expectRuns(r.pass(), policy.Compact, policy.Prune)
			r.Check(t)
		})
	}
}

func TestAnIndexThatLosesRowsHoldsTheTableEvenIfTheWorkerDiesFirst(t *testing.T) {
	for _, ending := range []string{"pass", "os.kill(os.getpid(), 9)"} {
		r := create(t, lancetest.Spec{Rows: 900, RowsPerFragment: 100, Indices: lancetest.AllIndices}, deferring+", "+pruning)
		good := r.snapshot().Version
		r.inject(`
def commit(real, dataset, results, options):
    import lance
    real(dataset, results, options)
    lance.dataset(path).update_config({"saves": "the translated bitmaps"})
    lance.dataset(path).drop_index("__lance_frag_reuse")
    `+ending, 0)
		r.try(r.rules())
		r.runner.Engine = sharedEngine
		r.expectHeld(good, "a rewrite failed its check: index")
		problems := strings.Join(r.verify(true).Problems, "\n")
		for _, kind := range lancetest.AllIndices {
			if !strings.Contains(problems, kind+"_idx") {
				t.Errorf("verify does not name the %s index:\n%s", kind, problems)
			}
			r.RebuildIndex(t, kind+"_idx")
		}
		if verdict := r.verify(false); verdict.Released == "" {
			t.Fatalf("%+v", verdict)
		}
		r.expectRuns(r.pass(), policy.Prune)
		r.Check(t)
	}
}

func TestACompactionWhoseWorkerDiedIsStillOurs(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 900, RowsPerFragment: 100, Indices: three}, deferring)
	r.inject(`
def commit(real, *args):
    real(*args)
    os.kill(os.getpid(), 9)`, 0)
	r.try(r.rules())
	history, _, err := r.runner.State.History(t.Context(), r.Path, r.snapshot().Identity)
	got := r.snapshot().Summary()
	if err != nil || got.Fragments != 1 || len(history.Compactions) > 0 || history.Unchecked != nil || history.Hold != nil {
		t.Fatalf("%+v, %+v, %v", got, history, err)
	}
}

func TestADamagedLatestManifestHoldsTheTableUntilItIsRemoved(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 100}, pruning)
	for range 3 {
		r.Append(t, 1)
	}
	torn := []string{r.manifest(3), r.manifest(4)}
	for _, file := range torn {
		must(t, os.Truncate(file, 0))
	}
	r.expectHeld(2, "is damaged")
	if verdict := r.verify(false); len(verdict.Problems) != 1 {
		t.Fatalf("%+v", verdict)
	}
	for _, file := range torn {
		must(t, os.Remove(file))
	}
	r.expectRuns(r.pass(), policy.Prune)
}

func TestWithoutHistoryATableIsVerifiedBeforeItsFirstDeletion(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 300, RowsPerFragment: 100, Indices: []string{"btree"}}, pruning)
	sound := glob(filepath.Join(r.Path, "data"))
	r.now(policy.Compact)
	for _, file := range glob(filepath.Join(r.Path, "data")) {
		if !strings.Contains(strings.Join(sound, " "), file) {
			info, err := os.Stat(file)
			must(t, err)
			must(t, os.WriteFile(file, make([]byte, info.Size()), 0o644))
		}
	}
	r = newRig(t, r.Table, pruning) // the state store is lost
	r.expectHeld(3, "fragment 3")

	// Only deletion stops, as the harm was not found in a rewrite of ours.
	r.Append(t, 1000)
	r.ahead += time.Hour
	r.expectRuns(r.pass(), policy.OptimizeIndices)
}

func TestUpkeepOutlivesADamagedStateStore(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 100, Indices: []string{"btree"}}, eagerly)
	dir := t.TempDir()
	reopen := func() {
		memory, err := state.Open(t.Context(), dir)
		must(t, err)
		t.Cleanup(func() { memory.Close() })
		r.runner.State = memory
	}
	scribble := func(from int) {
		for _, file := range glob(dir) {
			if data, _ := os.ReadFile(file); len(data) > from && !strings.HasSuffix(file, "-shm") {
				must(t, os.WriteFile(file, append(data[:from], strings.Repeat("x", len(data)-from)...), 0o600))
			}
		}
	}
	works := func() {
		t.Helper()
		r.Append(t, 10)
		r.ahead += tuning.StandDown // without a record, our own compactions count as another program's
		if got := r.pass().Table; got.UnindexedRows != 0 {
			t.Fatalf("left %+v", got)
		}
	}
	for _, from := range []int{0, 8192} { // the header, or later pages
		reopen()
		works()
		must(t, r.runner.State.Close())
		scribble(from)
		reopen()
		works()
		must(t, r.runner.State.Close())
		must(t, os.Remove(filepath.Join(dir, "state.db.damaged")))
	}
	reopen()
	scribble(0) // and while it is open
	other, err := os.OpenFile(filepath.Join(dir, "state.db-shm"), os.O_WRONLY, 0)
	must(t, err)
	defer other.Close()
	_, err = other.Write(make([]byte, 136)) // makes SQLite drop its cache
	must(t, err)
	works()
	if !exists(filepath.Join(dir, "state.db.damaged")) {
		t.Fatal("the damage went unnoticed")
	}
}

// In a bucket nothing keeps a second process, with the same state store, off the table.
func TestWhatAnotherProcessRecordsDuringAStepIsKept(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 300, RowsPerFragment: 100}, compactingAll)
	r.runner.Admit = func(ctx context.Context, uri string, _ plan.Decision) bool {
		identity := r.snapshot().Identity
		theirs, revision, err := r.runner.State.History(ctx, uri, identity)
		must(t, err)
		theirs.Hold = &plan.Hold{Problem: "their finding"}
		must(t, r.runner.State.Save(ctx, state.Update{URI: uri, Identity: identity, History: theirs, Read: revision}))
		return true
	}
	report := r.pass()
	r.expectRuns(report, policy.Compact)
	expectAlert(t, report, "their finding")
	runs, err := r.runner.State.Runs(t.Context(), r.Path, 10)
	if err != nil || len(runs) != 1 {
		t.Fatalf("recorded %+v: %v", runs, err)
	}
}
