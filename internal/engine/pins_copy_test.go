package engine_test

import (
	_ "embed"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
)

//go:embed testdata/wide_table.py
var wideTable string

// sameRows compares the latest version with an earlier one, value by value.
const sameRows = `
def content(version):
    if "lancedb" in globals():
        table = open_table(path)
        table.checkout(version)
        data = table.to_arrow()
        data = data.select([name for name in data.column_names if name != "blob"])
    else:
        data = lance.dataset(path, version=version).scanner(blob_handling="all_binary").to_table()
    return {name: data[name].cast(pa.string()) if name == "dictionary" else data[name] for name in data.column_names}
was, now = content(before), content(after)
result = [name for name in was if not was[name].equals(now[name])]`

func TestCopyingPagesKeepsEveryValue(t *testing.T) {
	for _, fileVersion := range []string{"2.0", "2.1", "2.2"} {
		for _, change := range []string{"none", "added", "nulls added", "dropped", "replaced", "reordered", "omitted", "deleted", "blobs"} {
			t.Run(fileVersion+" "+change, func(t *testing.T) {
				s := subject{Table: &lancetest.Table{Path: lancetest.TempDir(t) + "/t.lance"}, t: t, engine: pinned}
				args := map[string]any{"path": s.Path, "file_version": fileVersion, "change": change}
				lancetest.Lance(t).Call(t, wideTable+"write(path, file_version, change)", args, nil)
				at := s.latest()
				done, err := pinned.Compact(t.Context(), at, []engine.Group{{Fragments: s.fragments(), BatchRows: 512, Copy: true}}, false)
				must(t, err)
				equal(t, "fragments", len(s.fragments()), 1)
				args["before"] = at.Version
				args["after"] = done.Version
				for name, reader := range map[string]*lancetest.Helper{
					"15": lancetest.Lance(t), "13": lancetest.LanceRelease(t, "13.0.0"), "lancedb 0.34.0": lancetest.LanceDB(t, "0.34.0"),
				} {
					var changed []string
					err := reader.Try(sameRows, args, &changed)
					if err != nil || len(changed) > 0 {
						t.Errorf("read by %s: changed columns %q, error %v", name, changed, err)
					}
				}
			})
		}
	}
}
