package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"lancekeeper/internal/demo"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
)

func TestDemo(t *testing.T) {
	var result demo.Result
	newHost(t).runJSON(&result, "demo")
	before, after := result.Before, result.After
	if after.UnindexedRows != 0 || before.UnindexedRows == 0 || after.Fragments*5 > before.Fragments ||
		after.IndexDirs >= before.IndexDirs || after.DiskBytes >= before.DiskBytes || after.Rows <= before.Rows {
		t.Errorf("%+v became %+v", before, after)
	}
	for _, query := range []string{"key", "text", "vector"} {
		if before.QueryMillis[query] <= 0 || after.QueryMillis[query] <= 0 {
			t.Errorf("the %s query was not timed", query)
		}
	}
}

func TestPlanAndInspectNeedNoEngineAndWriteNothing(t *testing.T) {
	h := newHost(t)
	h.setPolicy("defaults:\n  optimize_indices: {min_unindexed_rows: 5}")
	tb := h.create("t.lance", lancetest.Spec{Rows: 900, RowsPerFragment: 100, Indices: []string{"btree"}})
	tb.Append(t, 10)
	tb.Delete(t, 0, 3)
	must(t, os.Rename(tb.Path, filepath.Join(h.root, "a \x1b[31m b.lance")))
	h.env = append(h.env, "PATH=", "LANCEKEEPER_CACHE_DIR="+filepath.Join(h.dir, "cache"))
	before := lancetest.Files(t, h.dir)

	stdout, _ := h.run(0, "plan", "--config", h.policy)
	expectText(t, stdout,
		`a \x1b[31m b.lance`, "would run", "rewrite 9 fragments", "10 unindexed rows", "policy.yaml:3", "first saw the table")
	var found struct {
		Version, Rows, Fragments int
		DeletedRows              int  `json:"deleted_rows"`
		ReuseVersions            *int `json:"reuse_versions"`
		Indices                  []struct {
			Name, Type string
			Columns    []string
			Segments   int
			Indexed    int `json:"indexed_rows"`
			Unindexed  int `json:"unindexed_rows"`
		}
	}
	h.runJSON(&found, "inspect", "file://"+h.root+"/a%20%1b%5b31m%20b.lance/")
	x := found.Indices[0]
	if found.Version != 4 || found.Rows != 907 || found.Fragments != 10 || found.DeletedRows != 3 || *found.ReuseVersions != 0 ||
		x.Name != "btree_idx" || x.Type != "btree" || x.Columns[0] != "id" || x.Segments != 1 || x.Indexed != 897 || x.Unindexed != 10 {
		t.Errorf("inspect: %+v", found)
	}
	if !maps.Equal(before, lancetest.Files(t, h.dir)) {
		t.Error("something was written")
	}

	stdout, _ = h.run(1, "once", "--config", h.policy)
	expectText(t, stdout, "Python 3.10")
}

func TestSingleActions(t *testing.T) {
	h := newHost(t)
	tb := h.create("t.lance", lancetest.Spec{Rows: 600, RowsPerFragment: 200, Indices: three})
	tb.Append(t, 10)
	act := func(args ...string) {
		t.Helper()
		before := lancetest.Files(t, tb.Path)
		stdout, _ := h.run(0, append(args, "--dry-run")...)
		if expectText(t, stdout, "would run"); !maps.Equal(before, lancetest.Files(t, tb.Path)) {
			t.Fatalf("the dry run of %v changed the table", args)
		}
		h.run(0, args...)
		tb.Check(t)
	}
	act("optimize-indices", tb.Path, "--num-indices-to-merge", "1")
	act("compact", "--defer-index-remap", "true", "tables/t.lance")
	if got := h.inspect(tb.Path); got.Fragments != 1 || got.UnindexedRows != 0 || got.ReuseVersions != 1 {
		t.Fatalf("%+v", got)
	}
	act("remap", tb.Path)
	act("prune", tb.Path, "--keep", "0s", "--keep-versions=1", "--allow-short-retention")
	if got := h.inspect(tb.Path); got.ReuseVersions != 0 || got.Versions != 1 {
		t.Fatalf("%+v", got)
	}
}

func TestSweepAndItsDryRunListTheSameDirectories(t *testing.T) {
	h := newHost(t)
	path := filepath.Join(lancetest.Fixture(t, "old_husks"), "t.lance")
	lancetest.Age(t, path, 8*24*time.Hour)
	var planned struct{ Directories []string }
	var done struct{ Runs []state.Run }
	h.runJSON(&planned, "sweep", path, "--dry-run")
	h.runJSON(&done, "sweep", path)
	left, err := os.ReadDir(filepath.Join(path, "_indices"))
	must(t, err)
	if len(planned.Directories) != 7 || !slices.Equal(planned.Directories, done.Runs[0].Removed) || len(left) != 4 {
		t.Errorf("planned %v, removed %v, left %v", planned.Directories, done.Runs[0].Removed, left)
	}
}

func TestMistakesNameTheirCauseAndSetTheExitStatus(t *testing.T) {
	h := newHost(t)
	h.setPolicy("")
	path, excluded := h.create("t.lance", small).Path, h.create("excluded.lance", small).Path
	must(t, os.WriteFile(filepath.Join(h.dir, "bad.yaml"), []byte("wrokers: 2\ntables:\n  - path: tables\n    cooldown: 60\n"), 0o600))
	for _, c := range []struct {
		status int
		args   []string
		says   []string
	}{
		{2, []string{"check", "--config", "bad.yaml"}, []string{"bad.yaml:1", `"workers"`, "bad.yaml:4", "60s"}},
		{2, []string{"run", "--config", "absent.yaml"}, []string{"absent.yaml"}},
		{2, []string{"run"}, []string{"--config"}},
		{2, []string{"frobnicate"}, []string{"unknown command"}},
		{2, []string{"once", "tables", "--only", "vacuum"}, []string{"vacuum", "sweep"}},
		{2, []string{"prune", path}, []string{"--keep"}},
		{2, []string{"prune", path, "--keep", "1m"}, []string{"--allow-short-retention"}},
		{2, []string{"compact", path, "--deleted-ratio", "7"}, []string{"--deleted-ratio", "0.1"}},
		{2, []string{"inspect"}, []string{"--help"}},
		{2, []string{"inspect", "oss://bucket/t.lance"}, []string{"oss://"}},
		{2, []string{"engine", "install", "--lance-version", "8.0.0"}, []string{"too old"}},
		{1, []string{"plan", "absent"}, []string{"absent"}},
		{1, []string{"compact", excluded, "--config", h.policy}, []string{"excludes"}},
		{1, []string{"optimize-indices", path, "--index-names", "typo"}, []string{`"typo"`}},
		{1, []string{"notify", path, "--nats", "nats://" + freeAddress(t)}, []string{"NATS"}},
		{0, []string{"check", "--config", h.policy}, []string{"covers 1 table"}},
		{0, []string{"engine", "info"}, []string{"installed and working"}},
		{0, []string{"version"}, []string{"pylance"}},
	} {
		stdout, stderr := h.run(c.status, c.args...)
		expectText(t, stdout+stderr, c.says...)
	}
}
