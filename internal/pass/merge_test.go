package pass

import (
	"strings"
	"testing"

	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

const everyRow = "cooldown: 0, optimize_indices: {min_unindexed_rows: 1}"

func TestALightVectorIndexMergesAheadOfTheOthers(t *testing.T) {
	for _, mode := range []string{"false", "true"} {
		t.Run("defer="+mode, func(t *testing.T) {
			r := create(t, lancetest.Spec{Rows: 2000, Indices: []string{"ivf_pq", "bitmap"}},
				everyRow+", compact: {defer_index_remap: "+mode+"}")
			for round := range 5 {
				r.Upsert(t, round*300, round*300+50)
				r.Append(t, 350)
				r.pass()
				r.Check(t)
				if got := len(r.index("ivf_pq_idx").Segments); got > 2 {
					t.Fatalf("round %d left %d vector segments", round, got)
				}
			}
			if got := len(r.index("bitmap_idx").Segments); got != 6 {
				t.Errorf("the bitmap index has %d segments, want one for each round and the first", got)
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
