package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"lancekeeper/internal/store"
)

const memoryPoll = 100 * time.Millisecond

type request struct {
	Op string `json:"op"`
	// Release, if set, is the only pylance release that may run the job.
	Release string `json:"release"`
	Table   Table  `json:"table"`
	Args    any    `json:"args"`
	// Pinned says that the last descriptor sent is the table's directory.
	Pinned bool `json:"pinned"`
	// Deadline, in Unix seconds, is when the worker ends itself. One that was
	// suspended could otherwise commit on waking, ahead of our kill.
	Deadline float64 `json:"deadline,omitempty"`
}

type response struct {
	Result json.RawMessage `json:"result"`
	Error  *jobError       `json:"error"`
	// CPU is all that the worker has used so far, in seconds.
	CPU float64 `json:"cpu"`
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
	kind    workerKind
	process *os.Process
	conn    *net.UnixConn
	answers *json.Decoder
	output  *lineLog
	retire  *time.Timer
	// inUse is a shared lock on a managed environment, which keeps it from being removed.
	inUse *os.File

	// cpu is as of the last answer, and charged is the part of it that a job has been charged for.
	cpu, charged time.Duration
	// abandoned is what the job had written if we killed it.
	abandoned int64

	// exitErr and exitCPU are set before exited is closed.
	exitCPU time.Duration
	exited  chan struct{}
	exitErr error
}

func (w *worker) call(ctx context.Context, req request, progress *meter, result any) error {
	at, bounded := ctx.Deadline()
	if bounded {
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
		_, _, err := w.conn.WriteMsgUnix(line[:1], rights, nil)
		if err != nil {
			return err
		}
		_, err = w.conn.Write(append(line[1:], '\n'))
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
	writtenBefore := writtenBytes(w.process.Pid)
	done := make(chan error, 1)
	var latest atomic.Pointer[Progress]
	go func() {
		err := send()
		if err == nil {
			answer, err = w.converse(ctx, guard, refuse, latest.Store)
		}
		done <- err
	}()
	deadline := time.NewTimer(timeout)
	defer deadline.Stop()
	poll := time.NewTicker(memoryPoll)
	defer poll.Stop()
	var cause error
	for cause == nil {
		select {
		case err := <-done:
			if err != nil {
				return w.death(ctx)
			}
			w.cpu = time.Duration(answer.CPU * float64(time.Second))
			return w.decode(answer, result)
		case <-ctx.Done():
			cause = context.Cause(ctx)
		case <-deadline.C:
			cause = fmt.Errorf("%w: it was killed after %s; if the job needs longer, raise engine.timeout", ErrTimeout, timeout)
		case now := <-poll.C:
			progress.tick(now, latest.Load())
			limit := w.opts.MemoryLimit
			if limit > 0 && w.memory() > limit {
				cause = fmt.Errorf("%w: it was killed past %s; raise engine.memory_limit", ErrMemory, humanize.IBytes(uint64(limit)))
			}
		}
	}
	refuse(cause)
	w.abandoned = max(writtenBytes(w.process.Pid)-writtenBefore, 0)
	w.kill()
	<-done // the guard hears all that the worker said
	w.stop()
	return cause
}

func (w *worker) decode(answer response, result any) error {
	failed := answer.Error
	if failed == nil {
		return json.Unmarshal(answer.Result, result)
	}
	failed.Text = w.output.redact(failed.Text)
	if failed.Obstacle != nil {
		failed.Obstacle.Why = w.output.redact(failed.Obstacle.Why)
	}
	return failed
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
	at, bounded := ctx.Deadline()
	if bounded && !at.After(time.Now()) {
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
	w.inUse.Close()
}
