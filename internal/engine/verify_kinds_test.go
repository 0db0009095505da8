package engine_test

import (
	"os"
	"slices"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

func TestEveryKindOfTableIsSoundUntilAFileOfItsRowsGoes(t *testing.T) {
	lance := lancetest.Lance(t)
	var kinds []string
	lance.RunKinds(t, "", "result = list(KINDS)", &kinds)
	// These are refused, and so never checked.
	kinds = slices.DeleteFunc(kinds, func(kind string) bool { return kind == "overlays" || kind == "fragment metadata" })
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			path := lancetest.TempDir(t) + "/t.lance"
			lance.CreateKind(t, path, kind)
			snap, err := table.Open(store.Open(path)).Read(t.Context())
			must(t, err)
			at := engine.Table{URI: path, Version: snap.Version}
			checks := engine.Checks{Rows: engine.AllRows}
			for _, x := range snap.Indices {
				for _, segment := range x.Segments {
					checks.Lookups = append(checks.Lookups, engine.Lookup{Index: x.Name, Type: x.Type, Fragments: snap.Covered(segment)})
				}
			}
			wantSound(t, at, checks)

			var tracked []struct {
				Version    uint64
				Path, Type string
			}
			lance.RunKinds(t, path, "result = tracked(path)", &tracked)
			for _, f := range tracked {
				if f.Version != snap.Version || slices.Contains([]string{"manifest", "transaction file", "index file"}, f.Type) {
					continue
				}
				must(t, os.Rename(f.Path, f.Path+".away"))
				problems, err := pinned.Verify(t.Context(), at, engine.Checks{Rows: engine.LastRows})
				if err != nil || len(problems) == 0 {
					t.Errorf("without the %s %s: %+v, %v", f.Type, f.Path, problems, err)
				}
				must(t, os.Rename(f.Path+".away", f.Path))
			}
		})
	}
}
