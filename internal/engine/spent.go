package engine

import (
	"context"
	"sync/atomic"
	"time"
)

// Spent adds up what the jobs of one context have cost, however they ended.
type Spent struct{ cpu, abandoned atomic.Int64 }

type spentKey struct{}

// Metered returns a context whose jobs are counted.
func Metered(ctx context.Context) (context.Context, *Spent) {
	spent := &Spent{}
	return context.WithValue(ctx, spentKey{}, spent), spent
}

// CPU takes in the start of a worker, with its first job. It leaves out the nodes of a cluster.
func (s *Spent) CPU() time.Duration { return time.Duration(s.cpu.Load()) }

// Abandoned is what the jobs that we killed had written. Such a job cannot name its files. Only Linux tells.
func (s *Spent) Abandoned() int64 { return s.abandoned.Load() }

// charge comes after each job.
func (w *worker) charge(ctx context.Context) {
	used := w.cpu
	if !w.alive() {
		used = w.exitCPU
	}
	spent, metered := ctx.Value(spentKey{}).(*Spent)
	if metered {
		spent.cpu.Add(int64(max(used-w.charged, 0)))
		spent.abandoned.Add(w.abandoned)
	}
	w.charged = used
}
