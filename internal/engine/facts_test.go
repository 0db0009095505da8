package engine_test

// These tests hold internal/lance/engines.go to the real releases: what it allows
// is right, and the release before the first that is allowed gets it wrong.

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lance"
	"lancekeeper/internal/lancetest"
)

// next returns the following release that can be an engine, or r itself for the newest.
func (r release) next() lance.Release {
	all := engine.Locked()
	return lance.Release(all[min(slices.Index(all, string(r.Release))+1, len(all)-1)])
}

func kindsThat(allowed func(family string) bool) []string {
	return slices.DeleteFunc(slices.Clone(lancetest.AllIndices), func(kind string) bool { return !allowed(lance.Family(kind)) })
}

func (s subject) wantWrong(what string) {
	s.t.Helper()
	if len(s.Problems(s.t)) == 0 {
		s.t.Errorf("%s gives right answers, and could be allowed", what)
	}
}

func TestEveryReleaseWritesTheFormatsOnRecord(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for _, stable := range []bool{false, true} {
			s := r.create(lancetest.Spec{Rows: 100, Indices: lancetest.AllIndices, StableRowIDs: stable})
			for _, x := range s.read().Indices {
				equal(t, fmt.Sprint(x.Name, " with stable row ids ", stable), x.Segments[0].Format, r.UsualFormat(x.Type, stable))
			}
		}
	})
}

func TestEveryReleaseHasDeltaSegmentsOnlyWhereTheyAreRight(t *testing.T) {
	const filteredSearch = `
d = lance.dataset(path)
result = d.to_table(columns=["id"], full_text_query="common", filter="revision >= 0", prefilter=True, limit=999).num_rows`
	eachRelease(t, func(t *testing.T, r release) {
		s := r.create(threeFragments("fts"))
		s.Append(t, 30)
		// Lance 8 makes a delta segment in a format that every release opens.
		writer := r.helper()
		if r.Major() < 8 {
			writer = lancetest.LanceRelease(t, "8.0.1")
		}
		s.With(writer).Optimize(t, 0)
		var found int
		s.Run(t, filteredSearch, &found)
		equal(t, "a filtered search finds every row", found == s.Rows(), r.KeepsSegments(lance.FullText))
		s.wantMismatch("fts_idx", !r.KeepsSegments(lance.FullText), "2 segments")
		s.Run(t, filteredSearch, &found)
		equal(t, "rows found in the end", found, s.Rows())

		s = r.create(threeFragments("btree"))
		s.Append(t, 30)
		s.With(writer).Optimize(t, 0)
		s.wantMismatch("btree_idx", !r.KeepsSegments(lance.BTree), "2 segments")
		s.Upsert(t, 290, 330)
		s.Run(t, "lance.dataset(path).optimize.optimize_indices()", nil)
		s.Check(t)
	})
}

// wantMismatch requires that the job's release finds an index wrong for it, or not, and that a rebuild mends it.
func (s subject) wantMismatch(name string, want bool, text string) {
	s.t.Helper()
	if want {
		checks := s.checks()
		checks.Lookups[0].Fragments = s.fragments()[len(s.fragments())-1:]
		problem := wantDamage(s.t, s.latest(), checks, text)
		equal(s.t, "problem", problem, engine.Problem{Index: name, Text: problem.Text, Mismatch: true})
		_, err := pinned.RebuildIndex(s.t.Context(), s.latest(), name)
		must(s.t, err)
	}
	wantSound(s.t, s.latest(), s.checks())
}

func TestEveryReleaseWritesAZonemapOnlyIfItSurvivesAGap(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := r.create(threeFragments("zonemap"))
		for range 3 {
			s.Append(t, 100)
		}
		s.Delete(t, 400, 500)
		_, updating := pinned.OptimizeIndices(t.Context(), s.latest(), engine.Optimize{Names: s.names()})
		s.Check(t)
		_, rebuilding := pinned.RebuildIndex(t.Context(), s.latest(), "zonemap_idx")
		s.Check(t)
		if r.Writes(lance.ZoneMap) {
			must(t, errors.Join(updating, rebuilding))
			return
		}
		wantText(t, updating, "can lose rows")
		wantText(t, rebuilding, "can lose rows")
		s.Optimize(t, 1)
		s.wantWrong("Lance's own update")
	})
}

