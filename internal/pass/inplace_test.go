package pass

import (
	"testing"

	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

// replacedInPlace has indices that still hold the former values of its second fragment, and a compaction that is due.
func replacedInPlace(t *testing.T, release, defaults string) *rig {
	spec := lancetest.Spec{Rows: 900, RowsPerFragment: 300, Indices: []string{"btree", "bitmap", "fts", "ivf_flat"}}
	r := newRig(t, lancetest.LanceRelease(t, release).Create(t, tablePath(t), spec), everyRow+defaults)
	r.Run(t, `lance.dataset(path).add_columns({"extra": "id + 1"})`, nil)
	r.UpdateInPlace(t, 310, 350)
	r.DeleteEvery(t, 5, 0)
	return r
}

func TestACompactionDoesNotReviveValuesThatWereReplacedInPlace(t *testing.T) {
	for _, c := range []struct{ release, defaults string }{
		{"4.0.2", ""}, {"10.0.0", ""}, {"13.0.0", ""}, {"13.0.0", ", oldest_client: 13"},
		{"15.0.0", ""}, {"15.0.0", ", oldest_client: 15, compact: {defer_index_remap: true}"},
	} {
		t.Run(c.release+c.defaults, func(t *testing.T) {
			r := replacedInPlace(t, c.release, c.defaults)
			r.pass()
			r.Check(t)
			got := r.pass().Table
			r.Check(t)
			if got.UnindexedRows+got.DeletedRows > 0 {
				t.Errorf("left %+v", got)
			}
		})
	}
}

func TestValuesReplacedInPlaceAreForgottenAfterAnothersCompaction(t *testing.T) {
	r := replacedInPlace(t, "15.0.0", "")
	r.Run(t, "lance.dataset(path).optimize.compact_files()", nil)
	r.expectRuns(r.now(policy.OptimizeIndices), policy.OptimizeIndices)
	r.Check(t)

	r.Append(t, 5)
	r.now(policy.OptimizeIndices)
	if len(r.index("fts_idx").Segments) == 1 {
		t.Error("the next update merged whole again")
	}
}
