// Package engine installs and supervises the pylance workers, which do
// everything that writes Lance data or commits.
package engine

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
)

// Options are the policy file's engine keys.
type Options struct {
	// Python names an interpreter that has pylance, as the default engine. Empty means our own environment.
	Python      string
	MemoryLimit int64
	Timeout     time.Duration
	// Idle is how long a worker stays alive without a job.
	Idle    time.Duration
	Threads int
	// RayAddress, if set, names the cluster that runs the tasks of the default engine's jobs.
	RayAddress string
}

// Engine runs jobs, each on a worker of its own and with the pylance release that it names. Workers start on demand.
type Engine struct {
	opts Options
	log  *zap.Logger
	// locked has the pylance releases for which we have a list of hashes.
	locked       []string
	pool         pool
	interpreters interpreters
	failures     failures

	mu     sync.Mutex
	tidied time.Time
}

// New returns an engine. Nothing is installed or started before the first job.
func New(opts Options, log *zap.Logger) *Engine {
	return &Engine{opts: opts, log: log, locked: Locked()}
}

// Close stops the idle workers, and the busy ones as their jobs end.
func (e *Engine) Close() { e.pool.close() }

// Table is what a job works on.
type Table struct {
	URI string `json:"uri"`
	// Version is the version that the job was planned on. Lance rebases the
	// commit onto later ones, or reports a conflict.
	Version uint64 `json:"version"`
	// StorageOptions may hold secrets, which is why they travel on the socket.
	StorageOptions map[string]string `json:"storage_options"`
	// Release is the pylance release that the job was planned for, as Info.Lance has it. Empty means the default engine's.
	Release string `json:"-"`
	// Python, if set, is an interpreter of the user's own that runs the job.
	Python string `json:"-"`
	// Lock is handed to the worker, so that the table stays locked for as long
	// as the job runs, even if we die first.
	Lock *os.File `json:"-"`
	// Dir, if set, is the table's open directory. The worker goes by it in place of URI.
	Dir *os.File `json:"-"`
	// Guard, if set, has the last word on each change to the table.
	Guard Guard `json:"-"`
}

// On returns the table for a job that the given engine runs.
func (t Table) On(engine Info) Table {
	t.Release = engine.Lance
	t.Python = ""
	if !engine.Managed {
		t.Python = engine.Python
	}
	return t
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

// Run has a worker call the Python function named op, which a module under worker/ marks with @job.
// The fields of args, as JSON, are its keywords.
func Run[Result any](ctx context.Context, e *Engine, op string, t Table, args any) (Result, error) {
	var result Result
	info, err := e.named(ctx, t)
	if err != nil {
		return result, err
	}
	w, err := e.take(ctx, info)
	if err != nil {
		return result, err
	}
	defer e.pool.put(w)
	if t.Guard != nil {
		err = t.Guard.Begin(ctx)
		if err != nil {
			return result, err
		}
	}
	progress := newMeter(e.log, t.URI, strings.ReplaceAll(op, "_", " "))
	defer progress.stop()
	job := request{Op: op, Release: t.Release, Table: t, Args: args}
	err = w.call(ctx, job, progress, &result)
	w.charge(ctx)
	// Its connection to the cluster may be beyond repair, and its other tasks there end only with it.
	if errors.Is(err, ErrUnavailable) || err != nil && w.kind.rayAddress != "" && !errors.Is(err, ErrConflict) {
		w.stop()
	}
	return result, err
}

// Check starts a worker of the default engine, to show that its environment works.
func (e *Engine) Check(ctx context.Context) error { return e.CheckFor(ctx, Table{}) }

// CheckFor starts a worker for the table's jobs, and installs its engine on first need.
func (e *Engine) CheckFor(ctx context.Context, t Table) error {
	info, err := e.named(ctx, t)
	if err != nil {
		return err
	}
	w, err := e.take(ctx, info)
	if err != nil {
		return err
	}
	e.pool.put(w)
	return nil
}

func (e *Engine) take(ctx context.Context, info Info) (*worker, error) {
	opts := e.opts
	opts.Python = ""
	if !info.Managed {
		opts.Python = info.Python
	}
	// The nodes of a cluster have one release.
	if !info.Default {
		opts.RayAddress = ""
	}
	e.tidy(info)
	w := e.pool.take(workerKind{python: info.Python, release: info.Lance, rayAddress: opts.RayAddress})
	if w != nil {
		return w, nil
	}
	err := e.ensure(ctx, info)
	if err != nil {
		return nil, err
	}
	return startWorker(ctx, info, opts, e.log)
}
