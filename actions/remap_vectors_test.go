package actions

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/table"
)

// everyVectorIndex gives each type a column of its own. The fourth fragment has only nulls.
const everyVectorIndex = `
import numpy as np
random = np.random.default_rng(1)

def rows(start, null=False):
    flat = pa.array(random.normal(size=300 * 16).astype("f4"))
    vectors = pa.FixedSizeListArray.from_arrays(flat, 16, mask=pa.array([null] * 300))
    return pa.table({"id": range(start, start + 300)} | dict.fromkeys(kinds, vectors))

d = lance.write_dataset(pa.concat_tables([rows(0), rows(300), rows(600)]), path, max_rows_per_file=300)
for kind in kinds:
    tuning = {"num_sub_vectors": 4} if "pq" in kind else {}
    d.create_index(kind, kind.upper(), kind, num_partitions=2, max_iters=1, **tuning)
d = lance.write_dataset(rows(900, null=True), path, mode="append")
d.optimize.optimize_indices(num_indices_to_merge=0)`

// nearestOfEach asks for every row. A graph is built anew, so it is asked for one row at a time.
const nearestOfEach = `
d = lance.dataset(path)
rows = d.to_table(columns=["id", "ivf_flat"], filter="id < 900").sort_by("id").to_pylist()
result = {}
for kind in kinds:
    def nearest(row, k):
        query = {"column": kind, "q": row["ivf_flat"], "k": k, "nprobes": 2, "ef": 900}
        found = d.to_table(columns=["id", "_distance"], nearest=query, fast_search=True)
        return sorted(zip(found["id"].to_pylist(), found["_distance"].to_pylist()))
    result[kind] = [nearest(row, 1)[0] for row in rows[::20]] if "hnsw" in kind else nearest(rows[0], 900)`

func TestVectorIndicesCatchUpWithNoRowRead(t *testing.T) {
	kinds := []string{"ivf_flat", "ivf_pq", "ivf_sq", "ivf_rq", "ivf_hnsw_flat", "ivf_hnsw_pq", "ivf_hnsw_sq"}
	for _, release := range []string{"13.0.0", engine.Pinned} {
		t.Run(release, func(t *testing.T) {
			application := lancetest.LanceRelease(t, release)
			path := filepath.Join(lancetest.TempDir(t), "t.lance")
			args := map[string]any{"path": path, "kinds": kinds}
			application.Call(t, everyVectorIndex, args, nil)
			tb := (&lancetest.Table{Path: path}).With(lancetest.Lance(t))
			tb.Run(t, `delete(path, "id % 7 = 0")`, nil)
			tb.Compact(t, true, 0, 1)
			tb.Run(t, `delete(path, "id % 11 = 0")`, nil)
			tb.Compact(t, true, 4)
			tb.Run(t, `delete(path, "id = 1000")`, nil)
			var before, after map[string][][2]float64
			lancetest.Lance(t).Call(t, nearestOfEach, args, &before) // no other can search the graphs now
			tb.Compact(t, true, 2, 3)

			planned := target(t, path)
			data := filepath.Join(path, "data")
			move(t, data, data+"-away")
			result, err := Do(t.Context(), planned, plan.Remap{Translate: auxiliaries(planned.Snapshot)})
			move(t, data+"-away", data)
			if err != nil || result.Figures["segments_rebuilt"] != int64(2*len(kinds)) || target(t, path).Snapshot.Reuse != nil {
				t.Fatalf("got %+v, %v", result, err)
			}
			application.Call(t, nearestOfEach, args, &after)
			for _, kind := range kinds {
				wantSameRows(t, kind, before[kind], after[kind])
			}
		})
	}
}

// wantSameRows allows for the chance in a graph's edges, and for RQ, where a few distances change as rows shift in their partition.
func wantSameRows(t *testing.T, kind string, before, after [][2]float64) {
	t.Helper()
	least := 701
	if strings.Contains(kind, "hnsw") {
		least = 30 // of 36
	}
	if kind == "ivf_rq" {
		least = 600
	}
	same := 0
	for _, row := range after {
		if slices.Contains(before, row) {
			same++
		}
	}
	if same < least || len(after) != len(before) {
		t.Errorf("%s found %d rows before and %d after, %d of them the same", kind, len(before), len(after), same)
	}
}

func auxiliaries(snap *table.Snapshot) (ids []uuid.UUID) {
	for _, x := range snap.Indices {
		for _, segment := range x.Segments {
			if segment.Auxiliary {
				ids = append(ids, segment.UUID)
			}
		}
	}
	return ids
}

func move(t *testing.T, from, to string) {
	t.Helper()
	err := os.Rename(from, to)
	if err != nil {
		t.Fatal(err)
	}
}

func TestACompactionAfterThePlanSendsVectorIndicesBackToTheRows(t *testing.T) {
	tb := lancetest.LanceRelease(t, "13.0.0").Create(t, filepath.Join(lancetest.TempDir(t), "t.lance"),
		lancetest.Spec{Rows: 600, RowsPerFragment: 200, Indices: []string{"btree", "fts", "ivf_flat"}})
	tb.Compact(t, true, 0, 1)
	planned := target(t, tb.Path)
	tb.DeleteEvery(t, 3, 0)
	tb.Compact(t, false)
	disturbed := target(t, tb.Path).Snapshot.Version
	_, err := Do(t.Context(), planned, plan.Remap{Translate: auxiliaries(planned.Snapshot)})
	if err != nil {
		t.Fatal(err)
	}
	for _, x := range target(t, tb.Path).Snapshot.Indices {
		if x.Segments[0].Built < disturbed {
			t.Errorf("%s still has entries of version %d", x.Name, x.Segments[0].Built)
		}
	}
	tb.Check(t)
}

func TestAVectorIndexOfTheOldLayoutIsToldApart(t *testing.T) {
	tb := lancetest.Lance(t).Create(t, filepath.Join(lancetest.TempDir(t), "t.lance"), lancetest.Spec{Rows: 300})
	tb.Run(t, `lance.dataset(path).create_index("vector", "IVF_PQ", num_partitions=1, num_sub_vectors=2, index_file_version="Legacy")`, nil)
	snap := target(t, tb.Path).Snapshot
	if len(snap.Indices) != 1 || len(auxiliaries(snap)) > 0 {
		t.Fatalf("got %+v", snap.Indices)
	}
}
