package engine_test

// Like facts_test.go, for columns that are nested, oddly named or replaced in place.

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lance"
	"lancekeeper/internal/lancetest"
)

func TestEveryReleaseForgetsValuesThatWereReplacedInPlace(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		updated := func() subject {
			s := r.create(threeFragments(kindsThat(r.Writes)...))
			s.Run(t, `lance.dataset(path).add_columns({"extra": "id + 1"})`, nil)
			s.UpdateInPlace(t, 180, 220)
			equal(t, "fragments", s.fragments(), []uint32{0, 1, 2})
			return s
		}
		s := updated()
		snap := s.read()
		labels := snap.Indices[slices.Index(s.names(), "label_list_idx")]
		// Some releases go on using it for the rewritten fragment, so it is wrong before we come.
		if labels.SegmentOf(1) >= 0 {
			_, err := pinned.RebuildIndex(t.Context(), s.latest(), labels.Name)
			must(t, err)
		}
		for _, x := range s.read().Indices {
			update := engine.Optimize{Names: []string{x.Name}, InPlace: len(x.Replaced) > 0}
			_, err := s.engine.OptimizeIndices(t.Context(), s.latest(), update)
			must(t, err)
		}
		s.Check(t)
		// A vector segment hides former values only while their fragment exists, once it has a deleted row.
		s.compact(false, []uint32{1, 2})
		s.optimize(0)
		s.Delete(t, 1, 2)
		s.Check(t)

		s = updated()
		s.Optimize(t, 0)
		s.wantWrong("Lance's own delta segment")
	})
}

const fillNulls = `
def values(lo, hi, value):
    return pa.table({"id": range(lo, hi), "value": pa.array([value] * (hi - lo), pa.int64())})
d = lance.write_dataset(values(0, 300, None).append_column("other", [range(300)]), path, mode="overwrite", max_rows_per_file=100)
d.create_scalar_index("id", "BTREE")
d.create_scalar_index("value", "%s", name="zones")
d.merge_insert("id").when_matched_update_all().execute(values(110, 120, 1))`

func TestEveryReleaseForgetsNullsThatWereReplacedInPlace(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for _, kind := range []string{lance.ZoneMap, lance.BloomFilter} {
			if !r.Writes(kind) {
				continue
			}
			nullsAfter := func(update engine.Optimize) (nulls int) {
				s := r.create(lancetest.Spec{Rows: 1})
				s.Run(t, fmt.Sprintf(fillNulls, kind), nil)
				_, err := pinned.OptimizeIndices(t.Context(), s.latest(), update)
				must(t, err)
				s.Run(t, `result = lance.dataset(path).count_rows("value is null")`, &nulls)
				return nulls
			}
			equal(t, kind, nullsAfter(engine.Optimize{Names: []string{"zones"}, InPlace: true}), 290)
			if r.LeastUpdate(kind, true) > r.next().LeastUpdate(kind, true) {
				equal(t, kind+" after a mere merge", nullsAfter(engine.Optimize{Names: []string{"zones"}, Merge: 1}), 300)
			}
		}
	})
}

// Only the fields of the struct can be indexed on Lance 0.39, which takes no name with a space.
const indexOddColumns = `
from model import COLUMNS
def odd(lo, hi):
    plain = rows(lo, hi)
    spaced = {"My " + name: plain[name] for name in plain.column_names}
    return pa.table(spaced | {"meta": plain.to_struct_array()})
if lance.dataset(path).version == 1:
    d = lance.write_dataset(odd(0, 300), path, mode="overwrite")
    for prefix in ["meta."] if lance.__version__.startswith("0.") else ["meta.", "My "]:
        for kind in "btree", "bitmap", "ngram", "label_list", "fts":
            d.create_scalar_index(prefix + COLUMNS[kind], kind.replace("fts", "inverted").upper(), name=prefix + kind)
        d.create_index(prefix + "vector", "IVF_FLAT", name=prefix + "vector", num_partitions=1)
lance.dataset(path).insert(odd(300, 330))`

