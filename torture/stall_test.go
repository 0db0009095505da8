package torture

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/table"
)

// stall is a command on S3, and the request at which it stops.
type stall struct {
	name, command string
	// commit counts its attempts to write a manifest. At 0 it stops at its first write of any file.
	commit int
}

const (
	eagerly   = "compact --min-small-fragments 100 --defer-index-remap=false"
	deferring = "compact --min-small-fragments 100 --defer-index-remap=true"
	merging   = "optimize-indices --num-indices-to-merge 1"
	building  = "create-index --column text --type fts --name fts_idx --replace"
)

// With a vector index, Lance would panic on some of the commits that do harm without one.
var stallIndices = []string{"btree", "bitmap", "zonemap", "fts"}

var stalls = []stall{
	{"eager compaction", eagerly, 0}, {"eager reservation", eagerly, 1}, {"eager commit", eagerly, 2},
	{"deferred compaction", deferring, 0}, {"deferred reservation", deferring, 1}, {"deferred commit", deferring, 2},
	{"index update", merging, 0}, {"index commit", merging, 1},
	{"index build", building, 0}, {"build commit", building, 1},
	{"rebuild", "remap", 0}, {"rebuild commit", "remap", 1}, {"drop of the reuse index", "remap", len(stallIndices) + 1},
}

// What the other maintainer does meanwhile, to fragments that the first has left alone.
var meanwhiles = []string{"eager", "deferred", "deferred,remap", "index", "deferred,index", "delete"}

// Without -full only these run: the ones in which Lance accepts the late commit.
var sharpest = []string{
	"eager commit/deferred",
	"drop of the reuse index/deferred",
	"index commit/deferred",
	"index update/deferred,remap,prune",
}

// Chance seldom stops a job at the one request that matters, so a proxy does.
func TestAStalledMaintainerHarmsNothing(t *testing.T) {
	inParallelIfShort(t)
	s3 := lancetest.S3.Start(t)
	for _, s := range stalls {
		for _, meanwhile := range meanwhiles {
			for _, steps := range []string{meanwhile, meanwhile + ",prune"} {
				name := s.name + "/" + steps
				// Lance itself refuses an eager compaction while a remap is owed.
				if s.command == "remap" && meanwhile == "eager" || !*full && !slices.Contains(sharpest, name) {
					continue
				}
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					race := startRace(t, s3, s, strings.HasSuffix(steps, "prune"))
					race.overtake(strings.Split(steps, ",")...)
					race.resume()
					race.Check(t)
					// A segment that wrongly passes for caught up does harm only now.
					race.other("remap")
					if left := race.summary(); left.ReuseVersions > 0 {
						t.Fatalf("the remap left %+v", left)
					}
					race.Check(t)
				})
			}
		}
	}
}

// This is why a job on S3 may not outlast keep, and why two maintainers need the same keep.
func TestLanceTakesAnIndexCommitAcrossPrunedVersions(t *testing.T) {
	inParallelIfShort(t)
	race := startRace(t, lancetest.S3.Start(t), stall{command: merging}, false)
	race.keep = 0
	race.overtake("index", "prune")
	race.resume()
	if problems := race.Problems(t); !strings.Contains(strings.Join(problems, "\n"), "search for") {
		t.Fatalf("Lance no longer repeats rows here, so the limit on a job's length can go: %v", problems)
	}
}

// race is a table on which one maintainer has stalled.
type race struct {
	*lancetest.Table
	t      *testing.T
	s3     *lancetest.Server
	keep   time.Duration
	resume func()
}

var raceTables atomic.Int64

func startRace(t *testing.T, s3 *lancetest.Server, s stall, shortKeep bool) *race {
	r := &race{t: t, s3: s3, keep: time.Hour}
	if shortKeep {
		r.keep = keep
	}
	// On a slow machine a short keep can end the job before it stalls.
	for ; ; r.keep *= 2 {
		uri := s3.URI(fmt.Sprintf("db%d/t.lance", raceTables.Add(1)))
		r.Table = lancetest.Lance(t).Create(t, uri, lancetest.Spec{Rows: 1200, RowsPerFragment: 200, Indices: stallIndices})
		r.Append(t, 100)
		if r.Delete(t, 0, 60); s.command == "remap" {
			r.Compact(t, true, 0, 1)
		}
		// The tag keeps the stalled job's input from any prune, so that it gets to commit.
		r.Tag(t, "input", r.summary().Version)
		output, stalled := r.stall(s)
		if stalled {
			return r
		}
		if !shortKeep || r.keep > time.Minute {
			t.Fatalf("%s ended before it could be stalled:\n%s", s.command, output)
		}
	}
}

