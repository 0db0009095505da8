package actions

import (
	"path/filepath"
	"testing"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/plan"
	"lancekeeper/policy"
)

// Lance drops a segment that covers nothing any more, so the index is as it was before its update.
func TestAnUpdateThatAWriterUndoesIsNoSignOfDamage(t *testing.T) {
	for name, write := range map[string]func(*lancetest.Table, testing.TB, int, int){
		"deleted":           (*lancetest.Table).Delete,
		"replaced in place": (*lancetest.Table).UpdateInPlace,
	} {
		t.Run(name, func(t *testing.T) {
			tb := lancetest.Lance(t).Create(t, filepath.Join(lancetest.TempDir(t), "t.lance"),
				lancetest.Spec{Rows: 200, Indices: []string{"btree", "fts"}})
			tb.Append(t, 10)
			tb.Run(t, `lance.dataset(path).add_columns({"extra": "id"})`, nil)
			planned := target(t, tb.Path)
			work := plan.OptimizeIndices{Indices: []plan.IndexUpdate{{IndexWork: policy.IndexWork{Name: "fts_idx"}, AddsRows: true}}}
			blamed := func() error {
				result, err := countUpdates(t.Context(), planned, work, Result{IndexErrors: map[string]error{}})
				if err != nil {
					t.Fatal(err)
				}
				return result.IndexErrors["fts_idx"]
			}
			tb.Delete(t, 200, 201)
			if blamed() == nil {
				t.Fatal("an index that was passed over went unnoticed")
			}
			tb.Optimize(t, 0)
			write(tb, t, 201, 210)
			if !untouched(findIndex(planned.Snapshot, "fts_idx"), findIndex(target(t, tb.Path).Snapshot, "fts_idx")) {
				t.Fatal("Lance kept the segment")
			}
			if err := blamed(); err != nil {
				t.Fatal(err)
			}
		})
	}
}
