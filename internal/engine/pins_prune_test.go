package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/table"
)

func (s subject) count(pattern string) int {
	files, _ := filepath.Glob(s.Path + "/" + pattern)
	return len(files)
}

// rewrite replaces the table's data file, deletion file and index.
func (s subject) rewrite(round int) {
	s.Delete(s.t, round*10, round*10+5)
	s.compact(false, s.fragments())
}

func TestPruneFreesTheMiddleOfHistory(t *testing.T) {
	for _, release := range []string{engine.Pinned, "13.0.0"} {
		t.Run(release, func(t *testing.T) {
			s := createWith(t, lancetest.LanceRelease(t, release), "btree")
			if release != engine.Pinned {
				s.engine = oldest(t)
			}
			for round := range 4 {
				s.rewrite(round)
			}
			all := s.versions()
			last := all[len(all)-1]
			equal(t, "versions pruned", s.prune(all[2:len(all)-1]...).Versions, int64(len(all)-3))
			equal(t, "versions", s.versions(), []uint64{1, 2, last})
			equal(t, "data files", s.count("data/*"), 3+1)
			equal(t, "deletion files", s.count("_deletions/*"), 0)
			equal(t, "indices that have files", s.count("_indices/*/page_lookup.lance"), 2)
			s.Check(t)
			s.CheckVersion(t, 2)
		})
	}
}

// A client that probes upwards from the hint would stop at the gap.
func TestAStaleVersionHintBeforeAGapMisleadsNoClient(t *testing.T) {
	for _, v1Names := range []bool{false, true} {
		old := lancetest.LanceDB(t, "0.34.0")
		s := subject{Table: old.Create(t, t.TempDir()+"/t.lance", lancetest.Spec{Rows: 10, V1Names: v1Names}), t: t, engine: pinned}
		for range 6 {
			s.Append(t, 1)
		}
		s.prune(3, 4, 5)
		for _, client := range []*lancetest.Helper{old, lancetest.LanceDB(t, "0.40.0"), lancetest.Lance(t)} {
			for _, hint := range []int{2, 4} {
				file := s.Path + "/" + table.VersionsDir + "/latest_version_hint.json"
				must(t, os.WriteFile(file, fmt.Appendf(nil, `{"version":%d}`, hint), 0o644))
				s.With(client).Check(t)
			}
		}
	}
}

func TestPruneSparesTagsBranchesAndTheLatest(t *testing.T) {
	s := create(t, "btree")
	var marks []uint64
	for round := range 4 {
		s.rewrite(round)
		marks = append(marks, s.read().Version)
	}
	s.Tag(t, "kept", marks[0])
	s.Branch(t, "fork", marks[1])
	const onBranch = `branch = lance.dataset(path).checkout_version(("fork", None))` + "\n"
	s.Run(t, onBranch+`branch.insert(rows(1000, 1010))`, nil)

	s.prune(s.versions()...)
	equal(t, "versions", s.versions(), []uint64{marks[0], marks[1], marks[3]})
	s.Check(t)
	s.CheckVersion(t, marks[0])
	var problems []string
	s.Run(t, onBranch+`result = problems(Reader(branch), None, ["btree"])`, &problems)
	equal(t, "problems on the branch", problems, []string{})
}

func TestPruneOfNothingRemovesNothing(t *testing.T) {
	s := create(t)
	s.Append(t, 1)
	_, err := pinned.Prune(t.Context(), s.latest(), nil)
	wantText(t, err, "no versions")
	equal(t, "an unknown version", s.prune(99), engine.Pruned{})
	equal(t, "versions", s.versions(), []uint64{1, 2})
}
