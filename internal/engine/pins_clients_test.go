package engine_test

import (
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lance"
	"lancekeeper/internal/lancetest"
)

func TestLanceDBFindsTheSameRowsAfterAnExtension(t *testing.T) {
	s := createWith(t, lancetest.LanceDB(t, "0.40.0"), "btree", "fts", "ivf_pq")
	s.Append(t, 50)
	const search = `
reader = Reader(open_table(path))
result = {word: sorted(reader.search(word, 999)["id"].to_pylist()) for word in ["w3", "my", "about", "the", "not"]}`
	var before, after map[string][]int
	s.Run(t, search, &before)
	s.optimize(0)
	s.Run(t, search, &after)
	equal(t, "rows found", after, before)
	s.optimize(2)
	s.compact(true, s.fragments())
	s.Run(t, search, &after)
	equal(t, "rows found after a merge", after, before)
	s.Upsert(t, 340, 360)
	s.Check(t)
}

func TestOldLanceDBNeedsItsStopWordsStored(t *testing.T) {
	old := lancetest.LanceDB(t, "0.34.0")
	s := createWith(t, old, "fts")
	s.Append(t, 50)
	s.Check(t)
	s.optimize(0)
	wantLostRows(t, s.Table, "search for my")

	s = createWith(t, old, "fts")
	for segments := 1; segments <= 2; segments++ {
		s.Append(t, 50)
		_, err := pinned.OptimizeIndices(t.Context(), s.latest(), engine.Optimize{Names: s.names(), StopWords: lance.ShortStopWords})
		must(t, err)
		equal(t, "segments, as only the first job rebuilds", s.read().Summary().Segments, segments)
		s.Check(t)
	}
}

func TestRelease13IgnoresAZonemapThatWeExtended(t *testing.T) {
	s := createWith(t, lancetest.LanceRelease(t, "13.0.0"), "zonemap")
	s.Append(t, 50)
	s.Check(t)
	s.optimize(1)
	equal(t, "format", s.read().Indices[0].Segments[0].Format, 1)
	equal(t, "problems on 13", s.Problems(t), []string{"zonemap: the index is gone"})
	s.With(lancetest.Lance(t)).Check(t)
}

func TestExtendingIndicesOnStableRowIDsCanLockRelease13Out(t *testing.T) {
	old := lancetest.LanceRelease(t, "13.0.0")
	kinds := map[string]bool{"btree": true, "bitmap": true, "ngram": true, "label_list": true, "fts": false, "ivf_flat": false}
	for kind, locks := range kinds {
		spec := lancetest.Spec{Rows: 100, Indices: []string{kind}, StableRowIDs: true}
		s := subject{Table: old.Create(t, t.TempDir()+"/t.lance", spec), t: t, engine: pinned}
		s.Append(t, 50)
		s.optimize(1)
		s.With(lancetest.Lance(t)).Check(t)
		equal(t, kind+" sets the flag", s.read().RowAddressIndices(), locks)
		err := old.Try("append", map[string]any{"path": s.Path, "lo": 900, "hi": 901}, nil)
		equal(t, kind+" stops the writer", err != nil, locks)
	}
}