// A btree has several pages only past 4,096 rows.
func TestEveryReleaseDropsDeletedRowsUnderABTreeOnlyIfItsPagesStayRight(t *testing.T) {
	const lookups = `
d = lance.write_dataset(pa.table({"id": range(12000)}), path, max_rows_per_file=4000)
d.create_scalar_index("id", "BTREE")
d.delete("id < 600")
d.optimize.compact_files()
d = lance.dataset(path)
result = sum(d.count_rows(filter=f"id = {i}") != 1 for i in range(600, 12000, 100))`
	eachRelease(t, func(t *testing.T, r release) {
		var missed int
		r.helper().Call(t, lookups, map[string]any{"path": lancetest.TempDir(t) + "/t.lance"}, &missed)
		equal(t, "every row is found", missed == 0, r.DropsDeletedRows(lance.BTree))
	})
}

func TestEveryReleaseOnStableRowIDs(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		create := func(kinds []string) subject {
			return r.create(lancetest.Spec{Rows: 600, RowsPerFragment: 300, Indices: kinds, StableRowIDs: true})
		}
		update := func(s subject) {
			s.Append(t, 100)
			s.optimize(1)
			s.Upsert(t, 560, 700)
			s.optimize(1)
		}
		s := create(kindsThat(r.BuildsOnStableIDs))
		s.Upsert(t, 560, 700)
		s.DeleteEvery(t, 10, 3)
		s.Check(t)

		s = create(kindsThat(r.CompactsOnStableIDs))
		s.DeleteEvery(t, 10, 3)
		s.compact(false, s.fragments())
		checks := s.checks()
		checks.Compactions = []uint64{s.read().Version}
		wantSound(t, s.latest(), checks)
		_, err := pinned.Seal(t.Context(), s.latest(), s.fragments())
		must(t, err)
		// The rows that left a zonemap are found by a scan.
		problems := slices.DeleteFunc(s.Problems(t), func(p string) bool { return strings.HasSuffix(p, "does not use the index") })
		equal(t, "problems after a compaction", strings.Join(problems, "; "), "")

		s = create(kindsThat(r.UpdatesOnStableIDs))
		if len(s.names()) > 0 {
			update(s)
			s.Check(t)
		}
		for _, kind := range []string{"btree", "bitmap", "label_list", "fts", "ivf_flat"} {
			family := lance.Family(kind)
			if !r.UpdatesOnStableIDs(family) && r.next().UpdatesOnStableIDs(family) {
				s = create([]string{kind})
				update(s)
				s.wantWrong("an update of " + kind)
			}
			if !r.CompactsOnStableIDs(family) && r.next().CompactsOnStableIDs(family) {
				s = create([]string{kind})
				s.DeleteEvery(t, 10, 3)
				s.Run(t, "lance.dataset(path).optimize.compact_files()", nil)
				s.wantWrong("a compaction under " + kind)
			}
		}
	})
}

func TestEveryReleaseCompactsBlobsOnlyIfItKeepsThem(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := subject{Table: &lancetest.Table{Path: lancetest.TempDir(t) + "/t.lance"}, t: t, engine: pinned, release: string(r.Release)}
		r.helper().Call(t, `
schema = pa.schema([pa.field("blob", pa.large_binary(), metadata={"lance-encoding:blob": "true"})])
for _ in range(2):
    lance.write_dataset(pa.table([[b"", b"a", b"b" * 100000]], schema=schema), path, mode="append", data_storage_version="2.0")`,
			map[string]any{"path": s.Path}, nil)
		wantSound(t, s.latest(), engine.Checks{Rows: engine.AllRows})
		done, err := pinned.Compact(t.Context(), s.latest(), groups(s.fragments()), false)
		if err != nil && !r.Has(lance.CompactsBlobs) {
			return
		}
		must(t, err)
		problems, err := pinned.Verify(t.Context(), s.latest(), engine.Checks{Compactions: []uint64{done.Version}})
		must(t, err)
		equal(t, "blobs are kept", len(problems) == 0, r.Has(lance.CompactsBlobs))
	})
}

