package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"go.uber.org/zap"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/store"
)

const startTimeout = 2 * time.Minute

func startWorker(ctx context.Context, info Info, opts Options, log *zap.Logger) (*worker, error) {
	if lance.Release(info.Lance).Major() < lance.Newest {
		// With the one compute thread that it takes on a small machine, Lance 8 hangs in a large text build.
		opts.Threads = max(opts.cores(), 2)
	}
	w := &worker{opts: opts, exited: make(chan struct{})}
	w.output = &lineLog{emit: func(line string) { log.Debug("worker output", zap.String("line", line)) }}
	if info.Managed {
		// Where locks do not work, nothing is removed.
		w.inUse, _ = tryLock(environmentOf(info).dir(), syscall.LOCK_SH)
	}
	err := w.spawn(info.Python)
	if err != nil {
		w.inUse.Close()
		return nil, fmt.Errorf("%w: starting %s: %w; %s", ErrUnavailable, info.Python, err, repairAdvice(info))
	}
	var hello struct {
		Lance string `json:"lance"`
	}
	err = w.await(ctx, startTimeout, nil, nil, &hello, func() error { return nil })
	if err == nil {
		err = checkDrivable(hello.Lance)
	}
	if err != nil {
		w.stop()
		if ctx.Err() != nil {
			return nil, err
		}
		// The cause is not wrapped, since a smaller job would not help.
		return nil, fmt.Errorf("%w: %s: %s; %s", ErrUnavailable, info.Python, err.Error(), repairAdvice(info))
	}
	w.kind = workerKind{python: info.Python, release: hello.Lance, rayAddress: opts.RayAddress}
	log.Debug("worker started", zap.Int("pid", w.process.Pid), zap.String("lance", hello.Lance))
	return w, nil
}

func (w *worker) spawn(python string) error {
	dir, err := newScratch()
	if err != nil {
		return err
	}
	theirs, err := w.connect()
	if err != nil {
		dir.remove()
		return err
	}
	defer theirs.Close()
	cmd := exec.Command(python, "-s", "-B", "-m", "lancekeeper_worker") //nolint:noctx // it outlives the job that starts it
	cmd.Dir = dir.path
	cmd.Env = w.environment(dir.path)
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.Stdout = w.output
	cmd.Stderr = w.output
	cmd.SysProcAttr = childAttributes()
	cmd.WaitDelay = time.Second
	// The worker exits when this pipe closes, which it does when we die.
	_, err = cmd.StdinPipe()
	if err == nil {
		started := make(chan error)
		go w.supervise(cmd, dir, started)
		err = <-started
	}
	if err != nil {
		w.conn.Close()
		dir.remove()
		return err
	}
	w.process = cmd.Process
	return nil
}

func (w *worker) supervise(cmd *exec.Cmd, dir *scratch, started chan<- error) {
	// Linux signals the child when the thread that started it ends.
	runtime.LockOSThread()
	err := cmd.Start()
	started <- err
	if err != nil {
		return
	}
	w.exitErr = cmd.Wait()
	w.exitCPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	dir.remove()
	close(w.exited)
}

// connect makes the socket pair and returns the worker's end.
func (w *worker) connect() (*os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	ours := os.NewFile(uintptr(fds[0]), "worker")
	defer ours.Close()
	theirs := os.NewFile(uintptr(fds[1]), "daemon")
	conn, err := net.FileConn(ours)
	if err != nil {
		theirs.Close()
		return nil, err
	}
	w.conn = conn.(*net.UnixConn)
	w.answers = json.NewDecoder(conn)
	return theirs, nil
}

func (w *worker) environment(scratch string) []string {
	env := slices.DeleteFunc(pythonEnv(w.opts), store.Overrides)
	env = append(env,
		"TMPDIR="+scratch,
		"NOTIFY_SOCKET=",
		"LANCE_INCLUDE_VECTOR_CENTROIDS=false",
		"LANCEKEEPER_CORES="+strconv.Itoa(w.opts.cores()),
		"LANCEKEEPER_MEMORY_LIMIT="+strconv.FormatInt(w.opts.MemoryLimit, 10),
		"LANCEKEEPER_RAY_ADDRESS="+w.opts.RayAddress,
		"RAY_USAGE_STATS_ENABLED=0",
		// NumPy is imported but hardly used, and its thread pool spins on start.
		"OPENBLAS_NUM_THREADS=1")
	if w.opts.Threads > 0 {
		env = append(env, "LANCE_CPU_THREADS="+strconv.Itoa(w.opts.Threads))
	}
	if os.Getenv("MALLOC_ARENA_MAX") == "" {
		// Left alone, glibc makes eight arenas for each core, and each keeps what its threads have freed.
		env = append(env, "MALLOC_ARENA_MAX="+strconv.Itoa(w.opts.cores()))
	}
	if w.opts.MemoryLimit > 0 && os.Getenv("LANCE_FTS_PARTITION_SIZE") == "" {
		// Left alone, each full-text shard may take 2 GiB.
		shards := int64(max(1, runtime.NumCPU()/2))
		quarter := w.opts.MemoryLimit >> 20 / 4
		megabytes := min(max(quarter/shards, 32), 2048)
		env = append(env, "LANCE_FTS_PARTITION_SIZE="+strconv.FormatInt(megabytes, 10))
	}
	return env
}
