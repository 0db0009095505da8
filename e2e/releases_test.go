package e2e

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

func TestOneDaemonKeepsTablesOfThreeReleases(t *testing.T) {
	h := newHost(t)
	h.setPolicy(quickly + "workers: 3")
	tables := map[lance.Release]*lancetest.Table{}
	for _, release := range []lance.Release{"4.0.2", "8.0.1", "15.0.0"} {
		path := filepath.Join(h.root, "lance"+string(release.Line())+".lance")
		spec := lancetest.Spec{Rows: 900, RowsPerFragment: 100, Indices: []string{"btree", "fts"}}
		tables[release] = lancetest.LanceRelease(t, string(release)).Create(t, path, spec)
	}
	daemon := h.start()
	for _, tb := range tables {
		tb.Upsert(t, 880, 920)
	}
	for _, tb := range tables {
		eventually(t, tb.Path+" is tidy", func() bool {
			got := h.inspect(tb.Path)
			return got.UnindexedRows == 0 && got.Fragments < 9
		})
	}
	daemon.stop()
	for release, tb := range tables {
		var found struct {
			Writer  lance.Release
			Clients policy.Clients
		}
		h.runJSON(&found, "inspect", tb.Path, "--config", h.policy)
		if found.Writer.Line() != release.Line() || found.Clients.Engine != string(release) {
			t.Errorf("the table of Lance %s: %+v", release, found)
		}
		stdout, _ := h.run(0, "plan", tb.Path)
		expectText(t, stdout, "used with Lance "+string(release.Line())+"; engine "+string(release), "risk: ")
		tb.Upsert(t, 900, 930)
		tb.Check(t)
	}
}

// withoutInstaller leaves the host the default engine, and no way to install another.
func (h *host) withoutInstaller() {
	h.setPolicy("engine: {follow: true, python: " + lancetest.Python(h.t) + "}\n" +
		"defaults: {prune: {keep: 0, keep_versions: 1, allow_short_retention: true}}")
	h.env = append(h.env, "LANCEKEEPER_CACHE_DIR="+filepath.Join(h.dir, "cache"), "PATH=")
}

func TestAnEngineThatCannotBeInstalledStopsCommitsAndNotDeletion(t *testing.T) {
	h := newHost(t)
	h.withoutInstaller()
	tb := lancetest.LanceRelease(t, "8.0.1").Create(t, filepath.Join(h.root, "t.lance"), lancetest.Spec{Rows: 900, RowsPerFragment: 100})
	tb.Append(t, 10)
	before := h.inspect(tb.Path)
	stdout, _ := h.run(0, "once", "--config", h.policy)
	expectText(t, stdout, "withheld", "needs an engine of Lance 8", "no engine fits", "lancekeeper engine install")
	if after := h.inspect(tb.Path); after.Version != before.Version || after.Versions != 1 {
		t.Errorf("%+v became %+v", before, after)
	}
	tb.Check(t)
}

func TestAReleaseThatCannotBeFollowedLeavesItsTableAlone(t *testing.T) {
	h := newHost(t)
	h.withoutInstaller()
	tb := h.create("t.lance", lancetest.Spec{Rows: 900, RowsPerFragment: 100})
	manifests, _ := filepath.Glob(filepath.Join(tb.Path, "_versions", "*.manifest"))
	data, err := os.ReadFile(manifests[0])
	must(t, err)
	must(t, os.WriteFile(manifests[0], bytes.ReplaceAll(data, []byte("15.0.0"), []byte("99.0.0")), 0o644))
	before := lancetest.Files(t, tb.Path)
	stdout, _ := h.run(1, "once", "--config", h.policy)
	expectText(t, stdout, "Lance 99.0.0 has written this table", "engine.follow: ")
	if !maps.Equal(before, lancetest.Files(t, tb.Path)) {
		t.Error("the table changed")
	}
}
