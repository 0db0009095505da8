package torture

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/table"
)

const (
	rescan = time.Second
	// lookTime is allowed on top of a rescan: up to 0.9 s over which the daemon
	// spreads its looks, and the rest for the look itself on a busy machine.
	lookTime = 4 * time.Second
)

// Their Lance releases are 13 and 15.
var lanceDBs = []string{"0.40.0", "0.42.1"}

// site is a run in which things happen to whole tables under one daemon. It
// sees only what an operator could: files, the log and the HTTP API.
type site struct {
	*run
	daemon *daemon
	api    api.Client
	// root holds the daemon's tables. It does not know of outside.
	root, outside string
}

// newSite takes the policy's defaults and tables. Its root is "db".
func newSite(t *testing.T, s setup, policy string) *site {
	for _, release := range lanceDBs {
		lancetest.LanceDB(t, release)
	}
	lancetest.Python(t)
	r := newBareRun(t, s)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := listener.Addr().String()
	must(t, listener.Close())
	d := r.newDaemon("daemon")
	place := &site{run: r, daemon: d, api: api.Client{URL: "http://" + address}}
	place.root = filepath.Join(d.dir, "db")
	place.outside = filepath.Join(r.dir, "outside")
	must(t, os.Mkdir(place.root, 0o755))
	d.setPolicy(fmt.Sprintf("listen: %s\nmin_free: 0\ntriggers: {rescan: '@every %s'}\n%s", address, rescan, policy))
	d.start()
	place.await("the daemon answers", func() bool {
		_, err := place.api.Status(r.ctx, api.Filter{})
		return err == nil
	})
	return place
}

func (s *site) await(what string, holds func() bool) {
	if !s.within(patience, 20*time.Millisecond, holds) {
		s.found("gave up waiting until %s", what)
	}
}

// status is empty for a table that the daemon does not list.
func (s *site) status(path string) api.Detail {
	detail, _ := s.api.Detail(s.ctx, path)
	return detail
}

func (s *site) awaitStatus(path, what string, holds func(api.Detail) bool) {
	var last api.Detail
	if !s.within(patience, 20*time.Millisecond, func() bool {
		last = s.status(path)
		return !last.Looked.IsZero() && holds(last)
	}) {
		s.found("gave up waiting until %s %s: it is %s, %q, %+v", path, what, last.State, last.Problems, last.Decisions)
	}
}

func (s *site) setPaused(paused bool) {
	_, err := s.api.SetPaused(s.ctx, "", paused)
	if err != nil {
		s.found("pausing or resuming: %v", err)
	}
}

// quiet pauses all upkeep, and waits for the step under way.
func (s *site) quiet() {
	s.setPaused(true)
	s.await("no step runs", func() bool {
		status, err := s.api.Status(s.ctx, api.Filter{Limit: 1000})
		return err == nil && !slices.ContainsFunc(status.Tables, func(t api.Table) bool { return t.Running != nil })
	})
}

func (s *site) reload() {
	before := s.count(reloads)
	must(s.t, s.daemon.cmd.Process.Signal(syscall.SIGHUP))
	s.awaitCount(reloads, before+1)
}

// subject is a table with the application that uses it.
type subject struct {
	*lancetest.Table
	client *lancetest.Helper
}

// create makes a table where the daemon does not see it.
func (s *site) create(release, name string, spec lancetest.Spec) subject {
	client := lancetest.LanceDB(s.t, release)
	return subject{client.Create(s.t, filepath.Join(s.outside, name+".lance"), spec), client}
}

func (s *site) move(tb subject, dir string) {
	path := filepath.Join(dir, filepath.Base(tb.Path))
	must(s.t, os.MkdirAll(dir, 0o755))
	must(s.t, os.Rename(tb.Path, path))
	tb.Path = path
}

// unreadable says why Lance cannot scan the table at path or query its indices, or "".
func unreadable(client *lancetest.Helper, path string) string {
	var problems []string
	err := client.Try("check", map[string]any{"path": path, "pairs": nil, "indices": []string{}}, &problems)
	if err != nil {
		return lastLine(err)
	}
	return strings.Join(problems, "; ")
}

func lastLine(err error) string {
	text := strings.TrimSpace(err.Error())
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// check holds a table to the model of its rows.
func (s *site) check(tb subject, after string) {
	problem := unreadable(tb.client, tb.Path)
	if problem == "" {
		problem = strings.Join(tb.Problems(s.t), "; ")
	}
	if problem != "" {
		s.found("%s is wrong after %s: %s", tb.Path, after, problem)
	}
}

// audit follows a table that was last changed at since. If Lance cannot read it,
// it may show as ok only until a rescan has looked at it. audit reports whether Lance could not.
func (s *site) audit(client *lancetest.Helper, path string, since time.Time) bool {
	if unreadable(client, path) == "" {
		return false
	}
	deadline := since.Add(rescan + lookTime)
	// Two more rescans show a state that does not last.
	for asked := 0; s.finding() == nil && asked < 20; s.sleep(rescan / 10) {
		if time.Now().Before(deadline) {
			continue
		}
		asked++
		if s.status(path).State != api.OK {
			continue
		}
		why := unreadable(client, path)
		if why != "" {
			s.found("%s is shown as ok %s after Lance ceased to read it: %s", path, time.Since(since).Round(time.Second), why)
		}
	}
	return true
}

// manifests maps each version of a table to its file.
func manifests(path string) map[uint64]string {
	files := map[uint64]string{}
	entries, _ := os.ReadDir(filepath.Join(path, table.VersionsDir))
	for _, entry := range entries {
		version, ok := table.ManifestVersion(entry.Name())
		if ok {
			files[version] = filepath.Join(path, table.VersionsDir, entry.Name())
		}
	}
	return files
}

func latest(path string) (version uint64) {
	for v := range manifests(path) {
		version = max(version, v)
	}
	return version
}

// filesIn lists the files at or below some names in dir, relative to dir.
func filesIn(dir string, names ...string) (files []string) {
	for _, name := range names {
		_ = filepath.WalkDir(filepath.Join(dir, name), func(path string, entry os.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files = append(files, strings.TrimPrefix(path, dir+"/"))
			}
			return nil
		})
	}
	return files
}

// require keeps a run that did too little from passing.
func (s *site) require(name string, least int) {
	if s.count(name) < least {
		s.found("the run did too little: %s: %d of %d", name, s.count(name), least)
	}
}

// rounds picks the length of a run.
func rounds(short, long int) int {
	if *full {
		return long
	}
	return short
}
