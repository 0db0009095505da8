package pass

import (
	"testing"

	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

// All fields of the struct but "number" have a namesake at the top, with other values.
const nestedRows = `
def nested(lo, hi, revision):
    meta = rows(lo, hi, revision)
    return rows(lo, hi).append_column("meta", meta.append_column("number", meta["kind"]).to_struct_array())
`

const createNested = nestedRows + `
d = lance.write_dataset(nested(0, 300, 1), path, mode="overwrite", max_rows_per_file=100)
d.create_scalar_index("id", "BTREE")
d.create_scalar_index("meta.kind", "BITMAP", name="kind")
d.create_scalar_index("meta.number", "BTREE", name="number")
d.create_scalar_index("meta.text", "INVERTED", name="text")
d.create_index("meta.vector", "IVF_FLAT", name="vector", num_partitions=1)`

const checkNested = `
d = lance.dataset(path)
scanned = d.to_table().to_pylist()
def found(**query):
    return sorted(d.to_table(**query)["id"].to_pylist())
def having(matches):
    return sorted(r["id"] for r in scanned if matches(r["meta"]))
assert found(filter="meta.kind = 3") == found(filter="meta.number = 3") == having(lambda meta: meta["kind"] == 3)
assert found(full_text_query={"query": "w7", "columns": ["meta.text"]}) == having(lambda meta: "w7" in meta["text"])
last = scanned[-1]
assert found(nearest={"column": "meta.vector", "q": last["meta"]["vector"], "k": 1}) == [last["id"]]`

func TestIndicesOnNestedColumnsAreKeptUpToDate(t *testing.T) {
	writes := []string{
		`lance.dataset(path).insert(nested(300, 330, 1))`,
		`lance.dataset(path).merge_insert("id").when_matched_update_all().execute(nested(110, 120, 2).select(["id", "meta"]))`,
		// This one leaves the indices no fragment. Before Lance 11 it drops the vector index.
		`d = lance.dataset(path)
d.merge_insert("id").when_matched_update_all().execute(nested(0, 330, 3).select(["id", "meta"]))
d.create_index("meta.vector", "IVF_FLAT", name="vector", num_partitions=1, replace=True)`,
	}
	for _, release := range []string{"4.0.2", "8.0.1", "13.0.0", "15.0.0"} {
		t.Run(release, func(t *testing.T) {
			r := newRig(t, lancetest.LanceRelease(t, release).Create(t, tablePath(t), lancetest.Spec{Rows: 1}), everyRow)
			r.Run(t, createNested, nil)
			for _, write := range writes {
				r.Run(t, nestedRows+write, nil)
				if r.pass().Table.UnindexedRows > 0 {
					t.Error("rows are left unindexed")
				}
				r.Run(t, checkNested, nil)
			}
			for _, name := range []string{"kind", "number", "text", "vector"} {
				column := r.index(name).Columns[0]
				if column != "meta."+name {
					t.Errorf("index %q is now on %q", name, column)
				}
			}
		})
	}
}

func TestANestedColumnOnStableRowIDsIsNotIndexedBeforeLance12(t *testing.T) {
	const declared = everyRow + ", indices: [{column: meta.number, type: btree}]"
	r := newRig(t, lancetest.LanceRelease(t, "10.0.0").Create(t, tablePath(t), lancetest.Spec{Rows: 1, StableRowIDs: true}), declared)
	r.Run(t, nestedRows+`
d = lance.write_dataset(nested(0, 300, 1), path, mode="overwrite", enable_stable_row_ids=True)
d.create_scalar_index("meta.kind", "BITMAP")
d.insert(nested(300, 330, 1))`, nil)
	report := r.expectNoCommit()
	expectReason(t, report, policy.OptimizeIndices, "left as it is")
	expectReason(t, report, policy.CreateIndex, "wrong on stable row ids")
}
