package engine_test

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/table"
)

var (
	//go:embed testdata/column_types.py
	columnTypes string
	//go:embed testdata/blob_kinds.py
	blobKinds string
)

// written evaluates a call of a function of source, which writes a table at "path".
func written(t *testing.T, source, call string, result any) string {
	t.Helper()
	path := filepath.Join(lancetest.TempDir(t), "t.lance")
	lancetest.Lance(t).Call(t, source+"\nresult = "+call, map[string]any{"path": path}, result)
	return path
}

func wantSound(t *testing.T, at engine.Table, checks engine.Checks) {
	t.Helper()
	problems, err := pinned.Verify(t.Context(), at, checks)
	if err != nil || len(problems) > 0 {
		t.Fatalf("a sound table gives %+v, %v", problems, err)
	}
}

func wantDamage(t *testing.T, at engine.Table, checks engine.Checks, text string) engine.Problem {
	t.Helper()
	problems, err := pinned.Verify(t.Context(), at, checks)
	if err != nil || len(problems) != 1 || !strings.Contains(problems[0].Text, text) {
		t.Fatalf("got %+v, %v; want one problem with %q", problems, err, text)
	}
	return problems[0]
}

func TestEveryIndexOnEveryColumnTypeIsSoundUntilItLosesRows(t *testing.T) {
	for _, c := range []struct {
		built, options, kind string
		columns              int
		// unserved are the columns on which no query uses the index, so that it cannot give a wrong answer.
		unserved []string
	}{
		{"BTREE", "{}", "btree", 60, nil},
		{"BITMAP", "{}", "bitmap", 60, nil},
		{"ZONEMAP", "{}", "zonemap", 74, nil},
		{"BLOOMFILTER", "{}", "bloomfilter", 46, []string{"struct.When", "struct.`a.b`"}},
		{"LABEL_LIST", "{}", "label_list", 8, nil},
		{"NGRAM", "{}", "ngram", 9, []string{"struct.`a.b`"}},
		{"FM", "{}", "fm", 13, []string{"binary", "binary_view", "json", "large_binary", "struct.`a.b`"}},
		{"MINHASHLSH", "{}", "minhashlsh", 9, nil},
		{"RTREE", "{}", "rtree", 2, nil},
		{"JSON", `{"target_index_type": "btree", "path": "a"}`, "json", 3, nil},
		{"INVERTED", "{}", "fts", 14, nil},
		{"INVERTED", `{"base_tokenizer": "raw"}`, "fts", 14, nil},
		{"INVERTED", `{"base_tokenizer": "ngram"}`, "fts", 14, nil},
		{"INVERTED", `{"document_granularity": "list_element"}`, "fts", 4, nil},
		{"IVF_FLAT", "{}", "vector", 8, nil},
		{"IVF_PQ", `{"num_sub_vectors": 2, "max_iters": 2}`, "vector", 7, nil},
		{"IVF_HNSW_SQ", "{}", "vector", 7, nil},
		{"IVF_RQ", "{}", "vector", 7, nil},
	} {
		t.Run(c.built+c.options, func(t *testing.T) {
			var table struct {
				Sound, Faulty uint64
				Indices       []string
			}
			path := written(t, columnTypes, fmt.Sprintf("write_indexed(path, %q, %s)", c.built, c.options), &table)
			equal(t, "columns that Lance indexed", len(table.Indices), c.columns)
			var checks engine.Checks
			for _, name := range table.Indices {
				checks.Lookups = append(checks.Lookups, engine.Lookup{Index: name, Type: c.kind, Fragments: []uint32{1}})
			}
			wantSound(t, engine.Table{URI: path, Version: table.Sound}, checks)

			problems, err := pinned.Verify(t.Context(), engine.Table{URI: path, Version: table.Faulty}, checks)
			must(t, err)
			for _, name := range table.Indices {
				found := slices.ContainsFunc(problems, func(p engine.Problem) bool { return p.Index == name })
				equal(t, "fault found in "+name, found, !slices.Contains(c.unserved, name))
			}
		})
	}
}

func TestACompactionIsComparedBitForBitInEveryColumnType(t *testing.T) {
	var table struct {
		Sound  uint64
		Faulty map[string]uint64
	}
	path := written(t, columnTypes, "write_compacted(path)", &table)
	equal(t, "columns", len(table.Faulty), 72)
	wantSound(t, engine.Table{URI: path, Version: table.Sound}, engine.Checks{Compactions: []uint64{table.Sound}, Rows: engine.AllRows})
	for column, version := range table.Faulty {
		problem := wantDamage(t, engine.Table{URI: path, Version: version}, engine.Checks{Compactions: []uint64{version}}, column)
		equal(t, "unreadable", problem.Unreadable, false)
	}
}