func TestEveryReleaseKeepsIndicesOnNestedAndSpacedColumns(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := r.create(lancetest.Spec{Rows: 1})
		s.Run(t, indexOddColumns, nil)
		for _, x := range s.read().Indices {
			_, err := pinned.OptimizeIndices(t.Context(), s.latest(), engine.Optimize{Names: []string{x.Name}})
			fails := strings.HasPrefix(x.Name, "meta.") && r.KeepsSegments(x.Type) && !r.AddsNestedSegments(x.Type)
			if fails {
				wantText(t, err, "No column with name")
				_, err = pinned.OptimizeIndices(t.Context(), s.latest(), engine.Optimize{Names: []string{x.Name}, Merge: 1})
			}
			must(t, err)
		}
		wantSound(t, s.latest(), s.checks())
		s.Run(t, indexOddColumns, nil)
		for _, x := range s.read().Indices {
			_, err := pinned.RebuildIndex(t.Context(), s.latest(), x.Name)
			must(t, err)
			equal(t, "column", s.read().Indices[slices.Index(s.names(), x.Name)].Columns, x.Columns)
		}
		s.wantRuns(s.fragments())
		wantSound(t, s.latest(), s.checks())
	})
}

func TestEveryReleaseFindsNothingWrongWithAFragmentOfNulls(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := r.create(threeFragments(kindsThat(r.Writes)...))
		s.Run(t, `lance.dataset(path).insert(pa.table({"revision": [1, 2]}))`, nil)
		s.optimize(0)
		// As after a rewrite, no other fragment is asked about first.
		checks := engine.Checks{Lookups: s.checks().Lookups}
		for i := range checks.Lookups {
			checks.Lookups[i].Fragments = []uint32{3}
		}
		wantSound(t, s.latest(), checks)
	})
}

func TestEveryReleaseIndexesANestedColumnOnStableRowIDsOnlyIfItSeesUpserts(t *testing.T) {
	const upsert = `
def values(count, value):
    return pa.table({"id": range(count), "meta": [{"field": value}] * count})
d = lance.write_dataset(values(30, 1), path, enable_stable_row_ids=True)
d.create_scalar_index("meta.field", "BTREE")
d.create_scalar_index("id", "BTREE")
d.merge_insert("id").when_matched_update_all().when_not_matched_insert_all().execute(values(5, 2))
result = lance.dataset(path).count_rows("meta.field = 2")`
	eachRelease(t, func(t *testing.T, r release) {
		if !r.BuildsOnStableIDs(lance.BTree) {
			return
		}
		var found int
		r.helper().Call(t, upsert, map[string]any{"path": lancetest.TempDir(t) + "/t.lance"}, &found)
		equal(t, "the new values are found", found == 5, r.Has(lance.NestedOnStableIDs))
	})
}

func TestEveryReleaseFindsNothingWrongWithAnIndexOfFlags(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := r.create(lancetest.Spec{Rows: 1})
		s.Run(t, `
flags = [True, False, None] * 100
d = lance.write_dataset(pa.table({"a": flags, "b": flags}), path, mode="overwrite", max_rows_per_file=100)
d.create_scalar_index("a", "BITMAP")
d.create_scalar_index("b", "BTREE")`, nil)
		wantSound(t, s.latest(), s.checks())
	})
}

func TestEveryReleaseHidesUUIDsUnderAZonemapOnlyIfWeSaySo(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		if !r.Writes(lance.ZoneMap) {
			return
		}
		s := r.create(lancetest.Spec{Rows: 1})
		s.Run(t, lancetest.IndexedUUIDs, nil)
		var indexed, unindexed int
		s.Run(t, fmt.Sprintf(lancetest.CountUUID, 50), &indexed)
		s.Run(t, fmt.Sprintf(lancetest.CountUUID, 150), &unindexed)
		equal(t, "the unindexed rows found", unindexed, 1)
		equal(t, "the indexed row is hidden", indexed == 0, r.HidesRows(lance.ZoneMap, s.read().Columns[0].Type))
	})
}
