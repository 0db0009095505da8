package pass

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

var tenFragments = lancetest.Spec{Rows: 1000, RowsPerFragment: 100}

// declaring leaves the fragments as they are, so that a build has many to divide.
func declaring(indices ...string) string {
	return "cooldown: 0, compact: {enabled: false}, indices: [" + listOf(indices) + "]"
}

func listOf(indices []string) string { return "{" + strings.Join(indices, "}, {") + "}" }

func everyType(options string) (indices []string) {
	for _, pair := range []string{
		"id btree", "kind bitmap", "ts zonemap", "serial bloomfilter", "code ngram", "labels label_list", "text fts", "vector ivf_flat",
	} {
		column, kind, _ := strings.Cut(pair, " ")
		indices = append(indices, fmt.Sprintf("column: %s, type: %s, %s", column, kind, options))
	}
	return indices
}

func (r *rig) index(name string) table.Index {
	r.t.Helper()
	all := r.snapshot().Indices
	i := slices.IndexFunc(all, func(x table.Index) bool { return x.Name == name })
	if i < 0 {
		r.t.Fatalf("no index %q among %v", name, r.segments())
	}
	return all[i]
}

func (r *rig) expectParam(index, name, want string) {
	r.t.Helper()
	if got := r.index(index).Definition().Params[name]; got != want {
		r.t.Fatalf("%s of %s is %q, want %q", name, index, got, want)
	}
}

// expectSettled requires a pass that needs no worker and writes nothing.
func (r *rig) expectSettled() {
	r.t.Helper()
	before := lancetest.Files(r.t, r.Path)
	r.runner.Forget(r.Path)
	report := r.pass()
	r.expectRuns(report)
	if step := createStep(report); step.Reason != "every declared index is in place" || !maps.Equal(before, lancetest.Files(r.t, r.Path)) {
		r.t.Fatalf("not settled: %+v", step)
	}
}

func createStep(report Report) policy.Step {
	return report.Steps[slices.IndexFunc(report.Steps, func(s policy.Step) bool { return s.Action == policy.CreateIndex })]
}

func TestEveryTypeIsBuiltInPartsAndAnswersAsAScan(t *testing.T) {
	r := create(t, tenFragments, declaring(everyType("num_segments: 5")...))
	r.DeleteEvery(t, 9, 4)
	before := r.snapshot().Version
	plan, err := r.runner.Plan(t.Context(), r.Path, r.rules())
	must(t, err)
	r.expectRuns(r.pass(), policy.CreateIndex)
	r.Check(t)

	snap, segments, stored := r.snapshot(), map[string]int{}, int64(0)
	for _, x := range snap.Indices {
		if rows, _ := snap.Unindexed(x); rows == 0 {
			segments[x.Type] = len(x.Segments)
		}
		for _, s := range x.Segments {
			stored += s.Bytes
		}
	}
	want := map[string]int{"btree": 4, "bitmap": 1, "zonemap": 5, "bloomfilter": 1, "ngram": 1, "label_list": 1, "fts": 4, "vector": 4}
	if !maps.Equal(segments, want) || snap.Version != before+8 {
		t.Errorf("segments %v in %d commits, want %v in one commit each", segments, snap.Version-before, want)
	}
	if guess := createStep(plan).Bytes; guess < stored/4 || guess > stored*4 {
		t.Errorf("planned to write %d bytes, and the indices take %d", guess, stored)
	}
	r.expectSettled()

	// Upkeep can merge what was built, and it stays ours and settled.
	r.Append(t, 50)
	r.now(policy.OptimizeIndices, "max_segments", "1")
	r.Check(t)
	r.expectSettled()
}