// stall holds every write from the chosen one on. They arrive late even if the
// client has given up, as requests in flight can.
func (r *race) stall(s stall) (output string, stalled bool) {
	var commits atomic.Int64
	var inFlight sync.RWMutex
	reached, released, ended := make(chan struct{}), make(chan struct{}), make(chan struct{})
	reach, release := sync.OnceFunc(func() { close(reached) }), sync.OnceFunc(func() { close(released) })
	proxy := r.s3.Proxy(r.t)
	proxy.Inject(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.Method == http.MethodPut && strings.HasSuffix(request.URL.Path, ".manifest") {
			commits.Add(1)
		}
		if request.Method == http.MethodPut && commits.Load() >= int64(s.commit) {
			body, _ := io.ReadAll(request.Body)
			// Without a Done channel, the proxy would watch the connection instead.
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			request = request.WithContext(ctx)
			request.Body = io.NopCloser(bytes.NewReader(body))
			inFlight.RLock()
			defer inFlight.RUnlock()
			reach()
			<-released
		}
		server.ServeHTTP(w, request)
	})
	var text bytes.Buffer
	cmd := r.command(proxy.Endpoint, s.command)
	cmd.Stdout, cmd.Stderr = &text, &text
	must(r.t, cmd.Start())
	go func() { _ = cmd.Wait(); close(ended) }()
	r.t.Cleanup(func() { _ = cmd.Process.Kill(); release(); <-ended })
	r.resume = func() {
		release()
		<-ended
		inFlight.Lock()
		defer inFlight.Unlock()
		r.t.Logf("%.400s", &text)
	}
	select {
	case <-reached:
		return "", true
	case <-ended:
		return text.String(), false
	}
}

func (r *race) overtake(steps ...string) {
	for _, step := range steps {
		switch step {
		case "eager", "deferred":
			r.Compact(r.t, step == "deferred", 2, 3)
		case "index":
			r.Optimize(r.t, 0)
		case "delete":
			r.Delete(r.t, 100, 300)
		case "remap":
			r.other("remap")
		case "prune":
			r.Append(r.t, 10)
			r.Append(r.t, 10)
			time.Sleep(r.keep + time.Second)
			r.other("prune")
			// Our prune leaves witnesses above the tag, which would show the stalled job its conflict. Lance's own leaves none.
			r.Run(r.t, `lance.dataset(path).cleanup_old_versions(retain_versions=2, error_if_tagged_old_versions=False)`, nil)
			if r.summary().Versions != 3 {
				r.t.Fatalf("want the tagged version and two more, got %+v", r.summary())
			}
		}
	}
}

// command gives each maintainer a state directory of its own.
func (r *race) command(endpoint lancetest.Endpoint, line string) *exec.Cmd {
	dir := r.t.TempDir()
	policy := fmt.Sprintf("tables: [{path: %q, storage_options: %s}]\n"+
		"defaults: {oldest_client: '15', prune: {keep: %s, allow_short_retention: true}}",
		r.Path, endpoint.YAML(), r.keep)
	must(r.t, os.WriteFile(filepath.Join(dir, "policy.yaml"), []byte(policy), 0o600))
	return command(product, dir, append(strings.Fields(line), r.Path)...)
}

// other is the maintainer that has not stalled.
func (r *race) other(line string) []byte {
	r.t.Helper()
	patient := *r
	if line != "prune" {
		patient.keep = time.Hour
	}
	var log bytes.Buffer
	cmd := patient.command(r.s3.Endpoint, line)
	cmd.Stderr = &log
	output, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s%s", line, err, output, &log)
	}
	return output
}

func (r *race) summary() (summary table.Summary) {
	r.t.Helper()
	must(r.t, json.Unmarshal(r.other("inspect --json"), &summary))
	return summary
}
