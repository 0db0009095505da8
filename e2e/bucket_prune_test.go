package e2e

import (
	"flag"
	"fmt"
	"testing"

	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

var retained = flag.Int("retained", 240, "versions that stay in the test of a prune's requests")

// The count runs from the end of the daemon's first look, and takes in its reading of the new commits.
func TestBucketAPruneCostsFewRequestsForEachVersion(t *testing.T) {
	lancetest.OnClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		url, conn := natsServer(t)
		h := newBucketHost(t, cloud.Start(t))
		tb := h.create("t.lance", lancetest.Spec{Rows: 10})
		path := tb.Path
		if cloud == lancetest.S3 {
			path = h.server.Dir(path) // the server keeps plain files, and writing those is far quicker
		}
		commit := func(count int) {
			lancetest.Lance(t).Call(t, `
				dataset = lance.dataset(path)
				for _ in range(count):
				    dataset.update_config({"version": str(dataset.version)})`, map[string]any{"path": path, "count": count}, nil)
		}
		commit(*retained)
		h.setPolicy(fmt.Sprintf("triggers: {rescan: off, nats: {url: %q}}\n"+
			"defaults: {cooldown: 0, prune: {keep: 0, keep_versions: %d, cooldown: 0, allow_short_retention: true}}", url, *retained))
		daemon := h.start()
		daemon.await("looked", 1)
		if runs := h.runs(policy.Prune); len(runs) > 0 {
			t.Fatalf("the whole history was read for one version: %+v", runs)
		}

		h.proxy.Take()
		commit(*retained/4 - 1)
		announce(t, conn, tb.Path)
		daemon.await("step done", 1)
		daemon.stop()
		requests := int64(len(h.proxy.Take()))
		pruned := h.runs(policy.Prune)[0].Figures["versions_removed"]
		t.Logf("%d requests for %d versions", requests, pruned)
		if pruned != int64(*retained/4) || requests > 25*pruned {
			t.Fail()
		}
		tb.Check(t)
	})
}