// Lance warns that such a batch can hang a scan. Batches are sized by the average row, so it can happen.
func TestEveryReleaseCompactsABatchThatIsLargerThanTheReadBuffer(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		tb := (&lancetest.Table{Path: lancetest.TempDir(t) + "/t.lance"}).With(r.helper())
		s := subject{Table: tb, t: t, engine: pinned, release: string(r.Release)}
		s.Run(t, `
import os
for size in 40 << 20, 1:
    lance.write_dataset(pa.table({"bytes": [os.urandom(size), os.urandom(size)]}), path, mode="append")`, nil)
		done, err := pinned.Compact(t.Context(), s.latest(), groups(s.fragments()), false)
		must(t, err)
		equal(t, "fragments", len(s.fragments()), 1)
		wantSound(t, s.latest(), engine.Checks{Compactions: []uint64{done.Version}})
	})
}

// writeProse makes a text index over 3,000 words, of which only those given differ between releases.
const writeProse = `
import itertools, random
random.seed(1)
made = ["".join(parts) for parts in itertools.product("bcdfghklmnprstv", "aeiou", "bdgkmp", ["ak", "ok", "uk", "ik", "ob", "ub", "ud"])]
texts = [" ".join(random.choices(made, k=12)) + " the" for _ in range(1500)]
for word in words:
    texts[random.randrange(len(texts))] += " " + word
dataset = lance.write_dataset(pa.table({"text": texts}), path, mode="append")
if dataset.version == 1:
    dataset.create_scalar_index("text", "INVERTED", name="fts_idx")`

var changedStems = []string{"international", "evening", "organization"}

func prose(t *testing.T, writer string, words []string) subject {
	s := subject{Table: &lancetest.Table{Path: lancetest.TempDir(t) + "/t.lance"}, t: t, engine: pinned, release: writer}
	lancetest.LanceRelease(t, writer).Call(t, writeProse, map[string]any{"path": s.Path, "words": words}, nil)
	return s
}

func TestEveryReleaseFindsTheWordsThatAnUpgradeLoses(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		words := append([]string{"my", "not"}, changedStems...)
		s := prose(t, string(r.Release), words)
		wantSound(t, s.latest(), s.checks())

		var searched []string
		const search = `result = [w for w in ["my", "not"] if lance.dataset(path).to_table(full_text_query=w).num_rows]`
		r.helper().Call(t, search, map[string]any{"path": s.Path}, &searched)
		equal(t, `"my" is a stop word`, !slices.Contains(searched, "my"), r.Has(lance.LongStopWords))
		equal(t, `"not" is none`, slices.Contains(searched, "not"), r.Has(lance.RevisedStopWords))

		s.release = engine.Pinned
		lost := 1
		if !r.Has(lance.RevisedStemmer) {
			lost += len(changedStems)
		}
		s.wantMismatch("fts_idx", !r.SameAnalyser(engine.Pinned), fmt.Sprintf("loses at least %d of", lost))
	})
}

func TestLance8FindsTheWordsThatANewerEngineLost(t *testing.T) {
	for name, harm := range map[string]engine.Optimize{
		"extended": {Names: []string{"fts_idx"}, Merge: 1},
		"rebuilt":  {Names: []string{"fts_idx"}, StopWords: lance.ShortStopWords},
	} {
		t.Run(name, func(t *testing.T) {
			s := prose(t, "8.0.1", changedStems)
			lancetest.LanceRelease(t, "8.0.1").Call(t, writeProse, map[string]any{"path": s.Path, "words": changedStems}, nil)
			_, err := pinned.OptimizeIndices(t.Context(), s.latest().On(engine.Info{}), harm)
			must(t, err)
			s.wantMismatch("fts_idx", true, "loses at least 3 of")
		})
	}
}

func TestAnIndexInANewerFormatIsRebuiltForTheApplication(t *testing.T) {
	s := createWith(t, lancetest.LanceRelease(t, "13.0.0"), "zonemap")
	s.Append(t, 50)
	s.optimize(1)
	s.release = "13.0.0"
	_, err := pinned.RebuildIndex(t.Context(), s.latest(), "zonemap_idx")
	must(t, err)
	s.Check(t)
}