func TestVectorTypesRecallAsASingleCallBuild(t *testing.T) {
	for _, kind := range []string{"flat", "pq", "sq", "rq", "hnsw_flat", "hnsw_pq", "hnsw_sq", "hnsw_rq"} {
		t.Run(kind, func(t *testing.T) {
			params := "metric: cosine, num_partitions: 2"
			if strings.HasSuffix(kind, "pq") {
				params += ", num_sub_vectors: 8, num_bits: 4"
			}
			r := create(t, tenFragments, declaring("column: vector, num_segments: 2, type: ivf_"+kind+", params: {"+params+"}"))
			r.expectRuns(r.pass(), policy.CreateIndex)
			r.expectSettled()
			if def := r.index("vector_idx").Definition(); def.Type != "ivf_"+kind || def.Params["metric"] != "cosine" {
				t.Errorf("built %+v", def)
			}
			r.Append(t, 10)
			r.now(policy.OptimizeIndices, "max_segments", "1") // fails unless the parts share a model
			var recall struct{ Ours, Single float64 }
			lancetest.Lance(t).Call(t, `
import lance
from model import row
def recall():
    dataset, hits = lance.dataset(path), 0
    for i in range(30):
        query = {"column": "vector", "q": row(5000 + i, 0)["vector"], "k": 10, "nprobes": 2, "metric": "cosine"}
        scanner = dataset.scanner(columns=["id", "_distance"], nearest=query)
        assert "ANN" in scanner.explain_plan()
        exact = dataset.to_table(columns=["id", "_distance"], nearest=query | {"use_index": False})
        hits += len(set(scanner.to_table()["id"].to_pylist()) & set(exact["id"].to_pylist()))
    return hits / 300
result = {"Ours": recall()}
codes = {"num_sub_vectors": 8, "num_bits": 4} if kind.endswith("pq") else {}
lance.dataset(path).create_index("vector", kind, metric="cosine", num_partitions=2, replace=True, **codes)
result["Single"] = recall()`, map[string]any{"path": r.Path, "kind": "ivf_" + kind}, &recall)
			if recall.Ours < recall.Single-0.1 || recall.Single < 0.5 {
				t.Errorf("recall %+v", recall)
			}
		})
	}
}

func TestNestedColumnsAndMixedScripts(t *testing.T) {
	r := newRig(t, &lancetest.Table{Path: tablePath(t)}, declaring(
		"column: doc.body, type: fts, num_segments: 2, "+
			"params: {base_tokenizer: ngram, min_ngram_length: 2, max_ngram_length: 3, ascii_folding: false}",
		"column: doc.page.no, type: btree", "column: doc.at, type: ivf_flat, num_segments: 2"))
	var found map[string][]int
	python := func(code string) { lancetest.Lance(t).Call(t, code, map[string]any{"path": r.Path}, &found) }
	python(`
import lance, pyarrow as pa
bodies = ["我们在北京学习 database 设计", "東京でデータベースを学ぶ",
          "plain English words", "北京と東京 travel"] + ["zzz"] * 596
doc = pa.struct({"body": pa.string(), "page.no": pa.int64(), "at": pa.list_(pa.float32(), 2)})
docs = pa.array([{"body": b, "page.no": i, "at": [i, i % 7]} for i, b in enumerate(bodies)], doc)
lance.write_dataset(pa.table({"id": range(600), "doc": docs}), path, max_rows_per_file=150)
result = {}`)
	r.expectRuns(r.pass(), policy.CreateIndex)
	r.expectSettled()
	python(`
import lance
from lance.query import FullTextOperator, MatchQuery
dataset, result = lance.dataset(path), {}
def ids(node, **query):
    scanner = dataset.scanner(**query)
    assert node in scanner.explain_plan(), scanner.explain_plan()
    return sorted(scanner.to_table()["id"].to_pylist())
for term in ["北京", "東京", "データ", "database", "english"]:
    result[term] = ids("MatchQuery", full_text_query=MatchQuery(term, "doc.body", operator=FullTextOperator.AND))
result["page"] = ids("ScalarIndexQuery", filter="doc.` + "`page.no`" + ` = 7")
result["near"] = ids("ANN", nearest={"column": "doc.at", "q": [9, 2], "k": 1})`)
	want := map[string][]int{
		"北京": {0, 3}, "東京": {1, 3}, "データ": {1}, "database": {0}, "english": {2}, "page": {7}, "near": {9},
	}
	if !maps.EqualFunc(found, want, slices.Equal) {
		t.Errorf("found %v, want %v", found, want)
	}
}

