package plan_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"

	"lancekeeper/actions"
	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// twin makes every change on both the model and a real table.
type twin struct {
	*keeper
	t      *testing.T
	real   *lancetest.Table
	reader *table.Table
	// rows holds the live row ids of each of the model's fragments.
	rows    map[uint32][]int
	nextRow int
}

func (w *twin) read() *table.Snapshot {
	w.t.Helper()
	snap, err := w.reader.Read(w.t.Context())
	if err != nil {
		w.t.Fatal(err)
	}
	return snap
}

// agree returns the real table's snapshot.
func (w *twin) agree(after string) *table.Snapshot {
	w.t.Helper()
	snap := w.read()
	if got, want := layout(&w.Snapshot), layout(snap); got != want {
		w.t.Fatalf("after %s the model has\n%s\nand Lance has\n%s", after, got, want)
	}
	return snap
}

// put notes a fragment with the ids from lo up to, but without, hi.
func (w *twin) put(lo, hi int) {
	for id := lo; id < hi; id++ {
		w.rows[w.nextID] = append(w.rows[w.nextID], id)
	}
	w.append(int64(hi - lo))
	w.nextRow = max(w.nextRow, hi)
}

// drop notes that the ids from lo up to, but without, hi are deleted.
func (w *twin) drop(lo, hi int) {
	for position, f := range slices.Backward(slices.Clone(w.Fragments)) {
		w.rows[f.ID] = slices.DeleteFunc(w.rows[f.ID], func(id int) bool { return lo <= id && id < hi })
		if gone := f.Live() - int64(len(w.rows[f.ID])); gone > 0 {
			w.delete(position, gone)
		}
	}
}

func (w *twin) appendRows(n int) {
	w.real.Append(w.t, n)
	w.put(w.nextRow, w.nextRow+n)
}

func TestModelAgreesWithLance(t *testing.T) {
	for _, mode := range []string{"true", "false"} {
		t.Run("defer_index_remap="+mode, func(t *testing.T) {
			worker := engine.New(engine.Options{
				Python: lancetest.Python(t), MemoryLimit: 4 << 30, Timeout: time.Minute, Idle: time.Minute,
			}, zap.NewNop())
			defer worker.Close()
			w := &twin{t: t, rows: map[uint32][]int{}, keeper: &keeper{model: newModel(100), rules: rulesOf(t,
				"oldest_client: 15, compact: {min_small_fragments: 3, defer_index_remap: "+mode+"}, remap: {max_reuse_versions: 3}, "+
					"optimize_indices: {min_unindexed_rows: 30, max_segments: 3}")}}
			w.real = lancetest.Lance(t).Create(t, t.TempDir()+"/t.lance", lancetest.Spec{Rows: 200, Indices: []string{"btree", "zonemap"}})
			w.reader = table.Open(store.Open(w.real.Path))
			w.put(0, 200)
			w.createIndex(table.BTree, table.ZoneMap)
			for i := range w.Indices {
				w.Indices[i].Name += "_idx"
			}

			random, last, ran := rand.New(rand.NewPCG(3, 4)), "creation", map[policy.Action]int{}
			w.before = func(step plan.Decision) {
				snap := w.agree(last)
				last = step.Reason
				ran[step.Action]++
				w.meanwhile = func() {
					if step.Action != policy.Remap && random.IntN(3) == 0 {
						w.appendRows(7)
						last += ", during an append"
					}
					for i, group := range groupsOf(step) {
						for _, f := range group {
							w.rows[w.nextID+uint32(i)] = append(w.rows[w.nextID+uint32(i)], w.rows[f.ID]...)
						}
					}
					result, err := actions.Do(t.Context(), actions.Target{Table: w.reader, Snapshot: snap, Engine: worker}, step.Work)
					if err != nil || len(result.IndexErrors) > 0 {
						t.Fatalf("%s: %v %v", last, err, result.IndexErrors)
					}
				}
			}
			for range 20 {
				for range 3 {
					lo := random.IntN(w.nextRow - 30)
					switch random.IntN(6) {
					case 0:
						w.real.Delete(t, lo, lo+30)
						w.drop(lo, lo+30)
						last = "a delete"
					case 1:
						w.real.Upsert(t, lo, lo+15)
						w.drop(lo, lo+15)
						w.put(lo, lo+15)
						last = "an upsert"
					default:
						w.appendRows(5 + random.IntN(20))
						last = "an append"
					}
					w.agree(last)
				}
				w.now = w.now.Add(time.Minute)
				w.pass(t)
				w.agree(last)
			}
			w.real.Check(t)
			if ran[policy.Compact] < 10 || ran[policy.OptimizeIndices] < 10 || (ran[policy.Remap] > 0) != (mode == "true") {
				t.Errorf("the sequence ran only %v", ran)
			}
		})
	}
}
