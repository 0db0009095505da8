package lancetest

import (
	"maps"
	"strings"
	"testing"
	"time"
)

func TestModelFollowsEveryWrite(t *testing.T) {
	dir := t.TempDir()
	table := Lance(t).Create(t, dir+"/db/t.lance", Spec{Rows: 300, RowsPerFragment: 100, Indices: AllIndices})
	table.With(Lance(t).Fork(t)).Append(t, 50)
	table.Upsert(t, 340, 360)
	table.Delete(t, 10, 20)
	table.DeleteEvery(t, 9, 1)
	table.Optimize(t, 0)
	table.Compact(t, true, 0, 1)
	table.RebuildIndex(t, "btree_idx")
	table.Tag(t, "old", 9)
	table.Branch(t, "b", 9)
	table.SetConfig(t, "k", "v")
	table.Detach(t)
	table.Cleanup(t)
	table.Check(t)
	table.CheckVersion(t, 9)
	table.Clone(t, dir+"/c.lance").Check(t)

	table.Run(t, `lance.dataset(path).delete("id = 3"); lance.dataset(path).drop_index("fts_idx")`, nil)
	problems := strings.Join(table.Problems(t), "\n")
	for _, want := range []string{"scan:", "kind = 3: lost 1 ", "nearest: lost 1 ", "fts: the index is gone"} {
		if !strings.Contains(problems, want) {
			t.Errorf("no %q among the problems:\n%s", want, problems)
		}
	}
}

func TestLanceDBClients(t *testing.T) {
	for _, version := range []string{"0.40.0", "0.34.0"} {
		spec := Spec{Rows: 300, RowsPerFragment: 150, Indices: []string{"btree", "fts", "ivf_pq"}}
		table := LanceDB(t, version).Create(t, t.TempDir()+"/t.lance", spec)
		table.Append(t, 20)
		table.Delete(t, 5, 15)
		table.Upsert(t, 100, 110)
		table.OptimizeDB(t)
		table.Check(t)
		table.CheckVersion(t, 5)
	}
}

func TestFilesSeesAChangeOfTime(t *testing.T) {
	dir := Fixture(t, "new_stable")
	before := Files(t, dir)
	if !maps.Equal(before, Files(t, dir)) {
		t.Fatal("reading the files changed them")
	}
	Age(t, dir+"/t.lance/_versions", time.Hour)
	after := Files(t, dir)
	if after["t.lance/_versions"] == before["t.lance/_versions"] || after["t.lance/data"] != before["t.lance/data"] {
		t.Error("Age must change the directory given, and no other")
	}
}
