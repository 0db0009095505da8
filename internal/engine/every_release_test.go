package engine_test

import (
	"flag"
	"os"
	"slices"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/engine/selftest"
	"lancekeeper/internal/lance"
	"lancekeeper/internal/lancetest"
)

var everyRelease = flag.Bool("every-release", false, "test each release that can be an engine, and not three of them")

// release is one of those under test, as engine and as application.
type release struct {
	lance.Release
	t *testing.T
}

func eachRelease(t *testing.T, test func(*testing.T, release)) {
	versions := []string{"4.0.2", "8.0.1", engine.Pinned}
	if *everyRelease {
		versions = engine.Locked()
	}
	for _, version := range versions {
		t.Run(version, func(t *testing.T) { test(t, release{lance.Release(version), t}) })
	}
}

func (r release) helper() *lancetest.Helper { return lancetest.LanceRelease(r.t, string(r.Release)) }

func (r release) create(spec lancetest.Spec) subject {
	r.t.Helper()
	written := r.helper().Create(r.t, r.t.TempDir()+"/t.lance", spec)
	return subject{Table: written, t: r.t, engine: pinned, release: string(r.Release)}
}

func threeFragments(indices ...string) lancetest.Spec {
	return lancetest.Spec{Rows: 300, RowsPerFragment: 100, Indices: indices}
}

// checks has every index asked about each fragment that it covers.
func (s subject) checks() engine.Checks {
	snap := s.read()
	checks := engine.Checks{Rows: engine.AllRows, Vocabulary: true}
	for _, x := range snap.Indices {
		covered := slices.DeleteFunc(s.fragments(), func(id uint32) bool { return x.SegmentOf(id) < 0 })
		checks.Lookups = append(checks.Lookups, engine.Lookup{Index: x.Name, Type: x.Type, Fragments: covered})
	}
	return checks
}

func TestEveryReleasePassesTheSelfTest(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		r.helper()
		must(t, selftest.Run(t.Context(), pinned, engine.Table{Release: string(r.Release)}))
	})
}

func TestEveryReleaseKeepsItsOwnTables(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := r.create(threeFragments(kindsThat(r.Writes)...))
		for range 3 {
			s.Append(t, 30)
			s.optimize(0)
		}
		for _, x := range s.read().Indices {
			equal(t, x.Name+" has delta segments", len(x.Segments) == 4, r.KeepsSegments(x.Type))
			equal(t, x.Name+" is merged whole", len(x.Segments) == 1, !r.KeepsSegments(x.Type))
		}
		s.Check(t)
		s.optimize(2)
		s.DeleteEvery(t, 10, 0)
		s.compact(false, []uint32{0, 1}, []uint32{4, 5})
		equal(t, "fragments", s.fragments(), []uint32{2, 3, 6, 7})
		checks := s.checks()
		checks.Compactions = []uint64{s.read().Version}
		wantSound(t, s.latest(), checks)

		s.Upsert(t, 280, 400)
		s.optimize(0)
		s.Upsert(t, 320, 410)
		s.optimize(1)
		s.Check(t)
		wantSound(t, s.latest(), s.checks())
		equal(t, "writer", string(s.read().Writer), string(r.Release))

		s.Append(t, 30)
		s.Run(t, "lance.dataset(path).optimize.compact_files(); lance.dataset(path).optimize.optimize_indices()", nil)
		s.Check(t)
	})
}

func TestEveryReleaseRefusesARunThatLanceWouldSplit(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := r.create(threeFragments("btree"))
		s.Append(t, 10)
		before := s.latest()
		_, err := pinned.Compact(t.Context(), before, groups([]uint32{1, 2, 3}), false)
		wantText(t, err, "Lance planned")
		equal(t, "table", s.latest(), before)

		s.Delete(t, 0, 5)
		_, err = pinned.Compact(t.Context(), before, groups([]uint32{0, 1}), false)
		wantIs(t, err, engine.ErrConflict)
		s.compact(false, []uint32{0})
		s.Check(t)
	})
}

