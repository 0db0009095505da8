package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"lancekeeper/internal/store"
)

const (
	memoryPoll   = 100 * time.Millisecond
	startTimeout = 2 * time.Minute
)

type request struct {
	Op    string `json:"op"`
	Table Table  `json:"table"`
	Args  any    `json:"args"`
	// Pinned says that the last descriptor sent is the table's directory.
	Pinned bool `json:"pinned"`
	// Deadline, in Unix seconds, is when the worker ends itself. One that was
	// suspended could otherwise commit on waking, ahead of our kill.
	Deadline float64 `json:"deadline,omitempty"`
}

type response struct {
	Result json.RawMessage `json:"result"`
	Error  string          `json:"error"`
	// One of these is set on each line that comes ahead of the answer.
	Progress *Progress `json:"progress"`
	Wrote    []string  `json:"wrote"`
	// Confirm waits for an empty line in reply.
	Confirm bool `json:"confirm"`
}

// worker is one Python process. It takes JSON lines on a socket of its own, so
// that nothing a library prints can be mistaken for an answer.
type worker struct {
	opts    Options
	version string
	process *os.Process
	conn    *net.UnixConn
	answers *json.Decoder
	output  *lineLog
	retire  *time.Timer

	// exitErr is set before exited is closed.
	exited  chan struct{}
	exitErr error
}

func startWorker(ctx context.Context, python string, opts Options, log *zap.Logger) (*worker, error) {
	w := &worker{opts: opts, exited: make(chan struct{}), output: &lineLog{emit: func(line string) {
		log.Debug("worker output", zap.String("line", line))
	}}}
	if err := w.spawn(python); err != nil {
		return nil, fmt.Errorf("%w: starting %s: %w; %s", ErrUnavailable, python, err, repairAdvice(opts))
	}
	var hello struct {
		Lance string `json:"lance"`
	}
	err := w.await(ctx, startTimeout, nil, nil, &hello, func() error { return nil })
	if err == nil {
		w.version, err = hello.Lance, checkDrivable(hello.Lance)
	}
	if err != nil {
		w.stop()
		if ctx.Err() != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%w: %s: %v; %s", ErrUnavailable, python, err, repairAdvice(opts)) //nolint:errorlint // a smaller job would not help
	}
	log.Debug("worker started", zap.Int("pid", w.process.Pid), zap.String("lance", w.version))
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
	cmd.Dir, cmd.Env, cmd.ExtraFiles = dir.path, w.environment(dir.path), []*os.File{theirs}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = w.output, w.output, childAttributes(), time.Second
	// The worker exits when this pipe closes, which it does when we die.
	if _, err = cmd.StdinPipe(); err == nil {
		started := make(chan error)
		go func() {
			// Linux signals the child when the thread that started it ends.
			runtime.LockOSThread()
			err := cmd.Start()
			started <- err
			if err == nil {
				w.exitErr = cmd.Wait()
				dir.remove()
				close(w.exited)
			}
		}()
		err = <-started
	}
	if err != nil {
		w.conn.Close()
		dir.remove()
	}
	w.process = cmd.Process
	return err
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
	ours, theirs := os.NewFile(uintptr(fds[0]), "worker"), os.NewFile(uintptr(fds[1]), "daemon")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		theirs.Close()
		return nil, err
	}
	w.conn, w.answers = conn.(*net.UnixConn), json.NewDecoder(conn)
	return theirs, nil
}

func (w *worker) environment(scratch string) []string {
	env := append(slices.DeleteFunc(pythonEnv(w.opts), store.Overrides), "TMPDIR="+scratch, "NOTIFY_SOCKET=",
		"LANCE_INCLUDE_VECTOR_CENTROIDS=false",
		"LANCEKEEPER_CORES="+strconv.Itoa(w.opts.cores()), "LANCEKEEPER_MEMORY_LIMIT="+strconv.FormatInt(w.opts.MemoryLimit, 10),
		"LANCEKEEPER_RAY_ADDRESS="+w.opts.RayAddress, "RAY_USAGE_STATS_ENABLED=0",
		// NumPy is imported but hardly used, and its thread pool spins on start.
		"OPENBLAS_NUM_THREADS=1")
	if w.opts.Threads > 0 {
		env = append(env, "LANCE_CPU_THREADS="+strconv.Itoa(w.opts.Threads))
	}
	if w.opts.MemoryLimit > 0 && os.Getenv("LANCE_FTS_PARTITION_SIZE") == "" {
		// Left alone, each full-text shard may take 2 GiB.
		shards := int64(max(1, runtime.NumCPU()/2))
		env = append(env, "LANCE_FTS_PARTITION_SIZE="+strconv.FormatInt(min(max(w.opts.MemoryLimit>>20/4/shards, 32), 2048), 10))
	}
	return env
}

