package pass

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

// Without stop words, a text index is not rebuilt to store them.
const plainTextIndex = `lance.dataset(path).create_scalar_index("text", "INVERTED", name="fts_idx", remove_stop_words=False)`

// createOld has an old release write three fragments and index them. The pinned one does the rest.
func createOld(t *testing.T, old *lancetest.Helper, indices []string, defaults string) *rig {
	t.Helper()
	r := create(t, lancetest.Spec{Rows: 300}, defaults)
	old.Call(t, `
import shutil
shutil.rmtree(path)
lance.write_dataset(rows(0, 300), path, max_rows_per_file=100)
for kind in indices:
    build_index(path, kind)`, map[string]any{"path": r.Path, "indices": indices}, nil)
	return r
}

func TestIndicesWithTheTypeURLsOfLance036StillAnswerAfterUpkeep(t *testing.T) {
	old := lancetest.OldLance(t, "0.36.0")
	const upkeep = "cooldown: 0, oldest_client: 15, compact: {enabled: false}"
	newTable := func(t *testing.T) *rig {
		r := createOld(t, old, []string{"btree", "bitmap", "label_list", "ngram"}, upkeep)
		r.With(old).Run(t, plainTextIndex, nil)
		r.Append(t, 1000)
		return r
	}
	t.Run("updated", func(t *testing.T) {
		r := newTable(t)
		for range 2 {
			r.expectRuns(r.pass(), policy.OptimizeIndices)
			r.Check(t)
			r.Append(t, 1000)
		}
		if got := len(r.index("btree_idx").Segments); got != 2 {
			t.Fatalf("%d segments: only the first update needs to merge", got)
		}
		var found int
		r.With(old).Run(t, `result = lance.dataset(path).count_rows("id >= 7")`, &found)
		if found != r.Rows()-7 {
			t.Fatalf("the old release finds %d rows", found)
		}
	})
	t.Run("left mixed", func(t *testing.T) {
		r := newTable(t)
		r.With(old).RebuildIndex(t, "zonemap_idx")
		r.Append(t, 10)
		r.Optimize(t, 0)
		var checks engine.Checks
		for _, kind := range []string{"btree", "bitmap", "label_list", "ngram", "zonemap"} {
			checks.Lookups = append(checks.Lookups, engine.Lookup{Index: kind + "_idx", Type: kind, Fragments: []uint32{0}})
		}
		problems, err := sharedEngine.Verify(t.Context(), engine.Table{URI: r.Path, Version: r.snapshot().Version}, checks)
		if err != nil || len(problems) != len(checks.Lookups) {
			t.Fatalf("the check finds %+v, %v", problems, err)
		}
		r.setPolicy("cooldown: 1h")
		r.ahead = 8 * day // the old writer has gone
		r.pass()
		r.Check(t)
		r.expectSound()
	})
}

func TestAnOldTextIndexGoesOnMerging(t *testing.T) {
	old := lancetest.OldLance(t, "0.36.0")
	r := createOld(t, old, []string{}, "")
	r.With(old).Run(t, plainTextIndex, nil)
	// The merge brings the type up to date, and leaves the format.
	r.Append(t, 10)
	r.Optimize(t, 1)
	r.Append(t, 10)
	r.Optimize(t, 0)
	r.setPolicy("cooldown: 0, oldest_client: 15, compact: {enabled: false}, optimize_indices: {min_unindexed_rows: 1, max_segments: 1}")
	r.Append(t, 10)
	if got := r.pass().Table; got.Segments != 1 || got.UnindexedRows != 0 {
		t.Fatalf("left %+v", got)
	}
	r.expectSound()
}

func TestALegacyTextIndexStaysInPlaceUntilAnUpdateRebuildsIt(t *testing.T) {
	r := createOld(t, lancetest.OldLance(t, "0.25.0"), []string{"fts"}, compactingAll+", oldest_client: 15")
	r.ahead = 8 * day // the old writer has gone
	expectFailure(t, r.try(r.rules()), policy.Compact, "fts_idx", "cannot remap", "create-index")
	if files := glob(filepath.Join(r.Path, "data")); len(files) != 3 {
		t.Fatalf("the refused compaction wrote to %v", files)
	}
	r.expectSound()

	r.Append(t, 1000)
	r.ahead += time.Hour
	r.now(policy.OptimizeIndices)
	r.pass()
	r.expectShape(1, 0)
	r.Check(t)
}

func TestAnOldApplicationIsToldWhyItsRQIndexKeepsRowsInPlace(t *testing.T) {
	tb := lancetest.LanceRelease(t, "4.0.2").Create(t, tablePath(t), lancetest.Spec{Rows: 900, RowsPerFragment: 300})
	tb.Run(t, `lance.dataset(path).create_index("vector", "IVF_RQ", "rq", num_partitions=1)`, nil)
	r := newRig(t, tb, compactingAll)
	report := r.try(r.rules())
	expectFailure(t, report, policy.Compact, `"rq"`, "IVF_RQ", "upgrade the application to Lance 8")
	if report.Table.Fragments != 3 || strings.Contains(report.Runs[0].Error, "create-index") {
		t.Fatalf("%+v", report.Runs)
	}
}

func TestATableWhoseWriterRecordedNoRowCountsIsSound(t *testing.T) {
	r := create(t, lancetest.Spec{}, compactingAll+", oldest_client: 15, "+pruning)
	lancetest.OldLance(t, "0.7.5").Call(t, `
import shutil
shutil.rmtree(path)
lance.write_dataset(pa.table({"x": range(100)}), path).delete("x >= 10 and x < 20")`, map[string]any{"path": r.Path}, nil)
	r.expectSound()

	r.Run(t, `lance.write_dataset(pa.table({"x": [100, 101]}), path, mode="append")`, nil)
	r.pass()
	r.ahead += day
	r.expectRuns(r.pass(), policy.Prune)
	r.expectSound()
	var same bool
	r.Run(t, `result = lance.dataset(path).to_table()["x"].to_pylist() == [*range(10), *range(20, 102)]`, &same)
	if !same {
		t.Fatal("the rows changed")
	}
}
