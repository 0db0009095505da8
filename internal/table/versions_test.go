package table

import (
	"os"
	"slices"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
)

func TestAReaderThatStaysOpenSeesWhatANewOneDoes(t *testing.T) {
	table := create(t, lancetest.Spec{Rows: 10, V1Names: true})
	reader := open(table.Path)
	var snapshots []*Snapshot
	var lists [][]Version
	after := func(what string, change func()) {
		t.Helper()
		change()
		s, err := reader.Read(t.Context())
		if err != nil {
			t.Fatalf("after %s: %v", what, err)
		}
		equal(t, "the versions after "+what, s.Versions, read(t, table.Path).Versions)
		_, err = reader.Commits(t.Context(), s)
		must(t, err)
		snapshots = append(snapshots, s)
		lists = append(lists, slices.Clone(s.Versions))
	}
	for range 6 {
		after("an append", func() { table.Append(t, 1) })
	}
	third := table.Path + "/_versions/3.manifest"
	after("a gap", func() { must(t, os.Rename(third, table.Path+"/kept")) })
	after("an append past a gap", func() { table.Append(t, 1) })
	after("a version's return", func() { must(t, os.Rename(table.Path+"/kept", third)) })
	after("a clock that was set back", func() {
		table.Append(t, 1)
		must(t, os.Chtimes(table.Path+"/_versions/9.manifest", time.Time{}, time.Now().Add(-time.Hour)))
	})
	after("the move to the newer names", func() { table.Run(t, "lance.dataset(path).migrate_manifest_paths_v2()", nil) })
	after("an append under the newer names", func() { table.Append(t, 1) })
	after("a cleanup", func() { table.Cleanup(t) })
	for i, s := range snapshots {
		equal(t, "the versions of an earlier snapshot", s.Versions, lists[i])
	}
}

func TestFindVersionAgreesWithASearch(t *testing.T) {
	for _, numbers := range [][]uint64{nil, {5}, {1, 2, 3}, {2, 5, 6, 7}, {1, 2, 3, 9}, {1, 4, 5, 8, 9}} {
		var versions []Version
		for _, n := range numbers {
			versions = append(versions, Version{Number: n})
		}
		for n := range uint64(12) {
			want, present := slices.BinarySearch(numbers, n)
			got, found := FindVersion(versions, n)
			if got != want || found != present {
				t.Errorf("%d in %v: %d, %t", n, numbers, got, found)
			}
		}
	}
}

func TestAVersionThatCameAndWentBetweenTwoReadsIsForgotten(t *testing.T) {
	table := create(t, lancetest.Spec{Rows: 10, Indices: []string{"btree"}, V1Names: true})
	reader := open(table.Path)
	_, err := reader.Read(t.Context())
	must(t, err)
	table.Append(t, 1)
	_, err = reader.NamedSegments(t.Context())
	must(t, err)
	must(t, os.Remove(table.Path+"/_versions/3.manifest"))
	s, err := reader.Read(t.Context())
	must(t, err)
	reader.ForgetPruned(s)

	table.RebuildIndex(t, "btree_idx")
	named, err := reader.NamedSegments(t.Context())
	must(t, err)
	latest := read(t, table.Path)
	equal(t, "the version that takes its number", latest.Version, 3)
	equal(t, "whether its index is seen to be named", named[latest.SegmentIDs()[0]], true)
}
