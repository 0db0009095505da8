package pass

import (
	"slices"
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

func TestVectorsReplacedInPlaceDoNotCrowdOutOthersOnceTheirFragmentIsGone(t *testing.T) {
	for _, defaults := range []string{"", ", oldest_client: 13"} {
		t.Run(defaults, func(t *testing.T) {
			r := replacedInPlace(t, "13.0.0", defaults)
			r.pass()
			r.pass()
			r.Delete(t, 1, 2)
			r.Check(t)
		})
	}
}

const fillInPlace = `
from lance.indices import IndexConfig
def values(lo, hi, value):
    number = pa.array([value] * (hi - lo), pa.int64())
    document = pa.array(['{"a": %d}' % (value or 0)] * (hi - lo), pa.json_())
    return pa.table({"id": range(lo, hi), "zones": number, "bloom": number, "document": document})
d = lance.write_dataset(values(0, 300, None).append_column("other", [range(300)]), path, mode="overwrite", max_rows_per_file=100)
d.create_scalar_index("id", "BTREE")
d.create_scalar_index("zones", IndexConfig("zonemap", {"rows_per_zone": 50}))
d.create_scalar_index("bloom", "BLOOMFILTER")
d.create_scalar_index("document", IndexConfig("json", {"target_index_type": "btree", "path": "a"}))
d.merge_insert("id").when_matched_update_all().execute(values(110, 120, 1))`

const countUnfilled = `
filters = "zones is null", "bloom is null", "json_get_int(document, 'a') = 0"
result = [lance.dataset(path).count_rows(where) for where in filters]`

func TestZonesAndJSONIndicesForgetWhatWasReplacedInPlace(t *testing.T) {
	for _, release := range []string{"13.0.0", "15.0.0"} {
		t.Run(release, func(t *testing.T) {
			r := newRig(t, lancetest.LanceRelease(t, release).Create(t, tablePath(t), lancetest.Spec{Rows: 1}), everyRow)
			r.Run(t, fillInPlace, nil)
			unindexed := r.pass().Table.UnindexedRows
			var found []int
			r.Run(t, countUnfilled, &found)
			if unindexed > 0 || !slices.Equal(found, []int{290, 290, 290}) {
				t.Errorf("%d rows are unindexed, and the filters find %v", unindexed, found)
			}
			// An index that has no fragment left has no statistics either, to rebuild it by.
			r.Run(t, `
d = lance.dataset(path)
d.merge_insert("id").when_matched_update_all().execute(d.to_table(["id", "zones", "bloom"]))`, nil)
			unindexed = r.pass().Table.UnindexedRows
			r.Run(t, `result = [lance.dataset(path).stats.index_stats("zones_idx")["indices"][-1]["rows_per_zone"]]`, &found)
			if unindexed > 0 || !slices.Equal(found, []int{50}) {
				t.Errorf("%d rows are unindexed, and a zone has %v", unindexed, found)
			}
		})
	}
}