func TestCreateAppendOptimizeAppendThenDeferredCompaction(t *testing.T) {
	indices := []string{
		"column: text, type: fts, num_segments: 2",
		"column: ts, type: zonemap, num_segments: 3, params: {rows_per_zone: 16}",
	}
	r := create(t, tenFragments, declaring(indices...))
	r.pass()
	r.Append(t, 40)
	r.expectRuns(r.now(policy.OptimizeIndices), policy.OptimizeIndices)
	r.Append(t, 40)
	r.DeleteEvery(t, 5, 1)
	r.now(policy.Compact, "defer_index_remap", "true")
	if r.snapshot().Reuse == nil {
		t.Fatal("the remap was not deferred")
	}
	r.Check(t)

	// More are built, and one is replaced, while the reuse index is there.
	indices[0] += ", params: {stem: false}"
	r.setPolicy(declaring(append(indices, "column: id, type: btree, num_segments: 6",
		"column: kind, type: bitmap, num_segments: 2", "column: vector, type: ivf_flat, num_segments: 2")...))
	r.expectRuns(r.now(policy.CreateIndex), policy.CreateIndex)
	r.Check(t)
	r.DeleteEvery(t, 5, 2)
	r.now(policy.Compact, "defer_index_remap", "true")
	r.Check(t)
	if left := r.now(policy.Remap).Table; left.ReuseVersions != 0 {
		t.Fatalf("left %+v", left)
	}
	r.Check(t)
	r.expectParam("ts_idx", "rows_per_zone", "16")
	r.expectParam("text_idx", "stem", "false")
	r.expectRuns(r.now(policy.CreateIndex))
}

func TestReconciling(t *testing.T) {
	spec := tenFragments
	spec.Indices = []string{"btree", "fts", "bloomfilter", "ivf_pq", "bitmap"}
	r := create(t, spec, declaring("column: id, type: btree", "column: text, type: fts, params: {language: english, stem: true}",
		"column: vector, type: ivf_pq, params: {metric: L2, num_sub_vectors: 2}"))
	theirs, version := r.segments(), r.snapshot().Version
	r.expectSettled() // adopted under the names they have, from the manifest alone

	r.setPolicy(declaring("column: serial, type: bloomfilter, params: {number_of_items: 8192}",
		"column: vector, type: ivf_pq, params: {num_partitions: 2}"))
	if runs := r.pass().Runs; len(runs) != 1 || runs[0].Figures["indices_examined"] != 2 {
		t.Fatalf("the engine should be asked once: %+v", runs)
	}
	r.expectSettled()

	unstemmed := "column: text, type: fts, params: {stem: false, custom_stop_words: [my]}"
	r.setPolicy(declaring(unstemmed))
	expectAlert(t, r.pass(), `"fts_idx" is not as declared (stem is true, not false)`, "replace: true")
	if r.snapshot().Version != version {
		t.Fatal("an index that is not ours was written to")
	}
	r.setPolicy(declaring(unstemmed + ", replace: true"))
	r.expectRuns(r.pass(), policy.CreateIndex)
	r.expectSettled()

	// It stays ours through another program's merge, so a change needs no replace.
	r.Append(t, 10)
	kept := slices.DeleteFunc(r.segments(), func(id string) bool { return !slices.Contains(theirs, id) })
	r.Optimize(t, 1)
	r.setPolicy(declaring(strings.Replace(unstemmed, "[my]", "[about]", 1)))
	r.expectRuns(r.pass(), policy.CreateIndex, policy.CreateIndex) // asks, then builds
	r.expectSettled()
	r.Check(t)

	// Once another program has replaced it, it is theirs.
	r.RebuildIndex(t, "fts_idx")
	report := r.pass()
	r.expectRuns(report)
	expectAlert(t, report, "did not build it")
	if len(kept) != 4 || len(r.snapshot().Indices) != 5 {
		t.Errorf("undeclared indices were touched: %v", kept)
	}
}

func TestAChangeOfTypeLeavesNoOldSegment(t *testing.T) {
	r := create(t, tenFragments, declaring("column: ts, type: zonemap, num_segments: 5"))
	r.pass()
	r.Delete(t, 0, 200)
	r.now(policy.Compact, "defer_index_remap", "false") // leaves segments that cover nothing
	for _, kind := range []string{"zonemap, params: {rows_per_zone: 7}", "btree"} {
		old := r.segments()
		r.setPolicy(declaring("column: ts, type: " + kind))
		r.expectRuns(r.now(policy.CreateIndex), policy.CreateIndex)
		if now := r.segments(); len(now) != 1 || slices.Contains(old, now[0]) || !strings.HasPrefix(kind, r.index("ts_idx").Type) {
			t.Fatalf("%s: segments were %v, and are %v", kind, old, now)
		}
		r.Check(t)
	}
}

