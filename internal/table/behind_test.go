package table

import (
	"os"
	"testing"

	"lancekeeper/internal/lancetest"
)

// behindByName says for each segment of each index whether it is behind.
func behindByName(t *testing.T, path string, distrust bool) map[string][]bool {
	t.Helper()
	s := read(t, path)
	must(t, open(path).DateReuse(t.Context(), s))
	behind, byName := s.Behind(distrust), map[string][]bool{}
	for _, x := range s.Indices {
		for _, segment := range x.Segments {
			byName[x.Name] = append(byName[x.Name], behind[segment.UUID])
		}
	}
	return byName
}

func TestBehindUntilRebuilt(t *testing.T) {
	table := create(t, lancetest.Spec{Rows: 200, RowsPerFragment: 100, Indices: []string{"btree", "fts"}})
	table.Append(t, 50)
	table.Optimize(t, 0)
	table.Compact(t, true, 0, 1)
	want := map[string][]bool{"btree_idx": {true, false}, "fts_idx": {true, false}}
	equal(t, "after the compaction", behindByName(t, table.Path, false), want)
	table.SetConfig(t, "any", "commit")
	equal(t, "once the bitmaps are saved translated", behindByName(t, table.Path, false), want)

	table.RebuildIndex(t, "btree_idx")
	want["btree_idx"] = []bool{false}
	equal(t, "after a rebuild", behindByName(t, table.Path, false), want)
	equal(t, "with distrust", behindByName(t, table.Path, true)["btree_idx"], []bool{true})

	table.Delete(t, 0, 10)
	table.Compact(t, true)
	equal(t, "after a chained compaction", behindByName(t, table.Path, false)["btree_idx"], []bool{true})
	equal(t, "Disturbed", read(t, table.Path).Disturbed(), false)
}

func TestDateReuseFindsTheLastVersionWithoutIt(t *testing.T) {
	table := create(t, lancetest.Spec{Rows: 200, RowsPerFragment: 100, Indices: []string{"btree"}})
	table.Run(t, `
d, options = lance.dataset(path), {"defer_index_remap": True}
results = [task.execute(d) for task in Compaction.plan(d, options).tasks]
for n in range(3):
    set_config(path, "n", str(n))
Compaction.commit(d, results, options)
set_config(path, "n", "later")`, nil)
	s := read(t, table.Path)
	// Lance records the version that reserved the fragments. Pretend that the
	// three commits landed after that one, which no test can arrange.
	s.Reuse.Versions[0].Before -= 3
	must(t, open(table.Path).DateReuse(t.Context(), s))
	equal(t, "Before", s.Reuse.Versions[0].Before, s.Version-2)
}

func TestDisturbedByAnOrdinaryCompaction(t *testing.T) {
	table := lancetest.LanceRelease(t, "13.0.0").Create(t, t.TempDir()+"/t.lance",
		lancetest.Spec{Rows: 300, RowsPerFragment: 100, Indices: []string{"btree"}})
	table.Compact(t, true, 0, 1)
	equal(t, "Disturbed before", read(t, table.Path).Disturbed(), false)
	table.DeleteEvery(t, 3, 0)
	table.Compact(t, false)
	equal(t, "Disturbed after", read(t, table.Path).Disturbed(), true)
	equal(t, "behind", behindByName(t, table.Path, false)["btree_idx"], []bool{true})
}

func TestOnlyHistoryTellsAnEmptiedFragmentFromADisturbedOne(t *testing.T) {
	for name, empty := range map[string]func(*lancetest.Table, testing.TB, int, int){
		"delete": (*lancetest.Table).Delete, "upsert": (*lancetest.Table).Upsert,
	} {
		t.Run(name, func(t *testing.T) {
			table := create(t, lancetest.Spec{Rows: 400, RowsPerFragment: 100, Indices: []string{"btree", "fts"}})
			table.Compact(t, true, 0, 1)
			empty(table, t, 0, 200)
			table.Append(t, 10)
			table.Optimize(t, 1)
			table.Check(t)
			equal(t, "Disturbed", read(t, table.Path).Disturbed(), false)
			table.Cleanup(t)
			equal(t, "Disturbed, once that write is pruned", read(t, table.Path).Disturbed(), true)
		})
	}
}

func TestAWriteThatARestoreUndidExcusesNoCompaction(t *testing.T) {
	table := lancetest.LanceRelease(t, "13.0.0").Create(t, t.TempDir()+"/t.lance",
		lancetest.Spec{Rows: 300, RowsPerFragment: 100, Indices: []string{"btree"}})
	table.Compact(t, true, 0, 1)
	table.DeleteEvery(t, 3, 0)
	table.Run(t, `
sound = lance.dataset(path).version
d = lance.dataset(path)
d.optimize.compact_files()
harmed = d.version
lance.dataset(path, version=sound).restore()
delete(path, "id < 200")
lance.dataset(path, version=harmed).restore()`, nil)
	equal(t, "Disturbed", read(t, table.Path).Disturbed(), true)
}

func TestLargeReuseIndexIsReadFromItsFile(t *testing.T) {
	table := create(t, lancetest.Spec{})
	// Scattered deletions make the record of the surviving rows large.
	table.Run(t, `
import numpy
kinds = numpy.random.default_rng(1).integers(0, 2, 2000000, dtype="int8")
lance.write_dataset(pa.table({"kind": kinds}), path, mode="overwrite").create_scalar_index("kind", "BITMAP")
delete(path, "kind = 0")`, nil)
	table.Compact(t, true)
	s := compareWithLance(t, table)
	equal(t, "reuse versions", s.Reuse.Len(), 1)
	must(t, os.Truncate(table.Path+"/"+IndexDir(s.Reuse.UUID)+"/details.binpb", 100))
	_, err := open(table.Path).Read(t.Context())
	wantDamaged(t, "a short reuse file", err)
}
