package plan_test

import (
	"maps"
	"testing"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

func TestNewestFormatIsWhatTheEngineWrites(t *testing.T) {
	written := map[string]int{}
	for _, kind := range []string{"every index", "every index on stable row ids"} {
		path := lancetest.TempDir(t) + "/t.lance"
		lancetest.Lance(t).CreateKind(t, path, kind)
		snap, err := table.Open(store.Open(path)).Read(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, x := range snap.Indices {
			written[x.Type] = max(written[x.Type], x.Segments[0].Format)
		}
	}
	want := maps.Clone(lance.NewestFormat)
	delete(want, "") // old writers gave no type
	if !maps.Equal(written, want) {
		t.Errorf("the engine writes\n%v\nand we expect\n%v", written, want)
	}
}
