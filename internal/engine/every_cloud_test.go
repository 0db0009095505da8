package engine_test

import (
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/store"
)

func TestEveryReleaseCommitsWhereTheOptionsLeadOrRefuses(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		lancetest.OnAllClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
			server := cloud.Start(t)
			proxy := server.Proxy(t)
			options := server.Options()
			writer := r.helper()
			ignoresURL := cloud == lancetest.GCS && r.Major() < 7
			if ignoresURL {
				writer = lancetest.Lance(t)
				options["proxy_url"] = proxy.Origin // so that nothing could leave the machine
			}
			tb := writer.Create(t, server.URI("t.lance"), threeFragments())
			at := engine.Table{URI: tb.Path, Version: 1, Release: string(r.Release)}
			at.StorageOptions = store.OpenWith(tb.Path, options).Options()
			_, err := pinned.Compact(t.Context(), at, groups([]uint32{0, 1, 2}), false)
			if ignoresURL {
				wantText(t, err, "ignores base_url")
				equal(t, "requests", len(proxy.Take()), 0)
				return
			}
			must(t, err)
			tb.Check(t)
		})
	})
}