func (w *worker) call(ctx context.Context, req request, progress *meter, result any) error {
	if at, ok := ctx.Deadline(); ok {
		req.Deadline = float64(at.UnixMilli()+1) / 1000
	}
	req.Pinned = req.Table.Dir != nil
	line, err := json.Marshal(req)
	if err != nil {
		return err
	}
	w.output.hide(store.Secrets(req.Table.StorageOptions))
	var descriptors []int
	for _, f := range []*os.File{req.Table.Lock, req.Table.Dir} {
		if f != nil {
			descriptors = append(descriptors, int(f.Fd()))
		}
	}
	var rights []byte
	if descriptors != nil {
		rights = syscall.UnixRights(descriptors...)
	}
	return w.await(ctx, w.opts.Timeout, progress, req.Table.Guard, result, func() error {
		// The descriptors travel with the first byte.
		if _, _, err := w.conn.WriteMsgUnix(line[:1], rights, nil); err != nil {
			return err
		}
		_, err := w.conn.Write(append(line[1:], '\n'))
		return err
	})
}

// await sends a request and waits for one answer, killing the worker if it
// takes too long or too much. Lance commits atomically, so a kill at any point
// leaves at most files that no version names.
func (w *worker) await(ctx context.Context, timeout time.Duration, progress *meter, guard Guard, result any, send func() error) error {
	ctx, refuse := context.WithCancelCause(ctx)
	defer refuse(nil)
	var answer response
	done := make(chan error, 1)
	var latest atomic.Pointer[Progress]
	go func() {
		err := send()
		if err == nil {
			answer, err = w.converse(ctx, guard, refuse, latest.Store)
		}
		done <- err
	}()
	deadline, poll := time.NewTimer(timeout), time.NewTicker(memoryPoll)
	defer deadline.Stop()
	defer poll.Stop()
	var cause error
	for cause == nil {
		select {
		case err := <-done:
			if err != nil {
				return w.death(ctx)
			}
			if answer.Error != "" {
				return jobError(w.output.redact(answer.Error))
			}
			return json.Unmarshal(answer.Result, result)
		case <-ctx.Done():
			cause = context.Cause(ctx)
		case <-deadline.C:
			cause = fmt.Errorf("%w: it was killed after %s; if the job needs longer, raise engine.timeout", ErrTimeout, timeout)
		case now := <-poll.C:
			if p := latest.Load(); p != nil && progress != nil {
				progress.Stage, progress.Done = p.Stage, p.Done
			}
			progress.tick(now)
			if limit := w.opts.MemoryLimit; limit > 0 && w.memory() > limit {
				cause = fmt.Errorf("%w: it was killed past %s; raise engine.memory_limit", ErrMemory, humanize.IBytes(uint64(limit)))
			}
		}
	}
	refuse(cause)
	w.kill()
	<-done // the guard hears all that the worker said
	w.stop()
	return cause
}

// converse reads the worker's lines up to its answer. A change that the guard
// refuses gets no reply, so the worker waits there until it is killed.
func (w *worker) converse(ctx context.Context, guard Guard, refuse func(error), advance func(*Progress)) (response, error) {
	for {
		var line response
		err := w.answers.Decode(&line)
		switch {
		case err != nil:
			return line, err
		case line.Progress != nil:
			advance(line.Progress)
		case line.Wrote != nil:
			if guard != nil {
				guard.Wrote(line.Wrote)
			}
		case line.Confirm:
			err = ctx.Err()
			if err == nil && guard != nil {
				err = guard.Confirm(ctx)
			}
			if err != nil {
				refuse(err)
				continue
			}
			_, _ = w.conn.Write([]byte("\n")) // the next read tells of a dead worker
		default:
			return line, nil
		}
	}
}

// death explains a worker that stopped answering.
func (w *worker) death(ctx context.Context) error {
	select {
	case <-w.exited:
	case <-time.After(2 * time.Second):
	}
	w.stop()
	if at, ok := ctx.Deadline(); ok && !at.After(time.Now()) {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	var exit *exec.ExitError
	if errors.As(w.exitErr, &exit) && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		return fmt.Errorf("%w, or was killed by hand (SIGKILL)", ErrMemory)
	}
	return fmt.Errorf("the worker died (%v): %s", w.exitErr, w.output.tail(3)) //nolint:errorlint // may be nil
}

func (w *worker) alive() bool {
	select {
	case <-w.exited:
		return false
	default:
		return true
	}
}

func (w *worker) memory() int64 { return residentBytes(w.process.Pid) }

// kill leaves what the worker has sent to be read.
func (w *worker) kill() {
	_ = w.process.Kill()
	<-w.exited
	_ = w.conn.SetDeadline(time.Now().Add(time.Second)) // a child of the worker may hold the socket open
}

func (w *worker) stop() {
	w.kill()
	w.conn.Close()
}