func TestEveryReleaseRebuildsAnIndexAsItWasDefined(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := r.create(lancetest.Spec{Rows: 900, RowsPerFragment: 300, Indices: []string{"btree", "bitmap", "ngram", "label_list"}})
		s.Run(t, `
d = lance.dataset(path)
d.create_scalar_index("text", "INVERTED", name="words", base_tokenizer="whitespace", stem=False, with_position=True,
                      max_token_length=None, custom_stop_words=["w1"])
d.create_index("vector", "IVF_PQ", name="near", metric="cosine", num_partitions=3, num_sub_vectors=2, max_iters=2)`, nil)
		if r.Writes(lance.ZoneMap) {
			s.Run(t, `
from lance.indices import IndexConfig
d = lance.dataset(path)
d.create_scalar_index("ts", IndexConfig("zonemap", {"rows_per_zone": 50}), name="zones")
d.create_scalar_index("serial", IndexConfig("bloomfilter", {"number_of_items": 50, "probability": 0.01}), name="bloom")`, nil)
		}
		s.Append(t, 30)
		definitions := map[string]engine.Described{}
		for _, name := range s.names() {
			was, err := pinned.DescribeIndex(t.Context(), s.latest(), name)
			must(t, err)
			before := s.read().Version
			built, err := pinned.RebuildIndex(t.Context(), s.latest(), name)
			must(t, err)
			equal(t, "commits", s.read().Version-before, 1)
			is, err := pinned.DescribeIndex(t.Context(), s.latest(), name)
			must(t, err)
			equal(t, "is a new segment", built.Segment != was.Segment, true)
			was.Segment = built.Segment
			equal(t, name, is, was)
			definitions[name] = is
		}
		equal[any](t, "stop words", definitions["words"].Params["custom_stop_words"], []any{"w1"})
		equal[any](t, "metric", definitions["near"].Params["metric"], "cosine")
		equal[any](t, "partitions", definitions["near"].Params["num_partitions"], 3.0)
		if r.Writes(lance.ZoneMap) {
			equal[any](t, "rows in a zone", definitions["zones"].Params["rows_per_zone"], 50.0)
		}
		s.wantRuns([]uint32{0, 1, 2, 3})
		s.Check(t)
	})
}

func TestEveryReleaseTellsDamageFromACheckThatDidNotFinish(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := r.create(threeFragments(lancetest.AllIndices...))
		at := s.latest()
		checks := s.checks()
		for i, x := range s.read().Indices {
			lookup := engine.Checks{Lookups: checks.Lookups[i : i+1]}
			lookup.Lookups[0].Fragments = []uint32{0}
			for _, file := range s.indexFiles(x) {
				spoil(t, file, func() { equal(t, file, wantDamage(t, at, lookup, x.Name).Index, x.Name) })
			}
		}
		rows := engine.Checks{Rows: engine.LastRows}
		spoil(t, s.dataFile(1), func() { wantDamage(t, at, rows, "fragment 1") })

		refuse(t, s.dataFile(1))
		problems, err := pinned.Verify(t.Context(), at, rows)
		wantIs(t, err, engine.ErrUnchecked)
		equal(t, "problems", len(problems), 0)
	})
}

// Another table's files, in place of an index's own, are sound but have other rows.
func TestEveryReleaseFindsAnIndexThatLosesRows(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := r.create(threeFragments(lancetest.AllIndices...))
		other := r.create(lancetest.Spec{Rows: 100, Indices: lancetest.AllIndices})
		for _, x := range other.read().Indices {
			i := slices.Index(s.names(), x.Name)
			own := s.segmentDir(s.read().Indices[i])
			must(t, os.RemoveAll(own))
			must(t, os.Rename(other.segmentDir(x), own))
		}
		for _, x := range s.read().Indices {
			lookup := engine.Lookup{Index: x.Name, Type: x.Type, Fragments: []uint32{2}}
			wantDamage(t, s.latest(), engine.Checks{Lookups: []engine.Lookup{lookup}}, x.Name)
		}
	})
}
