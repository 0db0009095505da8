package pass

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

// rayPython names the interpreter with Ray, and tells the test that it is inside its namespaces.
const rayPython = "LANCEKEEPER_TEST_RAY_PYTHON"

// isolate runs the test again with loopback as its only network, because Ray
// probes cloud metadata addresses. As that process is the first of a new PID
// namespace, all of Ray's end with it.
func isolate(t *testing.T) {
	lancetest.Python(t)
	lancetest.LanceRelease(t, "13.0.0")
	cache, err := engine.CacheDir()
	must(t, err)
	t.Setenv("LANCEKEEPER_CACHE_DIR", filepath.Join(cache, "with-ray"))
	must(t, engine.InstallPackages(t.Context(), engine.Packages{Lance: engine.Pinned, Ray: engine.PinnedRay}, false, zap.NewNop()))
	info, err := engine.New(engine.Options{}, zap.NewNop()).Info(t.Context())
	if err != nil || info.Ray != engine.PinnedRay {
		t.Fatalf("%+v: %v", info, err)
	}

	home, err := os.MkdirTemp("", "ray") // short, as Ray keeps sockets below it
	must(t, err)
	defer os.RemoveAll(home)
	must(t, os.WriteFile(filepath.Join(home, "ray_bootstrap_config.yaml"), []byte("{}"), 0o600))
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=10m")
	cmd.Env = append(os.Environ(), rayPython+"="+info.Python, "LANCEKEEPER_CACHE_DIR="+cache, "HOME="+home, "RAY_TMPDIR="+home,
		"RAY_ADDRESS=", "RAY_USAGE_STATS_ENABLED=0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0", "no_proxy=*", "PYTHONDONTWRITEBYTECODE=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	output, err := cmd.CombinedOutput()
	if (err != nil && cmd.Process == nil || strings.Contains(string(output), "--- SKIP")) && os.Getenv("CI") != "true" {
		t.Skipf("Ray runs only in a network namespace, and this user cannot make one: %v\n%s", err, output)
	}
	if t.Logf("%s", output); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("inside the namespace: %v", err)
	}
}

func enterNamespaces(t *testing.T) {
	if links, err := net.Interfaces(); err != nil || len(links) != 1 || os.Getpid() != 1 {
		t.Fatalf("not in namespaces of our own: %v, %v", links, err)
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	must(t, err)
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	must(t, err)
	loopback.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	if err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err == nil {
		err = errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback), unix.Mount("proc", "/proc", "proc", 0, ""))
	}
	if err != nil {
		t.Skip(err)
	}
}

// startCluster returns the function that sends testdata/ray/cluster.py a line.
func startCluster(t *testing.T) func(string) error {
	cmd := exec.Command(os.Getenv(rayPython), "testdata/ray/cluster.py")
	cmd.Stderr = os.Stderr
	orders, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { orders.Close() }) // the cluster lives as long as this pipe
	answers := bufio.NewScanner(output)
	return func(line string) error {
		fmt.Fprintln(orders, line)
		for answers.Scan() {
			if answers.Text() == "done" {
				return nil
			}
		}
		return fmt.Errorf("the cluster ended at %q", line)
	}
}

func rayEngine(t *testing.T, python, address string) *engine.Engine {
	e := engine.New(engine.Options{Python: python, RayAddress: address, Timeout: 5 * time.Minute, Idle: time.Hour}, zap.NewNop())
	t.Cleanup(e.Close)
	return e
}

// layout is what the local and the Ray path must agree on.
func (r *rig) layout() (parts []string) {
	snap := r.snapshot()
	for _, f := range snap.Fragments {
		parts = append(parts, fmt.Sprint("fragment ", f.ID, f.Rows, f.Deleted))
	}
	for _, x := range snap.Indices {
		for _, s := range x.Segments {
			parts = append(parts, fmt.Sprint(x.Name, snap.Covered(s)))
		}
	}
	return append(parts, fmt.Sprint("version ", snap.Version, snap.Reuse.Len()))
}

func (r *rig) expectFailure(parts ...string) {
	r.t.Helper()
	before, rules := r.snapshot().Version, r.rules()
	must(r.t, rules.Now(policy.CreateIndex, nil))
	runs := r.try(rules).Runs
	for _, part := range parts {
		if len(runs) != 1 || runs[0].Outcome != state.Failed || !strings.Contains(runs[0].Error, part) || r.snapshot().Version != before {
			r.t.Fatalf("want a failure with %q and no commit: %+v", part, runs)
		}
	}
}