// No Lance 5 can be installed. What holds from 6 down to 4 holds for it.
func TestEveryReleaseWithoutAPylanceHasAStandIn(t *testing.T) {
	standIn, err := pinned.For(t.Context(), "5.0.0-beta.3")
	must(t, err)
	equal(t, "major", lance.Release(standIn.Lance).Major(), 6)
	if !*everyRelease {
		return
	}
	s := createWith(t, lancetest.LanceRelease(t, "4.0.2"), lancetest.AllIndices...)
	s.release = standIn.Lance
	for range 2 {
		s.Append(t, 30)
		s.optimize(0)
		s.Upsert(t, 290, 330)
		s.optimize(0)
		s.Check(t)
	}
	s.compact(false, s.fragments()[:2])
	s.optimize(0)
	for _, name := range s.names() {
		s.Check(t)
		_, err = pinned.RebuildIndex(t.Context(), s.latest(), name)
		must(t, err)
	}
	s.Append(t, 30)
	s.Run(t, "lance.dataset(path).optimize.compact_files(); lance.dataset(path).optimize.optimize_indices()", nil)
	s.Check(t)
}

const writeRQ = `
import numpy as np
flat = pa.array(np.random.default_rng(0).normal(size=900 * 128).astype("f4"))
data = pa.table({"id": range(900), "vector": pa.FixedSizeListArray.from_arrays(flat, 128)})
lance.write_dataset(data, path, max_rows_per_file=300).create_index("vector", "IVF_RQ", "rq", num_partitions=1)`

const addToRQ = `
import numpy as np
d = lance.dataset(path)
flat = pa.array(np.random.default_rng(d.version).normal(size=300 * 128).astype("f4"))
ids = range(d.count_rows(), d.count_rows() + 300)
d.insert(pa.table({"id": ids, "vector": pa.FixedSizeListArray.from_arrays(flat, 128)}))`

// findsThemselves reports whether the last 300 rows are the nearest to their own vectors, in a search with these options.
func (s subject) findsThemselves(options string) bool {
	var share float64
	s.Run(s.t, `
d = lance.dataset(path)
rows = d.to_table().sort_by("id").to_pylist()[-300::5]
def nearest(row):
    near = {"column": "vector", "q": row["vector"], "k": 1}
    return d.to_table(columns=["id", "_distance"], nearest=near, `+options+`)["id"][0].as_py()
result = sum(nearest(row) == row["id"] for row in rows) / len(rows)`, &share)
	return share > 0.9
}

func withRQ(t *testing.T, r release) subject {
	tb := (&lancetest.Table{Path: lancetest.TempDir(t) + "/t.lance"}).With(r.helper())
	tb.Run(t, writeRQ, nil)
	return subject{Table: tb, t: t, engine: pinned, release: string(r.Release)}
}

func TestEveryReleaseUpdatesRQOnlyIfAFilteredSearchThenFindsTheRows(t *testing.T) {
	const filtered = `filter="id >= 0", prefilter=True`
	eachRelease(t, func(t *testing.T, r release) {
		s := withRQ(t, r)
		for _, merge := range []int{0, 2} {
			s.Run(t, addToRQ, nil)
			_, err := pinned.OptimizeIndices(t.Context(), s.latest(), engine.Optimize{Names: []string{"rq"}, Merge: merge})
			equal(t, "the new rows are found", s.findsThemselves(filtered), true)
			equal(t, "the update is done", err == nil, r.Has(lance.FiltersRQ))
			if err != nil {
				wantText(t, err, "upgrade the application")
			}
		}
		s.Run(t, `lance.dataset(path).create_index("vector", "IVF_RQ", "rq", num_partitions=1, replace=True)`, nil)
		equal(t, "a fresh index finds them", s.findsThemselves(filtered), r.Has(lance.FiltersRQ))
	})
}

func TestEveryReleaseCompactsUnderRQOnlyIfItKeepsTheCodes(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := withRQ(t, r)
		_, err := pinned.Compact(t.Context(), s.latest(), groups(s.fragments()), false)
		equal(t, "the index is sound", s.findsThemselves(""), true)
		_, refused := engine.AsObstacle(err)
		if !refused {
			must(t, err)
			return
		}
		s.Run(t, "lance.dataset(path).optimize.compact_files()", nil)
		equal(t, "the index is sound after the compaction that we refused", s.findsThemselves(""), false)
	})
}
