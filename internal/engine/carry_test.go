package engine_test

import (
	"errors"
	"testing"
	"time"

	"go.uber.org/zap"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
)

// carry compacts as planned at an earlier version, and expects so many deletes to be carried.
func (s subject) carry(at engine.Table, reuse []byte, deferRemap bool, want int64, runs ...[]uint32) engine.Compacted {
	s.t.Helper()
	done, err := pinned.CompactOverDeletes(s.t.Context(), at, groups(runs...), deferRemap, reuse)
	must(s.t, err)
	if done.Carried == nil || *done.Carried != want {
		s.t.Fatalf("want %d carried deletes: %+v", want, done)
	}
	problems, err := pinned.Verify(s.t.Context(), s.latest(), engine.Checks{Compactions: []uint64{done.Version}})
	must(s.t, err)
	equal(s.t, "problems", len(problems), 0)
	s.Check(s.t)
	return done
}

func TestDeletesAreCarriedUnderEveryIndexAndJoinTheReuseIndex(t *testing.T) {
	s := create(t, lancetest.AllIndices...)
	s.DeleteEvery(t, 10, 0)
	at := s.latest()
	s.Delete(t, 95, 105)
	s.Upsert(t, 151, 154)
	s.Append(t, 10)
	done := s.carry(at, nil, true, 9+3, []uint32{0, 1})
	equal(t, "commits", done.Version, at.Version+3+2)
	equal(t, "fragments", s.fragments(), []uint32{2, 3, 4, 5})
	s.wantRuns([]uint32{2, 5})

	// The output of that compaction moves on.
	before := s.read()
	at = s.latest()
	s.Delete(t, 200, 210)
	s.Delete(t, 1, 3)
	s.carry(at, before.Reuse.Content(), true, 9+2, []uint32{2}, []uint32{5})
	s.Upsert(t, 0, 50)
	s.Check(t)
	after := s.read()
	equal(t, "deferred compactions", after.Reuse.Len(), 2)
	equal(t, "the version before the last", after.Reuse.Versions[1].Before, after.Version-2)
}

func TestASourceThatLosesAllItsRowsIsCarriedWithItsNeighbours(t *testing.T) {
	for _, stable := range []bool{false, true} {
		spec := threeFragments("btree", "fts", "ivf_flat")
		spec.StableRowIDs = stable
		s := subject{Table: lancetest.Lance(t).Create(t, t.TempDir()+"/t.lance", spec), t: t, engine: pinned}
		at := s.latest()
		s.Delete(t, 0, 100)
		s.Upsert(t, 100, 200)
		s.Append(t, 1)
		s.Optimize(t, 0)
		s.carry(at, nil, !stable, 200, []uint32{0, 1, 2})
	}
}

func TestCarriedRowsKeepTheirStableIDsAndLineage(t *testing.T) {
	spec := threeFragments(lancetest.AllIndices...)
	spec.StableRowIDs = true
	s := subject{Table: lancetest.Lance(t).Create(t, t.TempDir()+"/t.lance", spec), t: t, engine: pinned}
	s.Upsert(t, 10, 20)
	s.Optimize(t, 1)
	at := s.latest()
	s.Upsert(t, 15, 25)
	s.Delete(t, 250, 260)
	const lineage = `
		columns = ["id", "_rowid", "_row_created_at_version", "_row_last_updated_at_version"]
		result = str(lance.dataset(path).to_table(columns=columns).sort_by("id").to_pylist())`
	var before, after string
	s.Run(t, lineage, &before)
	_, err := pinned.CompactOverDeletes(t.Context(), at, groups([]uint32{0, 1, 2, 3}), false, nil)
	must(t, err)
	s.Run(t, lineage, &after)
	equal(t, "lineage", after, before)
	s.Optimize(t, 0)
	s.Check(t)
	s.Upsert(t, 0, 200)
	s.Check(t)
}

func TestLanceMovesALargeReuseIndexOfOursOutOfTheManifest(t *testing.T) {
	s := subject{Table: &lancetest.Table{Path: lancetest.TempDir(t) + "/t.lance"}, t: t}
	run := func(code string, result any) {
		lancetest.Lance(t).Call(t, code, map[string]any{"path": s.Path}, result)
	}
	run(`
		dataset = lance.write_dataset(pa.table({"n": range(1_800_000)}), path, max_rows_per_file=2_000_000)
		dataset.create_scalar_index("n", "BTREE")
		dataset.delete("n % 2 = 1")`, nil)
	at := s.latest()
	run(`lance.dataset(path).delete("n < 20000")`, nil)
	_, err := pinned.CompactOverDeletes(t.Context(), at, groups([]uint32{0}), true, nil)
	must(t, err)
	snap := s.read()
	if size := snap.Versions[len(snap.Versions)-1].Size; size > 10_000 || len(snap.Reuse.Content()) < 200<<10 {
		t.Fatalf("a manifest of %d bytes, and a reuse index of %d", size, len(snap.Reuse.Content()))
	}
	var found []int
	run(`result = lance.dataset(path).to_table(filter="n > 19995 AND n < 20005")["n"].to_pylist()`, &found)
	equal(t, "rows", found, []int{20000, 20002, 20004})
}

