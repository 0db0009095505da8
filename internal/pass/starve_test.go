package pass

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

func TestACommitThatLanceGivesUpOnKeepsItsWork(t *testing.T) {
	server := lancetest.S3.Start(t)
	proxy := server.Proxy(t)
	tb := lancetest.Lance(t).Create(t, server.URI("db/t.lance"), lancetest.Spec{Rows: 2000, Indices: []string{"btree", "fts", "ivf_flat"}})
	r := newRig(t, tb, "oldest_client: 15, compact: {defer_index_remap: true}, indices: [{column: kind, type: btree}], "+
		"storage_options: "+proxy.YAML())
	// Lance then gives up at the first lost race, as it otherwise does after 30 seconds of them.
	r.inject(`os.environ["LANCE_COMMIT_RETRY_TIMEOUT_SECS"] = "0.001"`, 0)
	var tries atomic.Int64
	proxy.Inject(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		commits := request.Method == http.MethodPut && strings.HasSuffix(request.URL.Path, ".manifest")
		if commits && tries.Add(1)%3 > 0 {
			r.Append(t, 1)
		}
		server.ServeHTTP(w, request)
	})
	r.Append(t, 100)
	r.Delete(t, 0, 500)
	r.duringCompactions(r.deleter(500))
	for _, action := range []policy.Action{policy.Compact, policy.OptimizeIndices, policy.Remap, policy.CreateIndex} {
		before := tries.Load()
		report := r.now(action)
		if len(report.Runs) == 0 || tries.Load() < before+3 {
			t.Fatalf("%s met no race: %+v", action, report)
		}
		r.expectNoLostOutput()
		r.Check(t)
	}
}
