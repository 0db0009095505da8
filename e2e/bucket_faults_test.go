package e2e

import (
	"bytes"
	encoding "encoding/binary"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/encoding/protowire"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/store"
	"lancekeeper/policy"
)

// addVersions repeats a table's latest manifest under the next n numbers, which
// Lance itself would take minutes to do.
func (h *bucketHost) addVersions(tb *lancetest.Table, n uint64) {
	t := h.t
	t.Helper()
	files := h.open(tb.Path)
	latest := slices.Min(slices.Collect(maps.Keys(h.objects(tb.Path + "/_versions"))))
	var countdown uint64
	_, err := fmt.Sscanf(latest, "%d.manifest", &countdown)
	must(t, err)
	file, err := files.Read(t.Context(), "_versions/"+latest, 1<<20)
	must(t, err)
	body, footer := file[:len(file)-16], file[len(file)-16:]
	start := le.Uint64(footer)
	var writers errgroup.Group
	writers.SetLimit(store.Parallel)
	for i := uint64(1); i <= n; i++ {
		// Of two values for the version field, the later one counts.
		next := protowire.AppendVarint(protowire.AppendTag(bytes.Clone(body), 3, protowire.VarintType), math.MaxUint64-countdown+i)
		le.PutUint32(next[start:], uint32(uint64(len(next))-start-4))
		name := fmt.Sprintf("_versions/%d.manifest", countdown-i)
		writers.Go(func() error {
			if h.server.Cloud == lancetest.S3 { // the server keeps plain files, and writing those is far quicker
				return os.WriteFile(h.server.Dir(tb.Path)+"/"+name, append(next, footer...), 0o644)
			}
			return files.Write(t.Context(), name, append(next, footer...))
		})
	}
	must(t, writers.Wait())
}

var le = encoding.LittleEndian

func TestBucketACommitThatLandsButAnswers500LosesNothing(t *testing.T) {
	lancetest.OnClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		h := newBucketHost(t, cloud.Start(t))
		tb := h.create("t.lance", lancetest.Spec{Rows: 600, RowsPerFragment: 100, Indices: []string{"btree", "fts"}})
		// A compaction commits twice: it reserves fragment ids, and then swaps the fragments.
		for _, c := range []struct {
			command string
			commit  int64
		}{{"optimize-indices", 1}, {"compact", 1}, {"compact", 2}} {
			tb.Append(t, 10)
			tb.Append(t, 10)
			var commits atomic.Int64
			h.proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if r.Method != http.MethodPut || !strings.HasSuffix(r.URL.Path, ".manifest") || commits.Add(1) != c.commit {
					server.ServeHTTP(w, r)
					return
				}
				answer := httptest.NewRecorder()
				if server.ServeHTTP(answer, r); answer.Code >= http.StatusMultipleChoices {
					t.Errorf("the commit did not land: %s", answer.Body)
				}
				lancetest.Refuse(w, http.StatusInternalServerError, "InternalError")
			})
			output, _ := h.command(c.command, tb.Path, "--config", h.policy).CombinedOutput()
			if t.Logf("%s", output); commits.Load() < c.commit {
				t.Fatalf("%v made %d commits", c, commits.Load())
			}
			tb.Check(t)
		}
		h.setPolicy("defaults: {prune: {keep: 0s, keep_versions: 1, allow_short_retention: true}, " +
			"sweep: {empty_after: 0s, expired_after: 0s, allow_short_retention: true}}")
		h.do(0, "once", "--only", "prune,sweep")
		if got := h.inspect(tb.Path); got.Versions != 1 {
			t.Errorf("%+v", got)
		}
		tb.Check(t)
	})
}

