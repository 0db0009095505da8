package pass

import (
	"fmt"
	"strings"
	"testing"

	"lancekeeper/internal/lancetest"
)

const addDocuments = `
documents = pa.array(['{"a": "w%%d"}' %% (i %% 5) for i in range(100)], pa.json_())
d = lance.write_dataset(pa.table({"document": documents}), path, mode=%q)
result = d.count_rows("json_get_string(document, 'a') = 'w1'")
`

func withJSONBitmap(t *testing.T, release string) *rig {
	tb := lancetest.LanceRelease(t, release).Create(t, tablePath(t), lancetest.Spec{Rows: 1})
	r := newRig(t, tb, "cooldown: 0, stale_handles: false, compact: {min_small_fragments: 3}, "+
		"optimize_indices: {min_unindexed_rows: 1, max_segments: 2}")
	r.Run(t, fmt.Sprintf(addDocuments, "overwrite")+`
from lance.indices import IndexConfig
d.create_scalar_index("document", IndexConfig("json", {"target_index_type": "bitmap", "path": "a"}))`, nil)
	return r
}

func TestAJSONIndexOfWordsKeepsTakingRows(t *testing.T) {
	for _, release := range []string{"13.0.0", "15.0.0"} {
		t.Run(release, func(t *testing.T) {
			r := withJSONBitmap(t, release)
			for round := 2; round < 8; round++ {
				var found int
				r.Run(t, fmt.Sprintf(addDocuments, "append"), &found)
				left := r.pass().Table
				segments := len(r.index("document_idx").Segments)
				if found != 20*round || left.UnindexedRows > 0 || segments > 2 {
					t.Fatalf("round %d found %d rows, and left %d segments in %+v", round, found, segments, left)
				}
			}
			r.expectSound()
		})
	}
}

func TestAJSONIndexThatItsReleaseCannotUpdateIsLeftAlone(t *testing.T) {
	r := withJSONBitmap(t, "8.0.1")
	before := r.segments()[0]
	for range 3 {
		r.Run(t, fmt.Sprintf(addDocuments, "append"), nil)
	}
	report := r.pass()
	warned := strings.Contains(fmt.Sprint(report.Warnings), "upgrade the application")
	if r.segments()[0] != before || report.Table.Fragments != 2 || !warned {
		t.Errorf("want only the new rows compacted, and a warning; got %+v", report)
	}
	r.expectSound()
}
