package table

import (
	"strings"
	"testing"

	"lancekeeper/internal/lancetest"
)

func TestWhatOldReleasesWroteWronglyIsRefused(t *testing.T) {
	for kind, cause := range map[string]string{
		"wrong counts":         "row counts of fragment 0 are unknown",
		"repeated field id":    "the same field id",
		"repeated fragment id": "two fragments have the same id",
		"wrong format":         "gives the legacy format",
		"mixed formats":        "mixes data files",
		"old bitmaps":          "may record the wrong fragments",
		"overlapping bitmaps":  "claim the same fragment",
	} {
		t.Run(kind, func(t *testing.T) {
			path := createKind(t, kind)
			s := read(t, path)
			if !strings.Contains(s.Unsupported(), cause) || s.TooNew() {
				t.Fatalf("Unsupported() = %q, TooNew() = %v", s.Unsupported(), s.TooNew())
			}
			mend := `lance.dataset(path).delete("false")`
			if strings.Contains(s.Unsupported(), "rebuild it") {
				mend = `lance.dataset(path).create_scalar_index("id", "BTREE")`
			} else if !strings.Contains(s.Unsupported(), `delete("false")`) {
				mend = `lance.dataset(path, version=2).restore()`
			}
			var rows int64
			lancetest.Lance(t).RunKinds(t, path, mend+"\nresult = lance.dataset(path).to_table().num_rows", &rows)
			s = read(t, path)
			equal(t, "Unsupported after the mend", s.Unsupported(), "")
			equal(t, "rows after the mend", s.Summary().Rows, rows)
		})
	}
}
