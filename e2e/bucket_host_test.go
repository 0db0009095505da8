package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// bucketHost is a host whose tables are in a bucket. lancekeeper reaches it through
// the proxy, and writers go straight to the server.
type bucketHost struct {
	*host
	server *lancetest.Server
	proxy  *lancetest.Proxy
}

func newBucketHost(t *testing.T, server *lancetest.Server) *bucketHost {
	t.Helper()
	h := &bucketHost{newHost(t), server, server.Proxy(t)}
	h.root, h.env = server.URI("db"), append(h.env, "AWS_EC2_METADATA_DISABLED=true")
	h.setPolicy("")
	return h
}

func (h *bucketHost) setPolicy(text string) {
	h.setPolicyWith(h.proxy.YAML(), text)
}

func (h *bucketHost) setPolicyWith(options, text string) {
	tables := fmt.Sprintf("listen: off\ntables: [{path: %q, exclude: [excluded.lance], stale_handles: false, storage_options: %s}]\n",
		h.root, options)
	must(h.t, os.WriteFile(h.policy, []byte(tables+text), 0o600))
}

func (h *bucketHost) create(name string, spec lancetest.Spec) *lancetest.Table {
	return lancetest.Lance(h.t).Create(h.t, h.root+"/"+name, spec)
}

// do runs a command under the policy.
func (h *bucketHost) do(status int, args ...string) string {
	h.t.Helper()
	stdout, stderr := h.run(status, append(args, "--config", h.policy)...)
	return stdout + stderr
}

// open goes past the proxy, as do the methods below.
func (h *bucketHost) open(uri string) store.Bucket {
	return store.OpenWith(uri, h.server.Options()).(store.Bucket)
}

func (h *bucketHost) inspect(uri string) table.Summary {
	h.t.Helper()
	direct := *h.host
	direct.env = append(h.server.Env(), "STATE_DIRECTORY="+h.dir+"/state")
	return direct.inspect(uri)
}

// objects returns the tag of each object below a location.
func (h *bucketHost) objects(uri string) map[string]string {
	h.t.Helper()
	tags := map[string]string{}
	must(h.t, h.open(uri).Walk(h.t.Context(), "", 0, func(e store.Entry) { tags[e.Name] = e.Tag }))
	return tags
}

// drop removes a table of the root.
func (h *bucketHost) drop(name string) {
	h.t.Helper()
	must(h.t, h.open(h.root).RemoveTree(h.t.Context(), name))
}

// age makes everything under the root as old as d, to lancekeeper.
func (h *bucketHost) age(d time.Duration) {
	if h.server.Cloud == lancetest.S3 {
		// Its signatures hold the time, so its clock cannot be moved far.
		lancetest.Age(h.t, h.server.Dir(h.root), d)
		return
	}
	h.proxy.Inject(lancetest.ShiftClock(d))
}