func TestAnyOtherChangeAbandonsTheCompaction(t *testing.T) {
	python := func(code string) func(subject) { return func(s subject) { s.Run(t, code, nil) } }
	for name, change := range map[string]func(subject){
		"a column replaced in place": func(s subject) { s.UpdateInPlace(t, 10, 20) },
		"a new column":               python(`lance.dataset(path).add_columns({"more": "id"})`),
		"a new column of nulls":      python(`lance.dataset(path).add_columns(pa.field("more", pa.int64()))`),
		"a dropped column":           python(`lance.dataset(path).drop_columns(["extra"])`),
		"another compaction":         func(s subject) { s.Compact(t, false, 0) },
		"a deferred compaction":      func(s subject) { s.Compact(t, true, 2) },
		"an index build":             func(s subject) { s.RebuildIndex(t, "btree_idx") },
		"a pruned history":           func(s subject) { s.Cleanup(t) },
		"a restore that undoes a delete": func(s subject) {
			s.Run(t, `lance.dataset(path, version=3).restore()`, nil)
			s.Run(t, `lance.dataset(path).delete("id in (3, 4, 250)")`, nil)
		},
	} {
		s := create(t, "btree")
		s.Run(t, `lance.dataset(path).add_columns({"extra": "id"})`, nil)
		s.Delete(t, 0, 1)
		s.Delete(t, 250, 251)
		at := s.latest()
		s.Delete(t, 3, 4)
		change(s)
		before := s.fragments()
		_, err := pinned.CompactOverDeletes(t.Context(), at, groups([]uint32{0, 1}), true, nil)
		if !errors.Is(err, engine.ErrConflict) {
			t.Errorf("%s: got %v, want a conflict", name, err)
		}
		equal(t, "fragments after "+name, s.fragments(), before)
	}
}

func TestAnOverlayAbandonsTheCompaction(t *testing.T) {
	t.Setenv("LANCE_ENABLE_UNSTABLE_DATA_OVERLAY_FILES", "1")
	s := createWith(t, lancetest.Lance(t).Fork(t))
	reading := engine.New(engine.Options{Timeout: time.Minute, Idle: time.Minute}, zap.NewNop())
	defer reading.Close()
	at := s.latest()
	s.Delete(t, 3, 4)
	s.Run(t, `
		dataset = lance.dataset(path)
		with lance.file.LanceFileWriter(path + "/data/overlay.lance", version=dataset.data_storage_version) as writer:
		    writer.write_batch(pa.table({"kind": [7]}))
		overlay = lance.LanceOperation.DataOverlayFile(lance.fragment.DataFile.create(dataset, "overlay.lance"), [50])
		operation = lance.LanceOperation.DataOverlay([lance.LanceOperation.DataOverlayGroup(0, [overlay])])
		lance.LanceDataset.commit(path, operation, read_version=dataset.version)`, nil)
	_, err := reading.CompactOverDeletes(t.Context(), at, groups([]uint32{0, 1}), false, nil)
	if !errors.Is(err, engine.ErrConflict) {
		t.Fatalf("got %v, want a conflict", err)
	}
	equal(t, "fragments", s.fragments(), []uint32{0, 1, 2})
}

func TestAnotherCompactionOfUnindexedSourcesIsNotTakenForADelete(t *testing.T) {
	s := create(t)
	at := s.latest()
	s.Delete(t, 3, 4)
	s.Compact(t, false, 0)
	_, err := pinned.CompactOverDeletes(t.Context(), at, groups([]uint32{0, 1, 2}), false, nil)
	if !errors.Is(err, engine.ErrConflict) {
		t.Fatalf("got %v, want a conflict", err)
	}
	s.Check(t)
}

func TestAGroupThatLosesTakesNoOtherWithIt(t *testing.T) {
	s := create(t, "btree")
	s.Append(t, 100)
	s.Append(t, 100)
	at := s.latest()
	s.Delete(t, 0, 5)
	done, err := pinned.Compact(t.Context(), at, groups([]uint32{0, 1, 2}, []uint32{3, 4}), false)
	must(t, err)
	equal(t, "groups", done.Groups, []int{1})
	equal(t, "fragments", s.fragments(), []uint32{0, 1, 2, 5})
	s.Check(t)
}
