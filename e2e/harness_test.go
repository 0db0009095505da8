// Package e2e tests the built binary against real tables.
package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// patience is how long a condition may take on a slow, busy machine.
const patience = 2 * time.Minute

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "lancekeeper-e2e-")
	if err == nil {
		binary = filepath.Join(dir, "lancekeeper")
		err = command("..", nil, "go", "build", "-o", binary, "./cmd/lancekeeper")
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

func command(dir string, env []string, argv ...string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, append(append(os.Environ(), "CGO_ENABLED=0"), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", argv, err, out)
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// host is one user's machine: a directory of tables, a policy and a state store.
type host struct {
	t                 *testing.T
	binary            string
	dir, root, policy string
	env               []string
}

func newHost(t *testing.T) *host {
	t.Helper()
	lancetest.Python(t) // the engine is installed once, for all tests
	cache, err := engine.CacheDir()
	must(t, err)
	dir := lancetest.TempDir(t)
	h := &host{t: t, binary: binary, dir: dir, root: filepath.Join(dir, "tables"), policy: filepath.Join(dir, "policy.yaml")}
	h.env = []string{"LANCEKEEPER_CACHE_DIR=" + cache, "STATE_DIRECTORY=" + filepath.Join(dir, "state"), "NOTIFY_SOCKET="}
	must(t, os.Mkdir(h.root, 0o755))
	return h
}

// setPolicy takes all of the file but its tables.
func (h *host) setPolicy(text string) {
	if !strings.Contains(text, "listen:") {
		text += "\nlisten: off"
	}
	must(h.t, os.WriteFile(h.policy, []byte("tables: [{path: tables, exclude: [excluded.lance], stale_handles: false}]\n"+text), 0o600))
}

func (h *host) create(name string, spec lancetest.Spec) *lancetest.Table {
	return lancetest.Lance(h.t).Create(h.t, filepath.Join(h.root, name), spec)
}

func (h *host) command(args ...string) *exec.Cmd {
	cmd := exec.Command(h.binary, args...)
	cmd.Dir, cmd.Env = h.dir, append(os.Environ(), h.env...)
	return cmd
}

// run expects an exit status, and returns standard output and standard error.
func (h *host) run(status int, args ...string) (string, string) {
	h.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := h.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		h.t.Fatalf("%v: %v, want status %d\n%s%s", args, err, status, &stdout, &stderr)
	}
	return stdout.String(), stderr.String()
}

func (h *host) runJSON(result any, args ...string) {
	h.t.Helper()
	stdout, _ := h.run(0, append(args, "--json")...)
	must(h.t, json.Unmarshal([]byte(stdout), result))
}

func (h *host) inspect(path string) (summary table.Summary) {
	h.t.Helper()
	h.runJSON(&summary, "inspect", path)
	return summary
}

// runs returns the recorded runs of an action, oldest first.
func (h *host) runs(action policy.Action) (runs []state.Run) {
	h.t.Helper()
	var history struct{ Runs []state.Run }
	h.runJSON(&history, "history", "--limit", "1000")
	for _, run := range history.Runs {
		if run.Action == action {
			runs = append(runs, run)
		}
	}
	return runs
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func (h *host) awaitIndexed(path string) {
	h.t.Helper()
	eventually(h.t, path+" is indexed", func() bool { return h.inspect(path).UnindexedRows == 0 })
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in:\n%s", part, text)
		}
	}
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// process is a running daemon.
type process struct {
	t   *testing.T
	cmd *exec.Cmd

	mu  sync.Mutex
	out bytes.Buffer
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.Write(b)
}

func (p *process) log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.String()
}

// start runs the daemon on the policy, unless other arguments are given. It
// returns after the first scan, so that what follows is up to the triggers.
func (h *host) start(args ...string) *process {
	h.t.Helper()
	if len(args) == 0 {
		args = []string{"--config", h.policy}
	}
	p := &process{t: h.t, cmd: h.command(append([]string{"run", "--log-level", "debug"}, args...)...)}
	p.cmd.Stderr = p
	must(h.t, p.cmd.Start())
	h.t.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
		if log := p.log(); h.t.Failed() {
			h.t.Log(log[max(0, len(log)-6000):])
		}
	})
	p.await("rescanned", 1)
	return p
}

func (p *process) count(message string) int { return strings.Count(p.log(), `"msg":"`+message) }

func (p *process) await(message string, times int) {
	p.t.Helper()
	eventually(p.t, "the log says "+message, func() bool { return p.count(message) >= times })
}

func (p *process) stop() {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	must(p.t, p.cmd.Wait())
}

// workers returns the ids of the workers that the daemon started and that live.
func (p *process) workers() (pids []int) {
	for line := range strings.Lines(p.log()) {
		var entry struct {
			Msg string
			PID int
		}
		if json.Unmarshal([]byte(line), &entry) != nil || entry.Msg != "worker started" {
			continue
		}
		// A zombie has no command line.
		cmdline, _ := os.ReadFile("/proc/" + strconv.Itoa(entry.PID) + "/cmdline")
		if bytes.Contains(cmdline, []byte("lancekeeper_worker")) {
			pids = append(pids, entry.PID)
		}
	}
	return pids
}
