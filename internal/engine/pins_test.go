package engine_test

// The pins tests state what the planner assumes of Lance. A new release must
// pass them before it is pinned.

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/table"
)

func TestDeltaSegmentsMergeAndCompactAsRuns(t *testing.T) {
	for _, release := range []string{engine.Pinned, "13.0.0"} {
		t.Run(release, func(t *testing.T) {
			s := createWith(t, lancetest.LanceRelease(t, release), lancetest.AllIndices...)
			if release != engine.Pinned {
				s.engine = oldest(t)
			}
			for range 3 {
				s.Append(t, 30)
				s.optimize(0)
			}
			s.wantRuns([]uint32{0, 1, 2}, []uint32{3}, []uint32{4}, []uint32{5})
			s.optimize(2)
			s.wantRuns([]uint32{0, 1, 2}, []uint32{3}, []uint32{4, 5})
			s.DeleteEvery(t, 10, 0)
			s.Check(t)

			s.compact(false, []uint32{4, 5})
			snap := s.read()
			for _, x := range snap.Indices {
				// These two describe ranges of rows, and cannot follow rows that move.
				byPosition := x.Type == table.ZoneMap || x.Type == table.BloomFilter
				equal(t, x.Name+" lost the new fragment", x.SegmentOf(6) < 0, byPosition)
			}
			s.compact(false, []uint32{0, 1}, []uint32{3})
			equal(t, "fragments", s.fragments(), []uint32{2, 6, 7, 8})
			all := s.versions()
			equal(t, "versions pruned", s.prune(all[:len(all)-1]...).Versions, int64(len(all)-1))
			s.Check(t)
		})
	}
}

func TestCompactRefusesARunThatLanceWouldSplit(t *testing.T) {
	s := create(t, "btree")
	s.Append(t, 10)
	before := s.latest()
	_, err := pinned.Compact(t.Context(), before, groups([]uint32{1, 2, 3}), false)
	wantText(t, err, "Lance planned")
	equal(t, "table", s.latest(), before)
}

func TestDeferredCompactionRewritesNoIndex(t *testing.T) {
	s := create(t, lancetest.AllIndices...)
	s.DeleteEvery(t, 10, 0)
	before := s.read()
	s.compact(true, []uint32{0, 1})
	after := s.read()
	equal(t, "reuse versions", after.Reuse.Len(), 1)
	equal(t, "new index entries", addedSegments(before, after), []uuid.UUID{after.Reuse.UUID})
	s.wantRuns([]uint32{2, 3})
	s.Check(t)
}

func TestUnindexedFragmentsMoveOnlyDeferredOnceThereIsAReuseIndex(t *testing.T) {
	s := create(t, "btree", "fts")
	s.compact(true, []uint32{0, 1})
	s.Append(t, 10)
	s.Append(t, 10)
	_, err := pinned.Compact(t.Context(), s.latest(), groups([]uint32{4, 5}), false)
	wantText(t, err, "reuse")
	before := s.read()
	s.compact(true, []uint32{4, 5})
	equal(t, "fragments", s.fragments(), []uint32{2, 3, 6})
	equal(t, "the reuse index, by which readers key their caches", s.read().Reuse.UUID, before.Reuse.UUID)
	s.Check(t)
	s.optimize(0)
	s.Check(t)
}

func TestAnUnrecordedMoveAndAnIndexUpdateOfItsRowsNeverBothCommit(t *testing.T) {
	for _, indexFirst := range []bool{true, false} {
		s := create(t, "btree", "fts")
		s.compact(true, []uint32{0, 1})
		s.Append(t, 10)
		s.Append(t, 10)
		at := s.latest()
		var err error
		if indexFirst {
			s.optimize(0)
			_, err = pinned.Compact(t.Context(), at, groups([]uint32{4, 5}), true)
		} else {
			s.compact(true, []uint32{4, 5})
			_, err = pinned.OptimizeIndices(t.Context(), at, engine.Optimize{Names: []string{"btree_idx", "fts_idx"}})
		}
		equal(t, "the second is a conflict", errors.Is(err, engine.ErrConflict), true)
		s.Check(t)
	}
}

func TestUnindexedRowsThatTheReuseIndexHasMovedStayOnItsRecord(t *testing.T) {
	s := create(t, "btree")
	s.Append(t, 10)
	s.Append(t, 10)
	s.compact(true, []uint32{0, 1}, []uint32{3, 4})
	s.Append(t, 10)
	s.compact(true, []uint32{6, 7})
	equal(t, "reuse versions", s.read().Reuse.Len(), 2)
	equal(t, "disturbed", s.read().Disturbed(), false)
	s.Check(t)
}

// rebuildFirst asks for the first segment of x to be rebuilt and the others kept.
func rebuildFirst(snap *table.Snapshot, x table.Index) (segments []engine.Segment) {
	for _, segment := range x.Segments {
		segments = append(segments, engine.Segment{UUID: segment.UUID, Metadata: segment.Metadata})
	}
	segments[0].Rebuild = snap.Covered(x.Segments[0])
	return segments
}

