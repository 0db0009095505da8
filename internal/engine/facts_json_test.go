package engine_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lance"
	"lancekeeper/internal/lancetest"
)

// indexedJSON has an index for each type of value and each way of naming it, where the release can build that.
const indexedJSON = `
import json
from lance.indices import IndexConfig
def document(i):
    return json.dumps({
        "whole": i %% 5, "float": i or 0.5, "bool": i %% 2 == 0, "word": f"w{i %% 5}", "digits": str(i %% 5),
        "seldom": None if i %% 3 else "w", "outer": {"inner": i},
    })
paths = ["whole", "float", "bool", "word", "digits", "seldom", "$.word", "outer.inner"]
documents = pa.array(map(document, range(%d)), pa.json_())
columns = {f"c{n}": documents for n in range(len(paths))}
d = lance.write_dataset(pa.table(columns), path, mode="overwrite", max_rows_per_file=100)
for column, key in zip(columns, paths):
    try:
        d.create_scalar_index(column, IndexConfig("json", {"target_index_type": "btree", "path": key}), name=key)
    except BaseException:
        if key != "float":  # old releases take no whole number among floats
            raise`

func (r release) withJSON(rows int) subject {
	s := r.create(lancetest.Spec{Rows: 1})
	s.Run(r.t, fmt.Sprintf(indexedJSON, rows), nil)
	return s
}

func TestEveryReleaseTellsASoundJSONIndexFromOneThatLosesRows(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := r.withJSON(300)
		wantSound(t, s.latest(), s.checks())
		if !r.Writes(lance.JSON) {
			return // its indices are only opened
		}
		other := r.withJSON(100)
		for _, name := range []string{"whole", "bool", "word", "digits", "seldom"} {
			i := slices.Index(s.names(), name)
			own := s.segmentDir(s.read().Indices[i])
			must(t, os.RemoveAll(own))
			must(t, os.Rename(other.segmentDir(other.read().Indices[i]), own))
			lookup := engine.Lookup{Index: name, Type: lance.JSON, Fragments: s.fragments()[2:]}
			wantDamage(t, s.latest(), engine.Checks{Lookups: []engine.Lookup{lookup}}, name)
		}
	})
}

func TestEveryReleaseWritesAJSONIndexOnlyIfItCanMergeOne(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		var merged bool
		r.withJSON(100).Run(t, `
d = lance.dataset(path)
d = lance.write_dataset(d.to_table(), path, mode="append")
try:
    d.optimize.optimize_indices(index_names=["word"], num_indices_to_merge=1)
    result = True
except BaseException:
    result = False`, &merged)
		if merged != r.Writes(lance.JSON) {
			t.Errorf("the merge succeeded: %t", merged)
		}
	})
}
