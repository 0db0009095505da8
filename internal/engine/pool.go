package engine

import (
	"slices"
	"sync"
	"time"
)

// workerKind tells apart the workers that cannot take each other's jobs.
type workerKind struct{ python, release, rayAddress string }

// pool holds the workers that wait for a job.
type pool struct {
	mu     sync.Mutex
	idle   map[workerKind][]*worker
	closed bool
}

// take returns the live worker of that kind that worked last, or nil.
func (p *pool) take(kind workerKind) *worker {
	for {
		w := p.pop(kind)
		if w == nil || w.alive() {
			return w
		}
		w.stop()
	}
}

func (p *pool) pop(kind workerKind) *worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle[kind]) - 1
	if last < 0 {
		return nil
	}
	w := p.idle[kind][last]
	p.idle[kind] = p.idle[kind][:last]
	w.retire.Stop()
	return w
}

// put keeps a worker for the next job, or stops it.
func (p *pool) put(w *worker) {
	// A worker that has grown would get the next job killed for this one's memory.
	grown := w.opts.MemoryLimit > 0 && w.memory() >= w.opts.MemoryLimit/2
	if !w.alive() || grown {
		w.stop()
		return
	}
	kept := p.push(w)
	if !kept {
		w.stop()
	}
}

func (p *pool) push(w *worker) (kept bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false
	}
	if p.idle == nil {
		p.idle = map[workerKind][]*worker{}
	}
	p.idle[w.kind] = append(p.idle[w.kind], w)
	w.retire = time.AfterFunc(w.opts.Idle, func() { p.retire(w) })
	return true
}

func (p *pool) retire(w *worker) {
	p.mu.Lock()
	i := slices.Index(p.idle[w.kind], w)
	if i >= 0 {
		p.idle[w.kind] = slices.Delete(p.idle[w.kind], i, i+1)
	}
	p.mu.Unlock()
	if i >= 0 {
		w.stop()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.closed = true
	p.mu.Unlock()
	for _, workers := range idle {
		for _, w := range workers {
			w.stop()
		}
	}
}
