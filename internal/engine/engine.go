// Package engine installs and supervises the pylance worker, which does
// everything that writes Lance data or commits.
package engine

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
)

// Options are the policy file's engine keys.
type Options struct {
	// Python names an interpreter that has pylance. Empty means our own environment.
	Python      string
	MemoryLimit int64
	Timeout     time.Duration
	// Idle is how long a worker stays alive without a job.
	Idle    time.Duration
	Threads int
	// RayAddress, if set, names the cluster that runs the tasks of a job.
	RayAddress string
}

// Engine runs jobs, each on a worker of its own. Workers start on demand.
type Engine struct {
	opts Options
	log  *zap.Logger

	mu     sync.Mutex
	idle   []*worker
	closed bool
	// external caches the pylance release of opts.Python.
	external string
}

// New returns an engine. Nothing is installed or started before the first job.
func New(opts Options, log *zap.Logger) *Engine {
	return &Engine{opts: opts, log: log}
}

// Close stops the idle workers, and the busy ones as their jobs end.
func (e *Engine) Close() {
	e.mu.Lock()
	idle := e.idle
	e.idle, e.closed = nil, true
	e.mu.Unlock()
	for _, w := range idle {
		w.stop()
	}
}

// Table is what a job works on.
type Table struct {
	URI string `json:"uri"`
	// Version is the version that the job was planned on. Lance rebases the
	// commit onto later ones, or reports a conflict.
	Version uint64 `json:"version"`
	// StorageOptions may hold secrets, which is why they travel on the socket.
	StorageOptions map[string]string `json:"storage_options"`
	// Lock is handed to the worker, so that the table stays locked for as long
	// as the job runs, even if we die first.
	Lock *os.File `json:"-"`
	// Dir, if set, is the table's open directory. The worker goes by it in place of URI.
	Dir *os.File `json:"-"`
	// Guard, if set, has the last word on each change to the table.
	Guard Guard `json:"-"`
}

// Guard follows a job. It must be safe for concurrent use.
type Guard interface {
	// Begin is asked before a job is handed to a worker.
	Begin(ctx context.Context) error
	// Wrote is told of uncommitted files and directories that the job has made, or is about to make.
	Wrote(names []string)
	// Confirm is asked just before each commit or deletion. An error ends the job there.
	Confirm(ctx context.Context) error
}

func run[Result any](ctx context.Context, e *Engine, op string, t Table, args any) (Result, error) {
	var result Result
	w, err := e.take(ctx)
	if err != nil {
		return result, err
	}
	defer e.release(w)
	if t.Guard != nil {
		err = t.Guard.Begin(ctx)
		if err != nil {
			return result, err
		}
	}
	progress := newMeter(e.log, t.URI, strings.ReplaceAll(op, "_", " "))
	defer progress.stop()
	err = w.call(ctx, request{Op: op, Table: t, Args: args}, progress, &result)
	if errors.Is(err, ErrUnavailable) {
		w.stop() // its connection to the cluster may be beyond repair
	}
	return result, err
}

func (e *Engine) take(ctx context.Context) (*worker, error) {
	if w := e.takeIdle(ctx); w != nil {
		return w, nil
	}
	python, err := e.Python(ctx)
	if err != nil {
		return nil, err
	}
	return startWorker(ctx, python, e.opts, e.log)
}

func (e *Engine) takeIdle(ctx context.Context) *worker {
	want, _ := e.Version(ctx)
	for {
		e.mu.Lock()
		if len(e.idle) == 0 {
			e.mu.Unlock()
			return nil
		}
		w := e.idle[len(e.idle)-1]
		e.idle = e.idle[:len(e.idle)-1]
		e.mu.Unlock()
		w.retire.Stop()
		// The planner goes by the selected release, which can change while we run.
		if w.alive() && w.version == want {
			return w
		}
		w.stop()
	}
}

func (e *Engine) release(w *worker) {
	// A worker that has grown would get the next job killed for this one's memory.
	reusable := w.alive() && (e.opts.MemoryLimit == 0 || w.memory() < e.opts.MemoryLimit/2)
	e.mu.Lock()
	if reusable = reusable && !e.closed; reusable {
		e.idle = append(e.idle, w)
		w.retire = time.AfterFunc(e.opts.Idle, func() { e.retire(w) })
	}
	e.mu.Unlock()
	if !reusable {
		w.stop()
	}
}

func (e *Engine) retire(w *worker) {
	e.mu.Lock()
	i := slices.Index(e.idle, w)
	if i >= 0 {
		e.idle = slices.Delete(e.idle, i, i+1)
	}
	e.mu.Unlock()
	if i >= 0 {
		w.stop()
	}
}