func TestVectorIndexWaitsForRowsAndIsRetrained(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 100},
		declaring("column: vector, type: ivf_flat, params: {metric: dot, target_partition_size: 300}"))
	if report := r.pass(); len(report.Runs) > 0 || !strings.Contains(createStep(report).Reason, "waits for 256 rows") {
		t.Fatalf("%+v", report)
	}
	r.Append(t, 200)
	r.expectRuns(r.pass(), policy.CreateIndex)
	r.Append(t, 899)
	r.expectRuns(r.now(policy.CreateIndex))
	r.Append(t, 1)
	r.setPolicy(declaring("column: vector, type: ivf_flat, params: {target_partition_size: 300}"))
	r.expectRuns(r.pass(), policy.CreateIndex)
	r.expectParam("vector_idx", "metric", "dot")
	var partitions int
	r.Run(t, `import lance; result = lance.dataset(path).stats.index_stats("vector_idx")["indices"][0]["num_partitions"]`, &partitions)
	if partitions != 4 {
		t.Errorf("%d partitions for 1,200 rows", partitions)
	}
	r.expectSettled()
	r.Check(t)
}

func TestUntrainedIndicesAreFilledByUpkeep(t *testing.T) {
	for rows, options := range map[int]string{0: "train: true", 300: "train: false"} {
		r := create(t, lancetest.Spec{Rows: rows}, declaring(everyType(options)...))
		r.now(policy.CreateIndex)
		if got := r.snapshot(); len(got.Indices) < 7 || got.Summary().UnindexedRows != int64(rows) {
			t.Fatalf("%s: %+v", options, got.Summary())
		}
		r.Append(t, 1000)
		if left := r.pass().Table; left.UnindexedRows != 0 || len(r.snapshot().Indices) != 8 {
			t.Fatalf("%s: left %+v", options, left)
		}
		r.Check(t)
		r.expectSettled()
	}
}

func TestOneBadIndexStopsNoOther(t *testing.T) {
	failing := "column: text, type: fts, num_segments: 2, params: {base_tokenizer: jieba/absent}"
	r := create(t, tenFragments, declaring("column: nope, type: btree", failing, "column: code, type: ivf_pq", "column: id, type: btree"))
	report := r.try(r.rules())
	if len(report.Runs) != 1 || report.Runs[0].Outcome != state.Failed || !strings.Contains(report.Runs[0].Error, `index "text_idx"`) {
		t.Fatalf("%+v", report.Runs)
	}
	expectAlert(t, report, `no column "nope"`, `column "code" is string`, `"text_idx" is backing off`)
	if got := r.snapshot().Indices; len(got) != 1 || got[0].Name != "id_idx" {
		t.Fatalf("indices: %v", r.segments())
	}

	r.setPolicy(declaring(failing, "column: kind, type: bitmap"))
	r.expectRuns(r.pass(), policy.CreateIndex) // without the one that backs off
	r.ahead = time.Minute
	if runs := r.try(r.rules()).Runs; len(runs) != 1 || runs[0].Outcome != state.Failed {
		t.Fatalf("no second try: %+v", runs)
	}
	r.setPolicy(declaring("column: text, type: fts"))
	r.expectRuns(r.pass(), policy.CreateIndex) // a correction does not wait
	r.Check(t)
}

func TestAFailedPartCommitsNothing(t *testing.T) {
	r := create(t, tenFragments, declaring("column: id, type: btree"))
	r.pass()
	before, version := r.segments(), r.snapshot().Version
	files, _ := filepath.Glob(filepath.Join(r.Path, "data", "*"))
	must(t, os.Rename(files[0], files[0]+".away"))
	r.setPolicy(declaring("column: id, type: bitmap, num_segments: 4"))
	if runs := r.try(r.rules()).Runs; len(runs) != 1 || runs[0].Outcome != state.Failed {
		t.Fatalf("%+v", runs)
	}
	must(t, os.Rename(files[0]+".away", files[0]))
	if !slices.Equal(r.segments(), before) || r.snapshot().Version != version {
		t.Error("the table changed")
	}
	r.Check(t)
}

