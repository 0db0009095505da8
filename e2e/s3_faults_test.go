package e2e

import (
	"bytes"
	encoding "encoding/binary"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/encoding/protowire"

	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

// addVersions repeats a table's latest manifest under the next n numbers, which
// Lance itself would take minutes to do.
func addVersions(t *testing.T, dir string, n uint64) {
	t.Helper()
	entries, err := os.ReadDir(dir + "/_versions")
	must(t, err)
	var countdown uint64
	_, err = fmt.Sscanf(entries[0].Name(), "%d.manifest", &countdown)
	must(t, err)
	file, err := os.ReadFile(dir + "/_versions/" + entries[0].Name())
	must(t, err)
	body, footer := file[:len(file)-16], file[len(file)-16:]
	start := le.Uint64(footer)
	for i := uint64(1); i <= n; i++ {
		// Of two values for the version field, the later one counts.
		next := protowire.AppendVarint(protowire.AppendTag(bytes.Clone(body), 3, protowire.VarintType), math.MaxUint64-countdown+i)
		le.PutUint32(next[start:], uint32(uint64(len(next))-start-4))
		must(t, os.WriteFile(fmt.Sprintf("%s/_versions/%d.manifest", dir, countdown-i), append(next, footer...), 0o644))
	}
}

var le = encoding.LittleEndian

func TestS3ACommitThatLandsButAnswers500LosesNothing(t *testing.T) {
	h := newS3Host(t, lancetest.StartS3(t))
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
			if server.ServeHTTP(answer, r); answer.Code != http.StatusOK {
				t.Errorf("the commit did not land: %s", answer.Body)
			}
			lancetest.S3Error(w, http.StatusInternalServerError, "InternalError")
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
	if got := h.inspect(h.files(tb)); got.Versions != 1 {
		t.Errorf("%+v", got)
	}
	tb.Check(t)
}

func TestS3AServerThatIgnoresConditionalWritesGetsNoCommit(t *testing.T) {
	h := newS3Host(t, lancetest.StartS3(t))
	tb := h.create("t.lance", lancetest.Spec{Rows: 300, RowsPerFragment: 100})
	tb.Append(t, 10)
	before := h.inspect(h.files(tb)).Version
	// The condition is signed, so it cannot be taken out of the request.
	h.proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("If-None-Match") == "*" {
			server.ServeHTTP(httptest.NewRecorder(), r)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	expectText(t, h.do(1, "compact", tb.Path), "ignores conditional writes")
	expectText(t, h.do(1, "restore", tb.Path, "--to", "1", "--yes"), "ignores conditional writes")
	if h.inspect(h.files(tb)).Version != before {
		t.Error("a commit was made")
	}

	h.proxy.Inject(nil)
	h.do(0, "resume", tb.Path)
	h.do(0, "compact", tb.Path)
	left, err := filepath.Glob(h.files(tb) + "/*probe*")
	must(t, err)
	fragments := h.inspect(h.files(tb)).Fragments
	if len(left) > 0 || fragments != 1 {
		t.Errorf("on a sound server there are %d fragments, and %q is left", fragments, left)
	}
	tb.Check(t)
}

func TestS3AThrottledPruneOf5000VersionsFinishes(t *testing.T) {
	h := newS3Host(t, lancetest.StartS3(t))
	tb := h.create("t.lance", small)
	addVersions(t, h.files(tb), 5000)
	// The first requests of each kind are refused too, so that a slow machine is throttled as well.
	var listings, deletes, refused atomic.Int64
	limit := rate.NewLimiter(3500, 100)
	h.proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		deleting := r.Method == http.MethodDelete || r.Method == http.MethodPost
		if !limit.Allow() || deleting && deletes.Add(1) <= 6 || r.URL.Query().Has("continuation-token") && listings.Add(1)%3 == 0 {
			refused.Add(1)
			lancetest.S3Error(w, http.StatusServiceUnavailable, "SlowDown")
		} else {
			server.ServeHTTP(w, r)
		}
	})
	h.do(0, "prune", tb.Path, "--keep", "0s", "--allow-short-retention")
	requests := h.proxy.Take()
	t.Logf("%d requests, %d of them deletes; %d refused", len(requests), deletes.Load(), refused.Load())
	if got := h.inspect(h.files(tb)); got.Versions != 2 || got.Version != 5002 || deletes.Load() <= 6 {
		t.Errorf("%+v", got)
	}
	tb.Check(t)
}