func TestBucketAServerThatIgnoresConditionalWritesGetsNoCommit(t *testing.T) {
	lancetest.OnAllClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		h := newBucketHost(t, cloud.Start(t))
		tb := h.create("t.lance", lancetest.Spec{Rows: 300, RowsPerFragment: 100})
		tb.Append(t, 10)
		before := h.inspect(tb.Path).Version
		// The condition is signed, so it cannot be taken out of the request.
		h.proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Header.Get("If-None-Match") == "*" || r.Header.Get("X-Goog-If-Generation-Match") == "0" {
				server.ServeHTTP(httptest.NewRecorder(), r)
				w.WriteHeader(http.StatusCreated)
			} else {
				server.ServeHTTP(w, r)
			}
		})
		expectText(t, h.do(1, "compact", tb.Path), "ignores conditional writes")
		expectText(t, h.do(1, "restore", tb.Path, "--to", "1", "--yes"), "ignores conditional writes")
		if h.inspect(tb.Path).Version != before {
			t.Error("a commit was made")
		}

		h.proxy.Inject(nil)
		h.do(0, "resume", tb.Path)
		h.do(0, "compact", tb.Path)
		left := h.objects(tb.Path)
		maps.DeleteFunc(left, func(name, _ string) bool { return !strings.Contains(name, "probe") })
		fragments := h.inspect(tb.Path).Fragments
		if len(left) > 0 || fragments != 1 {
			t.Errorf("on a sound server there are %d fragments, and %q is left", fragments, left)
		}
		tb.Check(t)
	})
}

func TestBucketAThrottledPruneOfThousandsOfVersionsFinishes(t *testing.T) {
	lancetest.OnClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		h := newBucketHost(t, cloud.Start(t))
		tb := h.create("t.lance", small)
		versions := lancetest.Size[uint64](1200, 5000)
		h.addVersions(tb, versions)
		// The first requests of each kind are refused too, so that a slow machine is throttled as well.
		var listings, deletes, refused atomic.Int64
		limit := rate.NewLimiter(3500, 100)
		h.proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			deleting := r.Method == http.MethodDelete || r.Method == http.MethodPost
			query := r.URL.Query()
			continued := query.Get("continuation-token")+query.Get("marker")+query.Get("pageToken") != ""
			if !limit.Allow() || deleting && deletes.Add(1) <= 6 || continued && listings.Add(1)%3 == 0 {
				refused.Add(1)
				lancetest.Refuse(w, http.StatusServiceUnavailable, "SlowDown")
			} else {
				server.ServeHTTP(w, r)
			}
		})
		h.do(0, "prune", tb.Path, "--keep", "0s", "--allow-short-retention")
		requests := h.proxy.Take()
		t.Logf("%d requests, %d of them deletes; %d refused", len(requests), deletes.Load(), refused.Load())
		if got := h.inspect(tb.Path); got.Versions != 2 || got.Version != versions+2 || deletes.Load() <= 6 {
			t.Errorf("%+v", got)
		}
		tb.Check(t)
	})
}

func TestBucketPruneKeepsToItsRateAndAsksForNoFileByItself(t *testing.T) {
	lancetest.OnClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		h := newBucketHost(t, cloud.Start(t))
		tb := h.create("t.lance", lancetest.Spec{Rows: 300, RowsPerFragment: 10, Indices: []string{"btree"}})
		h.addVersions(tb, 6)
		h.do(0, "verify", tb.Path) // else the first deletion would
		h.proxy.Take()
		h.do(0, "prune", tb.Path, "--keep", "0s", "--allow-short-retention", "--delete-rate-limit", "3")
		run := h.runs(policy.Prune)[0]
		requests := h.proxy.Take()
		if run.Figures["versions_removed"] != 6 || run.End.Sub(run.Start).Seconds() < 1.5 {
			t.Errorf("%+v", run)
		}
		ofData := func(r string) bool { return strings.Contains(r, "t.lance/data/") && !strings.Contains(r, "prefix=") }
		if i := slices.IndexFunc(requests, ofData); i >= 0 {
			t.Errorf("a request for one fragment: %s", requests[i])
		}
	})
}

func TestBucketAServerThatHidesAShallowCloneStopsDeletion(t *testing.T) {
	lancetest.OnAllClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		h := newBucketHost(t, cloud.Start(t))
		tb := h.create("t.lance", lancetest.Spec{Rows: 300, RowsPerFragment: 100})
		clone := tb.Clone(t, h.root+"/clone.lance")
		tb.Compact(t, false)
		prune := []string{"prune", tb.Path, "--keep", "0s", "--keep-versions", "1", "--allow-short-retention"}
		expectText(t, h.do(1, prune...), "clone.lance is a shallow clone")
		h.proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if strings.Contains(r.URL.String(), "clone.lance") {
				panic(http.ErrAbortHandler)
			}
			server.ServeHTTP(w, r)
		})
		expectText(t, h.do(1, prune...), "whether a shallow clone uses", "no answer")
		clone.Check(t)
	})
}