func awaitEndOfTask(t *testing.T, pidFile string) {
	t.Helper()
	pid, err := os.ReadFile(pidFile)
	must(t, err)
	deadline := time.Now().Add(2 * time.Minute)
	for exists(fmt.Sprintf("/proc/%s/cwd/.", pid)) { // a zombie has none
		if time.Now().After(deadline) {
			t.Fatal("a task has outlived its failed job")
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func TestOnATwoNodeRayCluster(t *testing.T) {
	python := os.Getenv(rayPython)
	if python == "" {
		isolate(t)
		return
	}
	enterNamespaces(t)
	const address = "127.0.0.1:6379"
	marks := t.TempDir()
	t.Setenv("RAY_TEST_MARKS", marks)
	indices := []string{"column: text, type: fts, num_segments: 4", "column: id, type: btree, num_segments: 4"}
	local, remote := create(t, tenFragments, declaring(indices...)), create(t, tenFragments, declaring(indices...))
	remote.runner.Engine = rayEngine(t, python, address)
	remote.expectFailure("cannot reach the Ray cluster at " + address)

	tell := startCluster(t)
	must(t, tell("add"))
	// both runs an action here and on Ray. With kill, the second node dies in the middle of a task.
	both := func(kill bool, action policy.Action, flags ...string) {
		t.Helper()
		must(t, errors.Join(os.RemoveAll(marks), os.Mkdir(marks, 0o755)))
		killed := make(chan error, 1)
		if kill {
			must(t, os.WriteFile(marks+"/stall", nil, 0o600))
			go func() {
				for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
					if _, err := os.Stat(marks + "/second"); err == nil {
						killed <- tell("kill")
						return
					}
				}
				killed <- errors.New("the second task never started")
			}()
		}
		local.expectRuns(local.now(action, flags...), action)
		remote.expectRuns(remote.now(action, flags...), action)
		for _, node := range []string{"head", "second"} {
			if _, err := os.Stat(filepath.Join(marks, node)); err != nil {
				t.Fatalf("%s: no task ran on the %s node", action, node)
			}
		}
		if kill {
			must(t, <-killed)
		}
		if remote.Check(t); !slices.Equal(remote.layout(), local.layout()) {
			t.Fatalf("%s left\n%v\nand locally\n%v", action, remote.layout(), local.layout())
		}
	}
	declare := func(more ...string) {
		indices = append(indices, more...)
		local.setPolicy(declaring(indices...))
		remote.setPolicy(declaring(indices...))
	}
	compact := func(kill bool, remainder int) {
		t.Helper()
		local.DeleteEvery(t, 7, remainder)
		remote.DeleteEvery(t, 7, remainder)
		if both(kill, policy.Compact, "defer_index_remap", "true"); remote.snapshot().Reuse == nil {
			t.Fatal("the remap was not deferred")
		}
	}

	both(false, policy.CreateIndex)
	local.duringCompactions(local.deleter(0))
	remote.duringCompactions(remote.deleter(0))
	compact(false, 1)
	if _, deleted := remote.snapshot().Rows(); deleted == 0 {
		t.Fatal("no delete was carried onto the cluster's output")
	}
	declare("column: vector, type: ivf_flat, num_segments: 2", "column: kind, type: bitmap, num_segments: 3")
	both(true, policy.CreateIndex)
	must(t, tell("add"))
	both(false, policy.Remap)

	// From outside a cluster, the way in is Ray's client.
	inside := remote.runner.Engine
	// Until the cluster misses the dead node, a client could be sent there.
	deadline := time.Now().Add(2 * time.Minute)
	for cores := 3; cores > 2; time.Sleep(100 * time.Millisecond) {
		machine, err := inside.Machine(t.Context())
		must(t, err)
		cores = machine.Cores
		if time.Now().After(deadline) {
			t.Fatal("the cluster never missed its dead node")
		}
	}
	remote.runner.Engine = rayEngine(t, python, "ray://127.0.0.1:10001")
	machine, err := remote.runner.Engine.Machine(t.Context())
	if machine.Cores != 2 {
		t.Fatalf("%d cores: %v", machine.Cores, err)
	}
	declare("column: ts, type: zonemap, num_segments: 2")
	both(false, policy.CreateIndex)
	options := engine.Table{URI: remote.Path, Version: remote.snapshot().Version, StorageOptions: map[string]string{"timeout": "77s"}}
	// The head's task fails while the second node's is under way.
	must(t, errors.Join(os.Remove(marks+"/second"), os.WriteFile(marks+"/stall", nil, 0o600)))
	part := []uint32{remote.snapshot().Fragments[0].ID}
	_, err = inside.CreateIndex(t.Context(), options, engine.Index{
		Name: "x", Column: "absent", Type: "btree", Params: map[string]any{}, Parts: [][]uint32{part, part}, Keep: 2,
	})
	told, _ := os.ReadFile(marks + "/head")
	if err == nil || !strings.Contains(err.Error(), "a Ray task failed: KeyError") || !strings.Contains(string(told), "77s") {
		t.Fatalf("a task with options %s gave %v", told, err)
	}
	awaitEndOfTask(t, marks+"/second.pid")
	remote.runner.Engine = inside
	compact(true, 2)

	older, _ := filepath.Glob(filepath.Join(filepath.Dir(lancetest.LanceRelease(t, "13.0.0").Python()), "../lib/*/site-packages"))
	must(t, tell("add "+older[0]))
	must(t, os.Remove(marks+"/second")) // holds the head at its first task
	declare("column: code, type: ngram, num_segments: 4")
	remote.expectFailure("has pylance 13.0.0", "install pylance=="+engine.Pinned+" on every node")
	remote.runner.Engine = rayEngine(t, lancetest.Python(t), address)
	remote.expectFailure("engine install --ray")
}