func TestAReaderQueriesThroughReplacements(t *testing.T) {
	spec := lancetest.Spec{Rows: 400, RowsPerFragment: 100, Indices: []string{"btree", "fts", "zonemap"}}
	r := create(t, spec, "")
	// Check also fails if one of the three is missing, or is not in the query's plan.
	reader := r.With(lancetest.Lance(t).Fork(t))
	reader.Check(t)
	stop, problems := make(chan struct{}), make(chan []string, 1)
	go func() {
		var found []string
		defer func() { problems <- found }()
		for {
			select {
			case <-stop:
				return
			default:
				found = append(found, reader.Problems(t)...)
			}
		}
	}()
	first := r.snapshot().Version
	func() {
		defer func() {
			close(stop)
			if found := <-problems; len(found) > 0 {
				t.Error(found)
			}
		}()
		for round := range 4 {
			options, old := fmt.Sprintf(", replace: true, num_segments: %d", round+1), r.segments()
			r.setPolicy(declaring("column: id, name: btree_idx, type: "+[]string{"bitmap", "btree"}[round%2]+options,
				fmt.Sprintf("column: text, type: fts, params: {max_token_length: %d}", 20+round)+options,
				fmt.Sprintf("column: ts, type: zonemap, params: {rows_per_zone: %d}", 20+round)+options))
			r.pass()
			if slices.ContainsFunc(r.segments(), func(id string) bool { return slices.Contains(old, id) }) {
				t.Errorf("an old segment stayed: %v", r.segments())
			}
		}
	}()
	// The reader may have missed a version, and no version may lack an index.
	for _, version := range r.versions()[first:] {
		snap, err := table.Open(r.runner.Config.Store(r.Path)).ReadAt(t.Context(), version)
		must(t, err)
		if len(snap.Indices) != 3 || snap.Summary().UnindexedRows != 0 {
			t.Errorf("version %d: %+v", version, snap.Summary())
		}
	}
}

func TestBuildsSuitOlderApplications(t *testing.T) {
	for _, version := range []string{"0.34.0", "0.40.0"} {
		t.Run("lancedb "+version, func(t *testing.T) {
			r := newRig(t, lancetest.LanceDB(t, version).Create(t, tablePath(t), lancetest.Spec{Rows: 300}),
				declaring(everyType("num_segments: 2")...))
			r.Append(t, 300)
			r.ahead = 30 * day // a writer that comes by seldom still counts
			r.pass()
			if got := r.snapshot().Indices; len(got) != 8 {
				t.Fatalf("built %v", r.segments())
			}
			r.Check(t)
			r.Upsert(t, 590, 620)
			r.pass()
			r.Check(t)
			var found int // "my" is a stop word of the engine, but not of Lance 8
			r.Run(t, `
import lancedb, os
table = lancedb.connect(os.path.dirname(path)).open_table("t")
result = table.search("my", query_type="fts").limit(1000).to_arrow().num_rows`, &found)
			if version == "0.34.0" && found < 150 {
				t.Errorf(`a search for "my" found %d rows`, found)
			}
		})
	}
}

func TestNoBuildLocksOutAnOlderWriter(t *testing.T) {
	spec := lancetest.Spec{Rows: 600, RowsPerFragment: 300, StableRowIDs: true}
	indices := declaring("column: id, type: btree, num_segments: 2", "column: serial, type: bloomfilter", "column: text, type: fts")
	r := newRig(t, lancetest.LanceRelease(t, "13.0.0").Create(t, tablePath(t), spec), indices)
	r.With(lancetest.Lance(t)).Append(t, 1) // which makes that the engine
	expectAlert(t, r.pass(), `"id_idx" is not built`, `"serial_idx" is not built`, "locked out", "oldest_client: 15")
	r.index("text_idx")
	r.Upsert(t, 590, 610)
	r.Check(t)

	r = newRig(t, lancetest.LanceRelease(t, "13.0.0").Create(t, tablePath(t), spec), declaring(everyType("num_segments: 2")...))
	r.pass()
	r.expectSettled()
	r.Upsert(t, 590, 610)
	r.Check(t)

	r = create(t, spec, indices) // with no older client in sight
	r.pass()
	r.expectSettled()
	r.Upsert(t, 590, 610)
	r.Check(t)
}
