package e2e

import (
	"database/sql"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
)

func TestAPauseDuringOnceStopsItsNextStep(t *testing.T) {
	h := newBucketHost(t, lancetest.S3.Start(t))
	h.setPolicy(quickly + "workers: 1")
	for _, name := range []string{"a.lance", "b.lance"} {
		tb := h.create(name, lancetest.Spec{Rows: 400, RowsPerFragment: 10, Indices: []string{"btree"}})
		tb.Append(t, 10)
	}
	store, err := state.Open(t.Context(), filepath.Join(h.dir, "state"))
	must(t, err)
	defer store.Close()
	var pause sync.Once
	h.proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".manifest") { // the first step is about to commit
			pause.Do(func() { _ = store.SetPaused(t.Context(), "", true) })
		}
		server.ServeHTTP(w, r)
	})
	runsOnFirst := func() int {
		runs, err := store.Runs(t.Context(), h.root+"/a.lance", 100)
		must(t, err)
		return len(runs)
	}
	said := h.do(0, "once")
	all, err := store.Runs(t.Context(), "", 100)
	must(t, err)
	if len(all) != 1 || strings.Count(said, "paused, so nothing runs") != 2 {
		t.Fatalf("%d steps ran, want only the one under way:\n%s", len(all), said)
	}
	must(t, store.SetPaused(t.Context(), "", false))
	h.do(0, "once")
	if runsOnFirst() < 2 {
		t.Fatal("the first table had no second step for the pause to stop")
	}
}

func TestAPauseThatCannotBeReadStopsEveryStep(t *testing.T) {
	c := newConsole(t, quickly)
	tb := c.create("t.lance", small)
	daemon := c.start()
	c.awaitState(tb.Path, api.OK)
	db, err := sql.Open("sqlite", filepath.Join(c.dir, "state", "state.db")+"?_pragma=busy_timeout(30000)")
	must(t, err)
	defer db.Close()
	_, err = db.Exec("INSERT INTO pauses VALUES ('', 'not a time')")
	must(t, err)

	tb.Append(t, 10)
	daemon.await("looked", daemon.count("looked")+2)
	stdout, stderr := c.run(1, "once", "--config", c.policy)
	expectText(t, stdout+stderr, "cannot be read")
	if c.inspect(tb.Path).UnindexedRows != 10 {
		t.Fatal("a step ran")
	}
	expectText(t, c.expect(503, "GET /healthz", ""), "no step starts while the pauses")

	c.cli("resume")
	c.awaitIndexed(tb.Path)
	c.expect(200, "GET /healthz", "")
}