func TestTheOldestEngineChecksItsOwnCompaction(t *testing.T) {
	s := createWith(t, lancetest.LanceRelease(t, "13.0.0"), lancetest.AllIndices...)
	s.engine = oldest(t)
	s.compact(false, s.fragments())
	s.optimize(0)
	snap := s.read()
	checks := engine.Checks{Compactions: []uint64{snap.Version - 1}, Rows: engine.AllRows}
	for _, x := range snap.Indices {
		checks.Lookups = append(checks.Lookups, engine.Lookup{Index: x.Name, Type: x.Type, Fragments: s.fragments()})
	}
	problems, err := s.engine.Verify(t.Context(), s.latest(), checks)
	must(t, err)
	equal(t, "problems", len(problems), 0)
}

// spoil runs check with a file cut short by a byte, and again without the file.
func spoil(t *testing.T, file string, check func()) {
	t.Helper()
	data, err := os.ReadFile(file)
	must(t, err)
	must(t, os.Truncate(file, int64(len(data)-1)))
	check()
	must(t, os.Remove(file))
	check()
	must(t, os.WriteFile(file, data, 0o600))
}

func TestAMissingOrShortPayloadOfAnyKindIsDamage(t *testing.T) {
	for shape, count := range map[string]int{"plain": 6, "struct": 6, "list": 6, "v1": 2} {
		t.Run(shape, func(t *testing.T) {
			var files []string
			at := engine.Table{URI: written(t, blobKinds, fmt.Sprintf("write_blobs(path, %q)", shape), &files), Version: 2}
			equal(t, "payload files", len(files), count)
			everyFileCounts := func() {
				for _, depth := range []engine.Depth{engine.LastRows, engine.AllRows} {
					wantSound(t, at, engine.Checks{Rows: depth})
					for _, file := range files {
						spoil(t, file, func() { wantDamage(t, at, engine.Checks{Rows: depth}, "fragment") })
					}
				}
			}
			everyFileCounts()

			done, err := pinned.Compact(t.Context(), at, groups([]uint32{0, 1}), false)
			must(t, err)
			at.Version = done.Version
			for range 10 {
				wantSound(t, at, engine.Checks{Compactions: []uint64{at.Version}, Rows: engine.LastRows})
			}
		})
	}
}

func TestACompactionThatChangesPayloadsIsDamage(t *testing.T) {
	for _, shape := range []string{"plain", "struct", "list", "v1"} {
		var version uint64
		path := written(t, blobKinds, fmt.Sprintf("swap_payloads(path, %q)", shape), &version)
		wantDamage(t, engine.Table{URI: path, Version: version}, engine.Checks{Compactions: []uint64{version}}, "blob")
	}
}

func (s subject) dataFile(fragment int) (file string) {
	s.Run(s.t, fmt.Sprintf("result = path + '/data/' + lance.dataset(path).get_fragment(%d).metadata.files[0].path", fragment), &file)
	return file
}

func (s subject) segmentDir(x table.Index) string {
	return filepath.Join(s.Path, "_indices", x.Segments[0].UUID.String())
}

func (s subject) indexFiles(x table.Index) []string {
	files, err := filepath.Glob(filepath.Join(s.segmentDir(x), "*"))
	must(s.t, err)
	return files
}

// refuse puts a link to itself in a file's place, which the system refuses to open even for root.
func refuse(t *testing.T, file string) {
	t.Helper()
	must(t, os.RemoveAll(file))
	must(t, os.Symlink(file, file))
}

func TestWhatCannotBeCheckedIsNeitherSoundNorDamaged(t *testing.T) {
	s := create(t, "btree")
	at := s.latest()
	wantUnchecked := func(checks engine.Checks, proven int, cause string) {
		t.Helper()
		problems, err := pinned.Verify(t.Context(), at, checks)
		if !errors.Is(err, engine.ErrUnchecked) || len(problems) != proven {
			t.Fatalf("got %+v, %v", problems, err)
		}
		wantText(t, err, "could not check", cause)
	}
	lookup := func(name, kind string) engine.Checks {
		return engine.Checks{Lookups: []engine.Lookup{{Index: name, Type: kind, Fragments: []uint32{0}}}}
	}
	wantUnchecked(lookup("btree_idx", "future"), 0, `type 'future'`)
	wantUnchecked(lookup("other_idx", "btree"), 0, "does not list")
	wantUnchecked(lookup("btree_idx", "label_list"), 0, "AttributeError")
	wantUnchecked(engine.Checks{Compactions: []uint64{at.Version}}, 0, "no record of a compaction")

	refuse(t, s.segmentDir(s.read().Indices[0]))
	wantUnchecked(lookup("btree_idx", "btree"), 0, "symbolic links")
	refuse(t, s.dataFile(1))
	wantUnchecked(engine.Checks{Rows: engine.LastRows}, 0, "symbolic links")
	must(t, os.Remove(s.dataFile(2)))
	wantUnchecked(engine.Checks{Rows: engine.LastRows}, 1, "fragment 1")

	must(t, os.RemoveAll(s.Path))
	wantUnchecked(engine.Checks{Rows: engine.LastRows}, 0, "not found")
}