func TestBucketTheWorkerGoesWhereThePolicySaysAndTellsNoSecret(t *testing.T) {
	lancetest.OnAllClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		h := newBucketHost(t, cloud.Start(t))
		tb := h.create("t.lance", lancetest.Spec{Rows: 300, RowsPerFragment: 100})
		decoy := h.server.Proxy(t)
		for _, name := range []string{
			"AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "ENDPOINT", "AZURE_ENDPOINT", "AZURE_STORAGE_ENDPOINT",
			"GOOGLE_BASE_URL", "BASE_URL", "STORAGE_EMULATOR_HOST",
		} {
			h.env = append(h.env, name+"="+decoy.Origin)
		}
		for _, name := range []string{
			"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "TOKEN", "AWS_REGION",
			"AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_TOKEN", "BEARER_TOKEN", "GOOGLE_STORAGE_TOKEN", "GOOGLE_APPLICATION_CREDENTIALS",
		} {
			h.env = append(h.env, name+"=decoy")
		}
		var writes atomic.Int64
		h.proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if strings.Contains(fmt.Sprint(r.Header), "decoy") {
				t.Errorf("%s %s came with %v", r.Method, r.URL, r.Header)
			}
			if r.Method == http.MethodPut && !strings.Contains(r.URL.Path, ".probe-") && writes.Add(1) == 1 {
				w.WriteHeader(http.StatusForbidden)
				fmt.Fprintf(w, "<Error><Code>SignatureDoesNotMatch</Code><Message>%s</Message>"+
					"<CanonicalRequest>PUT\nx-amz-security-token:renewed-7d2a\n</CanonicalRequest></Error>", cloud.Secret)
				return
			}
			server.ServeHTTP(w, r)
		})
		said := h.do(1, "compact", tb.Path, "--log-level", "debug")
		expectText(t, said, "SignatureDoesNotMatch")
		if said += fmt.Sprint(h.runs(policy.Compact)); strings.Contains(said, cloud.Secret) || strings.Contains(said, "renewed-7d2a") {
			t.Errorf("a secret shows:\n%s", said)
		}
		h.do(0, "compact", tb.Path)
		if requests := decoy.Take(); len(requests) > 0 || h.inspect(tb.Path).Fragments != 1 {
			t.Errorf("the environment's endpoint got %q", requests)
		}
	})
}

func TestBucketMistakesNameTheirCause(t *testing.T) {
	lancetest.OnAllClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		h := newBucketHost(t, cloud.Start(t))
		h.create("t.lance", lancetest.Spec{Rows: 1})
		h.env = append(h.env, h.server.Env()...)
		top := cloud.Scheme + "://"
		must(t, os.WriteFile(h.policy, []byte("tables:\n  - path: "+top+"b/db\n    storage_options: {aws_role_arn: hunter2}\n"), 0o600))
		noBucket := map[*lancetest.Cloud]string{
			lancetest.S3: "NoSuchBucket", lancetest.Azure: "ContainerNotFound", lancetest.GCS: "bucket's name",
		}
		for _, c := range []struct {
			status int
			args   []string
			says   string
		}{
			{2, []string{"check", "--config", h.policy}, `"aws_role_arn" is not supported`},
			{2, []string{"plan", "s3+ddb://b/t?ddbTableName=commits"}, "s3+ddb://"},
			{2, []string{"plan", top + "id:hunter2@b/db/*"}, "storage_options"},
			{2, []string{"plan", top + "b/db?secret=hunter2"}, "takes no query"},
			{2, []string{"plan", top + "*/db"}, "'s name; write"},
			{0, []string{"inspect", h.root}, "t.lance"},
			{1, []string{"inspect", h.root + "/absent.lance"}, "absent.lance"},
			{1, []string{"plan", top + "absent/db"}, noBucket[cloud]},
		} {
			stdout, stderr := h.run(c.status, c.args...)
			if expectText(t, stdout+stderr, c.says); strings.Contains(stdout+stderr, "hunter2") {
				t.Errorf("%v shows the secret", c.args)
			}
		}
	})
}
