package pass

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

const everyRow = "cooldown: 0, optimize_indices: {min_unindexed_rows: 1}"

// longKeys makes rows beside which a vector index is small, and a BTree of their keys is not.
const longKeys = `
import random
def batch(lo, hi):
    keys = [random.Random(i).randbytes(1000).hex() for i in range(lo, hi)]
    return rows(lo, hi).select(["id", "vector"]).append_column("key", pa.array(keys))
`

func TestALightVectorIndexMergesAheadOfTheOthers(t *testing.T) {
	for _, mode := range []string{"false", "true"} {
		t.Run("defer="+mode, func(t *testing.T) {
			r := create(t, lancetest.Spec{Rows: 1}, everyRow+", compact: {defer_index_remap: "+mode+"}")
			r.Run(t, longKeys+`
ds = lance.write_dataset(batch(0, 2000), path, mode="overwrite")
ds.create_scalar_index("key", "BTREE")
ds.create_index("vector", "IVF_PQ", num_partitions=2, num_sub_vectors=2, max_iters=2)`, nil)
			for round := range 5 {
				r.Run(t, longKeys+fmt.Sprintf(`
ds, old = lance.dataset(path), %d
new = pa.concat_tables([batch(old, old + 50), batch(ds.count_rows(), ds.count_rows() + 350)])
ds.merge_insert("id").when_matched_update_all().when_not_matched_insert_all().execute(new)`, round*300), nil)
				r.pass()
				var whole bool
				r.Run(t, `
ds = lance.dataset(path)
found = ds.to_table(["id"], nearest={"column": "vector", "q": [0.5] * 8, "k": 10_000, "nprobes": 2})
result = sorted(found["id"].to_pylist()) == list(range(ds.count_rows())) and ds.count_rows("key > ''") == len(found)`, &whole)
				if got := len(r.index("vector_idx").Segments); got > 2 || !whole {
					t.Fatalf("round %d left %d vector segments; each row is found once: %t", round, got, whole)
				}
			}
			if got := len(r.index("key_idx").Segments); got != 6 {
				t.Errorf("the BTree has %d segments, want one for each round and the first", got)
			}
		})
	}
}

func TestVectorSegmentsTrainedApartStillTakeNewRows(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 1800, RowsPerFragment: 600}, everyRow)
	lancetest.Lance(t).Call(t, `
dataset = lance.dataset(path)
options = {"name": "ivf_pq_idx", "num_partitions": 2, "num_sub_vectors": 2, "max_iters": 2}
parts = [dataset.create_index_uncommitted("vector", "IVF_PQ", fragment_ids=[f], **options) for f in range(3)]
dataset.commit_existing_index_segments("ivf_pq_idx", "vector", parts)`, map[string]any{"path": r.Path}, nil)
	r.Delete(t, 0, 1)
	add := func(segments int) {
		t.Helper()
		r.Append(t, 400)
		if got := r.pass().Table; got.UnindexedRows != 0 || got.Segments != segments {
			t.Fatalf("left %+v, want %d segments", got, segments)
		}
		r.Check(t)
	}
	add(4) // without the early merge

	r.setPolicy("cooldown: 0, optimize_indices: {min_unindexed_rows: 1, max_segments: 3}")
	add(3) // with as much of the due merge as Lance takes

	r.setPolicy("cooldown: 0, optimize_indices: {max_segments: 2}")
	if runs := r.try(r.rules()).Runs; len(runs) != 1 || !strings.Contains(runs[0].Error, "optimize-indices --retrain") {
		t.Fatalf("a merge that cannot be made ran as %+v", runs)
	}
	if got := r.now(policy.OptimizeIndices, "retrain", "true").Table; got.Segments != 1 {
		t.Fatalf("retraining left %+v", got)
	}
	r.Check(t)
}

func TestACrowdedTableHasItsSegmentsJoinedAndIsCompactedAtOnce(t *testing.T) {
	const wideRows = `
import random
def batch(lo, hi):
    payloads = [random.Random(i).randbytes(12_000) for i in range(lo, hi)]
    return rows(lo, hi).select(["id"]).append_column("payload", pa.array(payloads))
`
	r := create(t, lancetest.Spec{Rows: 1}, everyRow+", stale_handles: false")
	r.Run(t, wideRows+`
ds = lance.write_dataset(batch(0, 100), path, mode="overwrite")
ds.create_scalar_index("id", "BTREE")
for start in range(100, 3300, 800):
    ds = lance.write_dataset(batch(start, min(start + 800, 3200)), path, mode="append", max_rows_per_file=100)
    ds.optimize.optimize_indices(num_indices_to_merge=0)`, nil)
	r.expectRuns(r.pass())

	r.Run(t, wideRows+`lance.write_dataset(batch(3200, 3300), path, mode="append")`, nil)
	report := r.pass()
	r.expectRuns(report, policy.OptimizeIndices, policy.Compact)
	var right bool
	r.Run(t, wideRows+`
found = lance.dataset(path).to_table(filter="id >= 0")
result = found.sort_by("id").to_pylist() == batch(0, 3300).to_pylist()`, &right)
	if report.Table.Fragments != 1 || report.Table.UnindexedRows != 0 || !right {
		t.Fatalf("left %+v; the rows are right: %t", report.Table, right)
	}
}

// Its remap joins a segment's small partitions, after which that segment no longer fits the others.
func TestLance039KeepsAVectorIndexInOneSegment(t *testing.T) {
	spec := lancetest.Spec{Rows: 600, RowsPerFragment: 300, Indices: []string{"ivf_flat"}}
	const upkeep = "cooldown: 0, optimize_indices: {min_unindexed_rows: 1, max_segments: 2}"
	r := newRig(t, lancetest.LanceRelease(t, "0.39.0").Create(t, tablePath(t), spec), upkeep)
	for range 3 {
		r.Append(t, 30)
		r.pass()
		r.Check(t)
	}
	r.Append(t, 30)
	r.Optimize(t, 9)
	r.Check(t)
}

// Lance 4 takes two commits for these, since it must merge a BTree whole.
func TestAnIndexThatFailsAfterAnotherHasCommittedIsNamed(t *testing.T) {
	spec := lancetest.Spec{Rows: 600, Indices: []string{"ivf_flat", "btree"}}
	const upkeep = "cooldown: 0, optimize_indices: {min_unindexed_rows: 1, num_indices_to_merge: 1}"
	r := newRig(t, lancetest.LanceRelease(t, "4.0.2").Create(t, tablePath(t), spec), upkeep)
	r.Append(t, 30)
	pages := filepath.Join(r.Path, "_indices", r.index("btree_idx").Segments[0].UUID.String(), "page_data.lance")
	content, err := os.ReadFile(pages)
	must(t, err)
	clear(content)
	must(t, os.WriteFile(pages, content, 0o600))
	run := r.try(r.rules()).Runs[0]
	if run.Outcome != state.Failed || !strings.HasPrefix(run.Error, `index "btree_idx"`) {
		t.Errorf("%s: %s", run.Outcome, run.Error)
	}
}
