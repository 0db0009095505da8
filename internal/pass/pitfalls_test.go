package pass

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

const keepingNothing = "prune: {keep: 0, cooldown: 0, allow_short_retention: true}"

func TestManifestsLevelOffUnderDeleteThenAdd(t *testing.T) {
	r := wide(t, "cooldown: 0, "+keepingNothing, 1, 500, 10)
	var peaks [2]struct{ fragments, manifests int64 }
	rounds := lancetest.Size(20, 60)
	for round := range rounds {
		r.Run(t, `
import random
d = lance.dataset(path)
for id in random.Random(d.version).choices(range(500), k=50):
    d.delete(f"id = {id}")
    d.insert(pa.table({"id": [id], "blob": [b"new"]}))`, nil)
		snap, peak := r.snapshot(), &peaks[round*2/rounds]
		var bytes int64
		for _, v := range snap.Versions {
			bytes += v.Size
		}
		peak.fragments, peak.manifests = max(peak.fragments, int64(len(snap.Fragments))), max(peak.manifests, bytes)
		r.pass()
	}
	first, second := peaks[0], peaks[1]
	if second.fragments > 60 || second.manifests > first.manifests*12/10 || r.snapshot().Summary().Rows != 500 {
		t.Fatalf("%+v, then %+v", first, second)
	}
}

func TestTinyAppendsNeverRewriteABigFragment(t *testing.T) {
	r := wide(t, "cooldown: 0", 1, 200, 100_000)
	for range 10 {
		r.addWide(10, 1, 100)
		r.expectRuns(r.pass(), policy.Compact)
	}
	if fragments := r.snapshot().Fragments; len(fragments) != 2 || fragments[0].ID != 0 {
		t.Fatalf("fragments: %+v", fragments)
	}
}

func TestMegabyteRowsAreCompactedInFlatMemory(t *testing.T) {
	r := wide(t, "cooldown: 0, compact: {min_small_fragments: 2}", 2, 50, mib)
	r.inject("", 700*mib)
	for range 5 {
		r.Run(t, `lance.dataset(path).delete("id % 40 = 0")`, nil) // so that pages cannot be copied
		r.pass()
		r.addWide(2, 50, mib)
	}
	if got := r.now(policy.Compact).Table; got.Fragments > 3 {
		t.Fatalf("left %+v", got)
	}
	r.expectRuns(r.pass())
}

func TestNoCommittedDirectoryOutlivesItsLastVersion(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 100, Indices: []string{"btree", "fts"}}, eagerly+", "+keepingNothing)
	for round := range 30 {
		r.Append(t, 10)
		r.pass()
		if round%5 == 0 { // as a Lance before 11 cleans up
			r.RebuildIndex(t, "btree_idx")
			for _, version := range r.versions()[:len(r.versions())-1] {
				r.dropManifest(version)
			}
		}
	}
	dirs := len(glob(filepath.Join(r.Path, "_indices")))
	r.ahead = 61 * time.Minute
	r.expectRuns(r.pass(), policy.Sweep)
	named, err := r.runner.memo(r.Path).reader.NamedSegments(t.Context())
	if left := glob(filepath.Join(r.Path, "_indices")); err != nil || len(left) != len(named) {
		t.Fatalf("%d of %d directories are left, and versions name %v (%v)", len(left), dirs, slices.Collect(maps.Keys(named)), err)
	}
	r.Check(t)
}

func TestALargeNGramIndexIsExtendedOnOneCPU(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 1000, Indices: []string{"ngram"}}, eagerly+", compact: {enabled: false}")
	r.Run(t, `lance.dataset(path).create_scalar_index("text", "INVERTED", base_tokenizer="ngram")
lance.write_dataset(pa.concat_tables([rows(1000, 3000)] * 100), path, mode="append")`, nil)
	r.inject(`if hasattr(os, "sched_setaffinity"): os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])`, 0)
	if got := r.pass().Table; got.UnindexedRows != 0 || got.Rows != 201_000 {
		t.Fatalf("left %+v", got)
	}
}

func TestThousandsOfFragmentsUnderALowOpenFileLimit(t *testing.T) {
	r := wide(t, "", 5000, 1, 10)
	r.inject("import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))", 0)
	report := r.try(r.rules())
	run := report.Runs[0]
	if run.Outcome != state.Succeeded || report.Table.Fragments != 1 {
		t.Fatalf("%+v", run)
	}
}

func TestAHandleThatNeverRefreshesWorksForTheLengthOfKeep(t *testing.T) {
	db := lancetest.LanceDB(t, "0.40.0").Fork(t)
	r := newRig(t, db.Create(t, tablePath(t), lancetest.Spec{Rows: 900, RowsPerFragment: 100, Indices: three}), pruningAged+", cooldown: 0")
	lancetest.Age(t, r.Path, 30*day)
	r.Run(t, "lancedb.held = open_table(path)", nil)
	r.expectRuns(r.pass(), policy.Compact, policy.Prune)
	r.ahead = 59 * time.Minute
	r.pass()
	var problems []string
	if r.Run(t, "result = problems(Reader(lancedb.held), None, [])", &problems); len(problems) > 0 {
		t.Fatal(problems)
	}
	r.ahead = 70 * time.Minute
	r.expectRuns(r.pass(), policy.Prune)
	if db.Try("lancedb.held.to_arrow()", nil, nil) == nil {
		t.Fatal("the handle outlived keep, so this test shows nothing")
	}
}

func TestAWriterStalledForLessThanKeepLosesNothing(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 100}, pruningAged)
	r.Append(t, 10)
	lancetest.Age(t, r.Path, 30*day)
	r.Run(t, "lance.stalled = lance.dataset(path), lance.LanceFragment.create(path, rows(1000, 1010))", nil)
	r.Append(t, 10)
	r.Append(t, 10)
	r.ahead = 59 * time.Minute
	r.expectRuns(r.pass(), policy.Prune)
	r.Run(t, `d, fragment = lance.stalled
lance.LanceDataset.commit(d, lance.LanceOperation.Append([fragment]), read_version=d.version)`, nil)
	if got := r.snapshot().Summary(); got.Rows != 140 {
		t.Fatalf("left %+v", got)
	}
}
