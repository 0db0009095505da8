package engine_test

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/store"
)

func TestOnS3OnlyAMissingOrShortObjectIsDamage(t *testing.T) {
	s3 := lancetest.S3.Start(t)
	proxy := s3.Proxy(t)
	uri := lancetest.Lance(t).Create(t, s3.URI("t.lance"), lancetest.Spec{Rows: 100, Indices: []string{"btree"}}).Path
	at := engine.Table{URI: uri, Version: 2, StorageOptions: store.OpenWith(uri, proxy.Options()).Options()}
	at.StorageOptions["client_max_retries"] = "0"
	for dir, checks := range map[string]engine.Checks{
		"data":       {Rows: engine.LastRows},
		"_indices/*": {Lookups: []engine.Lookup{{Index: "btree_idx", Type: "btree", Fragments: []uint32{0}}}},
	} {
		for status, code := range map[int]string{403: "AccessDenied", 503: "SlowDown", 400: "ExpiredToken", 0: "cut"} {
			proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				switch {
				case !strings.Contains(r.URL.Path, strings.TrimSuffix(dir, "/*")):
					server.ServeHTTP(w, r)
				case status == 0:
					panic(http.ErrAbortHandler)
				default:
					lancetest.Refuse(w, status, code+" "+lancetest.S3Secret)
				}
			})
			problems, err := pinned.Verify(t.Context(), at, checks)
			if len(problems) > 0 || !errors.Is(err, engine.ErrUnchecked) || strings.Contains(fmt.Sprint(err), lancetest.S3Secret) {
				t.Errorf("%s of %s gives %+v, %v", code, dir, problems, err)
			}
		}
		proxy.Inject(nil)
		wantSound(t, at, checks)
		files, err := filepath.Glob(filepath.Join(s3.Dir(uri), dir, "*.lance"))
		must(t, err)
		equal(t, "files under "+dir, len(files) > 0, true)
		for _, file := range files {
			spoil(t, file, func() { wantDamage(t, at, checks, "fragment 0") })
		}
	}
}
