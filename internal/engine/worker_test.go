package engine_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// watched is an engine whose workers are known from its log.
type watched struct {
	*engine.Engine
	logs *observer.ObservedLogs
}

// watch returns an engine with one worker started.
func watch(t *testing.T, opts engine.Options) watched {
	t.Helper()
	core, logs := observer.New(zap.DebugLevel)
	w := watched{engine.New(opts, zap.New(core)), logs}
	t.Cleanup(w.Close)
	must(t, w.Check(t.Context()))
	return w
}

func (w watched) pids() (pids []int) {
	for _, entry := range w.logs.FilterMessage("worker started").All() {
		pids = append(pids, int(entry.ContextMap()["pid"].(int64)))
	}
	return pids
}

// job changes nothing.
func (w watched) job(ctx context.Context, at engine.Table) error {
	_, err := w.Prune(ctx, at, []uint64{99})
	return err
}

var patient = engine.Options{Timeout: time.Minute, Idle: time.Hour}

func running(pid int) bool {
	// A signal would also reach an orphan that nobody has reaped.
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	return syscall.Kill(pid, 0) == nil
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestWorkerStaysWarmThroughFailedJobs(t *testing.T) {
	at, tmp := create(t).latest(), t.TempDir()
	t.Setenv("TMPDIR", tmp)
	w := watch(t, patient)
	wantText(t, w.job(t.Context(), engine.Table{URI: at.URI + "-missing"}), "not found")
	must(t, w.job(t.Context(), at))
	equal(t, "workers started", len(w.pids()), 1)
	w.Close()
	equal(t, "running after Close", running(w.pids()[0]), false)
	left, _ := filepath.Glob(tmp + "/*")
	equal(t, "temporary files", left, nil)
}

func TestIdleWorkerExitsAndIsReplaced(t *testing.T) {
	w := watch(t, engine.Options{Timeout: time.Minute, Idle: 50 * time.Millisecond})
	eventually(t, "the worker exits", func() bool { return !running(w.pids()[0]) })
	must(t, w.job(t.Context(), create(t).latest()))
	equal(t, "workers started", len(w.pids()), 2)
}

func TestHungWorkerIsKilledAtItsDeadline(t *testing.T) {
	at := create(t).latest()
	w := watch(t, engine.Options{Timeout: 300 * time.Millisecond, Idle: time.Hour})
	must(t, syscall.Kill(w.pids()[0], syscall.SIGSTOP))
	err := w.job(t.Context(), at)
	wantIs(t, err, engine.ErrTimeout)
	wantText(t, err, "engine.timeout")
	equal(t, "running", running(w.pids()[0]), false)
}

func TestWorkerIsKilledPastItsMemoryLimit(t *testing.T) {
	s := create(t)
	// One row is small on disk, and 400 MB once decoded.
	s.Run(t, `
field = pa.field("blob", pa.large_binary(), metadata={"lance-encoding:compression": "zstd"})
for mode in ["overwrite", "append"]:
    lance.write_dataset(pa.table([[bytes(400 << 20)]], schema=pa.schema([field])), path, mode=mode)`, nil)
	w := watch(t, engine.Options{Timeout: time.Minute, Idle: time.Hour, MemoryLimit: 300 << 20})
	at := s.latest()
	_, err := w.Compact(t.Context(), at, []engine.Group{{Fragments: s.fragments(), BatchRows: 8192}}, false)
	wantIs(t, err, engine.ErrMemory)
	wantText(t, err, "engine.memory_limit")
	equal(t, "table", s.latest(), at)
}

func TestWorkerHoldsTheLockUntilCancelled(t *testing.T) {
	s, w := create(t), watch(t, patient)
	locked := func() bool {
		lease, err := store.Open(s.Path).Lease(t.Context(), table.VersionsDir)
		if err == nil {
			lease.Release()
		}
		return errors.Is(err, store.ErrLocked)
	}
	lockedTable := func() engine.Table {
		at := s.latest()
		lease, err := store.Open(s.Path).Lease(t.Context(), table.VersionsDir)
		must(t, err)
		at.Lock = lease.File()
		return at
	}
	at := lockedTable()
	must(t, w.job(t.Context(), at))
	equal(t, "locked while we hold it", locked(), true)
	at.Lock.Close()
	equal(t, "locked by an idle worker", locked(), false)

	// The job blocks on a tag that is a pipe. Its other end opens once the worker is there.
	at = lockedTable()
	pipe := s.Path + "/_refs/tags/pipe.json"
	must(t, errors.Join(os.MkdirAll(filepath.Dir(pipe), 0o755), syscall.Mkfifo(pipe, 0o644)))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- w.job(ctx, at) }()
	eventually(t, "the job has begun", func() bool {
		f, err := os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		t.Cleanup(func() { f.Close() })
		return err == nil
	})
	at.Lock.Close()
	equal(t, "locked by a busy worker", locked(), true)
	cancel()
	wantIs(t, <-result, context.Canceled)
	equal(t, "running", running(w.pids()[0]), false)
	equal(t, "locked after the kill", locked(), false)
}

func TestWorkerDiesWithItsParent(t *testing.T) {
	const role = "LANCEKEEPER_TEST_PARENT"
	if os.Getenv(role) != "" {
		fmt.Println(watch(t, patient).pids()[0])
		time.Sleep(time.Minute)
		return
	}
	lancetest.Python(t)
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), role+"=1", "TMPDIR="+t.TempDir())
	output, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	var pid int
	_, err = fmt.Fscan(bufio.NewReader(output), &pid)
	must(t, err)
	equal(t, "running at first", running(pid), true)
	must(t, parent.Process.Kill())
	_ = parent.Wait()
	eventually(t, "the worker is gone", func() bool { return !running(pid) })
}