func TestS3PruneKeepsToItsRateAndAsksForNoFileByItself(t *testing.T) {
	h := newS3Host(t, lancetest.StartS3(t))
	tb := h.create("t.lance", lancetest.Spec{Rows: 300, RowsPerFragment: 10, Indices: []string{"btree"}})
	addVersions(t, h.files(tb), 6)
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
}

func TestS3AServerThatHidesAShallowCloneStopsDeletion(t *testing.T) {
	h := newS3Host(t, lancetest.StartS3(t))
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
}

func TestS3TheWorkerGoesWhereThePolicySaysAndTellsNoSecret(t *testing.T) {
	h := newS3Host(t, lancetest.StartS3(t))
	tb := h.create("t.lance", lancetest.Spec{Rows: 300, RowsPerFragment: 100})
	decoy := h.s3.Proxy(t)
	for _, name := range []string{"AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "ENDPOINT"} {
		h.env = append(h.env, name+"="+string(decoy.Endpoint))
	}
	h.env = append(h.env,
		"AWS_ACCESS_KEY_ID=decoy", "AWS_SECRET_ACCESS_KEY=decoy", "AWS_SESSION_TOKEN=decoy", "TOKEN=decoy", "AWS_REGION=decoy")
	var writes atomic.Int64
	h.proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.Contains(fmt.Sprint(r.Header), "decoy") {
			t.Errorf("%s %s came with %v", r.Method, r.URL, r.Header)
		}
		if r.Method == http.MethodPut && !strings.Contains(r.URL.Path, ".probe-") && writes.Add(1) == 1 {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, "<Error><Code>SignatureDoesNotMatch</Code><Message>%s</Message>"+
				"<CanonicalRequest>PUT\nx-amz-security-token:renewed-7d2a\n</CanonicalRequest></Error>", lancetest.S3Secret)
			return
		}
		server.ServeHTTP(w, r)
	})
	said := h.do(1, "compact", tb.Path, "--log-level", "debug")
	expectText(t, said, "SignatureDoesNotMatch")
	if said += fmt.Sprint(h.runs(policy.Compact)); strings.Contains(said, lancetest.S3Secret) || strings.Contains(said, "renewed-7d2a") {
		t.Errorf("a secret shows:\n%s", said)
	}
	h.do(0, "compact", tb.Path)
	if requests := decoy.Take(); len(requests) > 0 || h.inspect(h.files(tb)).Fragments != 1 {
		t.Errorf("the environment's endpoint got %q", requests)
	}
}

func TestS3MistakesNameTheirCause(t *testing.T) {
	h := newS3Host(t, lancetest.StartS3(t))
	h.create("t.lance", lancetest.Spec{Rows: 1})
	h.env = append(h.env, h.s3.Env()...)
	must(t, os.WriteFile(h.policy, []byte("tables:\n  - path: s3://b/db\n    storage_options: {aws_role_arn: hunter2}\n"), 0o600))
	for _, c := range []struct {
		status int
		args   []string
		says   string
	}{
		{2, []string{"check", "--config", h.policy}, `"aws_role_arn" is not supported`},
		{2, []string{"plan", "s3+ddb://b/t?ddbTableName=commits"}, "s3+ddb://"},
		{2, []string{"plan", "s3://id:hunter2@b/db/*"}, "storage_options"},
		{2, []string{"plan", "s3://b/db?secret=hunter2"}, "takes no query"},
		{2, []string{"plan", "s3://*/db"}, "bucket's name"},
		{0, []string{"inspect", h.root}, "t.lance"},
		{1, []string{"inspect", h.root + "/absent.lance"}, "absent.lance"},
		{1, []string{"plan", "s3://absent/db"}, "NoSuchBucket"},
	} {
		stdout, stderr := h.run(c.status, c.args...)
		if expectText(t, stdout+stderr, c.says); strings.Contains(stdout+stderr, "hunter2") {
			t.Errorf("%v shows the secret", c.args)
		}
	}
}