func TestRebuildSegmentsSettlesADeferredCompaction(t *testing.T) {
	const definitions = `
d = lance.dataset(path)
vector = next(x for x in d.describe_indices() if x.field_names == ["vector"])
result = {
    "stop words": d.stats.index_stats("fts_idx")["indices"][0]["params"]["custom_stop_words"],
    "centroids": d.centroids(index_name=vector.name).tolist(),
    "distances": sorted(Reader(d).nearest(1000)["_distance"].to_pylist()),
}`
	for _, indices := range [][]string{lancetest.AllIndices, {"fts", "ivf_pq"}} {
		s := create(t, indices...)
		s.Run(t, `lance.dataset(path).create_scalar_index("text", "INVERTED", name="fts_idx", custom_stop_words=["w1"])`, nil)
		for range 2 {
			s.Append(t, 30)
			s.optimize(0)
		}
		s.DeleteEvery(t, 10, 0)
		s.compact(true, []uint32{0, 1})
		var was, is map[string]any
		s.Run(t, definitions, &was)
		equal[any](t, "stop words", was["stop words"], []any{"w1"})

		planned, at := s.read(), s.latest()
		for _, x := range planned.Indices {
			before := s.read()
			done, err := pinned.RebuildSegments(t.Context(), at, rebuildFirst(planned, x))
			must(t, err)
			equal(t, x.Name+" version", done.Version, before.Version+1)
			equal(t, x.Name+" new segments", len(done.Segments), 1)
			equal(t, x.Name+" UUIDs", done.Segments, addedSegments(before, s.read()))
		}
		s.wantRuns([]uint32{2, 5}, []uint32{3}, []uint32{4})
		equal(t, "segments behind", len(s.read().Behind(false)), 0)

		_, err := pinned.DropReuse(t.Context(), s.latest(), planned.SegmentIDs())
		if !errors.Is(err, engine.ErrConflict) {
			t.Fatalf("a drop proven on other segments gave %v", err)
		}
		dropped, err := pinned.DropReuse(t.Context(), s.latest(), s.read().SegmentIDs())
		must(t, err)
		equal(t, "version of the drop", dropped.Version, dropped.Checked+1)
		equal(t, "reuse index", s.read().Reuse, nil)
		s.Run(t, definitions, &is)
		equal(t, "definitions", is, was)
		s.Check(t)
	}
}

func TestJobsPlannedBeforeOtherWritesKeepThem(t *testing.T) {
	s := create(t, lancetest.AllIndices...)
	s.Append(t, 30)
	at := s.latest()
	s.Append(t, 30)
	s.Delete(t, 305, 310)
	done, err := pinned.OptimizeIndices(t.Context(), at, engine.Optimize{Names: s.names()})
	must(t, err)
	equal(t, "version", done.Version, at.Version+3)
	s.wantRuns([]uint32{0, 1, 2}, []uint32{3})
	for deferRemap, run := range [][]uint32{{0, 1}, {2}} {
		s.Delete(t, 200, 210)
		at = s.latest()
		s.Append(t, 30)
		_, err = pinned.Compact(t.Context(), at, groups(run), deferRemap == 1)
		must(t, err)
		s.Check(t)
	}
}

func TestConflictsAreToldFromFailures(t *testing.T) {
	compact := func(_ subject, at engine.Table) error {
		_, err := pinned.Compact(t.Context(), at, groups([]uint32{0, 1}), false)
		return err
	}
	optimize := func(_ subject, at engine.Table) error {
		_, err := pinned.OptimizeIndices(t.Context(), at, engine.Optimize{Names: []string{"btree_idx"}, Merge: 1})
		return err
	}
	for name, c := range map[string]struct {
		first func(subject)
		job   func(subject, engine.Table) error
	}{
		"compact after a delete":     {func(s subject) { s.Delete(t, 0, 5) }, compact},
		"compact after a compaction": {func(s subject) { s.Compact(t, false) }, compact},
		"compact after a new index":  {func(s subject) { s.RebuildIndex(t, "bitmap_idx") }, compact},
		"merge after a compaction":   {func(s subject) { s.Compact(t, false) }, optimize},
		"merge after a merge":        {func(s subject) { s.Optimize(t, 1) }, optimize},
		"compact after a cleanup":    {func(s subject) { s.Append(t, 1); s.Cleanup(t) }, compact},
	} {
		s := create(t, "btree")
		s.Append(t, 10)
		at := s.latest()
		c.first(s)
		err := c.job(s, at)
		if !errors.Is(err, engine.ErrConflict) {
			t.Errorf("%s: got %v, want a conflict", name, err)
		}
		s.Check(t)
	}
	err := compact(subject{}, engine.Table{URI: t.TempDir(), Version: 1})
	if err == nil || errors.Is(err, engine.ErrConflict) {
		t.Errorf("a directory without a table gave %v", err)
	}
}

func wantLostRows(t *testing.T, table *lancetest.Table, query string) {
	t.Helper()
	problems := table.Problems(t)
	if !slices.ContainsFunc(problems, func(p string) bool { return strings.HasPrefix(p, query+": lost") }) {
		t.Errorf("%q should lose rows; the problems are %q", query, problems)
	}
}

func TestDroppingTheReuseIndexEarlyLosesRows(t *testing.T) {
	s := create(t, "btree")
	s.compact(true, []uint32{0, 1})
	s.SetConfig(t, "any", "commit")
	_, err := pinned.DropReuse(t.Context(), s.latest(), s.read().SegmentIDs())
	must(t, err)
	wantLostRows(t, s.Table, "id >= 7")
}

func TestOrdinaryCompactionAfterADeferredOne(t *testing.T) {
	s := createWith(t, lancetest.LanceRelease(t, "13.0.0"), "btree")
	s.compact(true, []uint32{0, 1})
	s.DeleteEvery(t, 3, 0)
	_, err := pinned.Compact(t.Context(), s.latest(), groups(s.fragments()), false)
	wantText(t, err, "reuse")
	s.Check(t)
	s.Compact(t, false)
	wantLostRows(t, s.Table, "id >= 7")
}
