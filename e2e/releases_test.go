package e2e

import (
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
