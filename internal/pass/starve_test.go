package pass

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

// starvedRig has race called before each try to commit, with the number of that try. Lance gives up
// at the first race that it loses, as it otherwise does after 30 seconds of them.
func starvedRig(t *testing.T, defaults string, race func(r *rig, try int64)) (r *rig, tries *atomic.Int64) {
	server := lancetest.S3.Start(t)
	proxy := server.Proxy(t)
	tb := lancetest.Lance(t).Create(t, server.URI("db/t.lance"), lancetest.Spec{Rows: 2000, Indices: []string{"btree", "fts", "ivf_flat"}})
	r = newRig(t, tb, "oldest_client: 15, storage_options: "+proxy.YAML()+", "+defaults)
	r.inject(`os.environ["LANCE_COMMIT_RETRY_TIMEOUT_SECS"] = "0.001"`, 0)
	tries = new(atomic.Int64)
	proxy.Inject(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.Method == http.MethodPut && strings.HasSuffix(request.URL.Path, ".manifest") {
			race(r, tries.Add(1))
		}
		server.ServeHTTP(w, request)
	})
	r.Append(t, 100)
	return r, tries
}

func TestACommitThatLanceGivesUpOnKeepsItsWork(t *testing.T) {
	r, tries := starvedRig(t, "compact: {defer_index_remap: true}, indices: [{column: kind, type: btree}]", func(r *rig, try int64) {
		if try%3 > 0 {
			r.Append(t, 1)
		}
	})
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

func TestARepeatedCommitStillMeetsTheWriteThatItLostTo(t *testing.T) {
	for name, c := range map[string]struct {
		write func(r *rig)
		want  state.Outcome
	}{
		"a column replaced in place": {func(r *rig) { r.UpdateInPlace(r.t, 2010, 2020) }, state.Succeeded},
		"a compaction":               {func(r *rig) { r.Compact(r.t, false) }, state.Conflict},
	} {
		t.Run(name, func(t *testing.T) {
			r, tries := starvedRig(t, "compact: {enabled: false}, optimize_indices: {min_unindexed_rows: 1}", func(r *rig, try int64) {
				if try == 1 {
					c.write(r)
				}
			})
			r.Append(t, 100)
			r.Run(t, `lance.dataset(path).add_columns({"extra": "id"})`, nil) // an upsert without it is made in place
			runs := r.try(r.rules()).Runs
			if tries.Load() == 0 || runs[0].Outcome != c.want || strings.Contains(runs[0].Error, "Too many") {
				t.Fatalf("%+v", runs)
			}
			r.Check(t)
		})
	}
}
