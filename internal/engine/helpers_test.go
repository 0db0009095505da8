package engine_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// pinned is shared, so that the tests pay for one worker.
var pinned = engine.New(engine.Options{Timeout: 2 * time.Minute, Idle: time.Hour}, zap.NewNop())

func oldest(t *testing.T) *engine.Engine {
	t.Helper()
	python := lancetest.LanceRelease(t, "13.0.0").Python()
	e := engine.New(engine.Options{Python: python, Timeout: 2 * time.Minute, Idle: time.Hour}, zap.NewNop())
	t.Cleanup(e.Close)
	return e
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func wantText(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

// subject is a table and the engine that works on it.
type subject struct {
	*lancetest.Table
	t      *testing.T
	engine *engine.Engine
	// release is that of the jobs. Empty is the default.
	release string
}

// create has the pinned release write three fragments of 100 rows.
func create(t *testing.T, indices ...string) subject {
	t.Helper()
	return createWith(t, lancetest.Lance(t), indices...)
}

func createWith(t *testing.T, writer *lancetest.Helper, indices ...string) subject {
	t.Helper()
	return subject{Table: writer.Create(t, t.TempDir()+"/t.lance", threeFragments(indices...)), t: t, engine: pinned}
}

func (s subject) read() *table.Snapshot {
	s.t.Helper()
	snap, err := table.Open(store.Open(s.Path)).Read(s.t.Context())
	must(s.t, err)
	return snap
}

func (s subject) latest() engine.Table {
	return engine.Table{URI: s.Path, Version: s.read().Version, Release: s.release}
}

func (s subject) names() (names []string) {
	for _, x := range s.read().Indices {
		names = append(names, x.Name)
	}
	return names
}

func (s subject) fragments() (ids []uint32) {
	for _, f := range s.read().Fragments {
		ids = append(ids, f.ID)
	}
	return ids
}

func (s subject) versions() (numbers []uint64) {
	for _, v := range s.read().Versions {
		numbers = append(numbers, v.Number)
	}
	return numbers
}

// wantRuns requires the segments of every index to cover these fragments, in this order.
func (s subject) wantRuns(want ...[]uint32) {
	s.t.Helper()
	snap := s.read()
	for _, x := range snap.Indices {
		var runs [][]uint32
		for _, segment := range x.Segments {
			runs = append(runs, snap.Covered(segment))
		}
		equal(s.t, x.Name, runs, want)
	}
}

func (s subject) optimize(merge int) {
	s.t.Helper()
	done, err := s.engine.OptimizeIndices(s.t.Context(), s.latest(), engine.Optimize{Names: s.names(), Merge: merge})
	must(s.t, err)
	equal(s.t, "version after optimizing", done.Version, s.read().Version)
}

func groups(runs ...[]uint32) (all []engine.Group) {
	for _, run := range runs {
		all = append(all, engine.Group{Fragments: run, BatchRows: 64})
	}
	return all
}

func (s subject) compact(deferRemap bool, runs ...[]uint32) {
	s.t.Helper()
	done, err := s.engine.Compact(s.t.Context(), s.latest(), groups(runs...), deferRemap)
	must(s.t, err)
	equal(s.t, "version after compacting", done.Version, s.read().Version)
}

func (s subject) prune(versions ...uint64) engine.Pruned {
	s.t.Helper()
	done, err := s.engine.Prune(s.t.Context(), s.latest(), versions)
	must(s.t, err)
	return done
}

// addedSegments returns the index entries that only after has.
func addedSegments(before, after *table.Snapshot) []uuid.UUID {
	return sorted(slices.DeleteFunc(after.SegmentIDs(), func(id uuid.UUID) bool { return slices.Contains(before.SegmentIDs(), id) }))
}

func sorted(ids []uuid.UUID) []uuid.UUID {
	return slices.SortedFunc(slices.Values(ids), func(a, b uuid.UUID) int { return slices.Compare(a[:], b[:]) })
}
