package daemon

import (
	"sync"
	"time"

	"lancekeeper/internal/pass"
	"lancekeeper/internal/plan"
)

// longJob is how long a job may run before small ones stop waiting for it.
const longJob = 2 * time.Second

// turns decides which tables with due work may do it. A table that must wait gives up its pass, so
// looks go on, and is called when its turn comes. Beside the workers there is one spare place,
// which small jobs take while a worker is on a long one.
type turns struct {
	budget *pass.Budget
	// call asks for a pass over a table whose turn has come.
	call func(uri string)

	mu      sync.Mutex
	workers int
	// waiting has the tables without a place, and placed those with one.
	waiting, placed map[string]*turn
	alarm           *time.Timer
}

type turn struct {
	uri string
	// since is when the table began to wait. The one with the earliest rank goes first.
	since, rank time.Time
	large       bool
	// paced marks work that waits for the budget.
	paced bool
	// refused is set from a refusal to the end of that pass.
	refused bool
	// began is when it got a place, which may be the spare one.
	began time.Time
	spare bool
}

func newTurns(budget *pass.Budget, call func(uri string)) *turns {
	return &turns{budget: budget, call: call, waiting: map[string]*turn{}, placed: map[string]*turn{}}
}

func (ts *turns) setWorkers(workers int) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.workers = workers
	ts.place("")
}

// take reports whether a step may start now. A table keeps its place for the rest of the pass.
func (ts *turns) take(uri string, step plan.Decision, asked bool) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.placed[uri]
	if t == nil {
		t = ts.waiting[uri]
	}
	if t == nil {
		t = &turn{uri: uri, since: time.Now()}
	}
	t.large = step.Large()
	t.paced = step.Paced()
	t.rank = t.since.Add(-step.HeadStart(asked))
	// Another step is incomplete without a follow-up.
	inBudget := !t.paced || step.Urgency == plan.FollowUp || ts.budget.Wait() == 0
	if ts.placed[uri] == nil || t.spare && t.large || !inBudget {
		delete(ts.placed, uri)
		ts.waiting[uri] = t
	}
	ts.place(uri)
	t.refused = ts.placed[uri] == nil
	return !t.refused
}

// refused returns since when a table has waited, if its last step in this pass was not let in.
func (ts *turns) refused(uri string) (since time.Time) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.find(uri)
	if t == nil || !t.refused {
		return time.Time{}
	}
	return t.since
}

func (ts *turns) find(uri string) *turn {
	if ts.placed[uri] != nil {
		return ts.placed[uri]
	}
	return ts.waiting[uri]
}

// leave comes after each pass. A table that was not refused has no more to do.
func (ts *turns) leave(uri string) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.find(uri)
	if t == nil {
		return
	}
	if t.refused {
		t.refused = false
		return
	}
	delete(ts.placed, uri)
	delete(ts.waiting, uri)
	ts.place("")
}

// place fills the free places, and calls those tables, but for the one that is asking.
func (ts *turns) place(asking string) {
	debt := ts.budget.Wait()
	for len(ts.waiting) > 0 {
		worker, spareIn := ts.free()
		t := ts.first(func(t *turn) bool { return (worker || spareIn == 0 && !t.large) && (debt == 0 || !t.paced) })
		if t == nil {
			ts.wakeAfter(debt, spareIn)
			return
		}
		t.began = time.Now()
		t.spare = !worker
		delete(ts.waiting, t.uri)
		ts.placed[t.uri] = t
		if t.uri != asking {
			ts.call(t.uri)
		}
	}
}

// free reports whether a worker is, and how long it is until the spare place is. That is negative while it is taken.
func (ts *turns) free() (worker bool, spareIn time.Duration) {
	busy := 0
	spareIn = longJob
	for _, t := range ts.placed {
		switch {
		case t.spare:
			spareIn = -1
			continue
		case t.large:
			spareIn = min(spareIn, 0)
		default:
			spareIn = min(spareIn, max(longJob-time.Since(t.began), 0))
		}
		busy++
	}
	return busy < ts.workers, spareIn
}

func (ts *turns) first(fits func(*turn) bool) (first *turn) {
	for _, t := range ts.waiting {
		if fits(t) && (first == nil || t.rank.Before(first.rank)) {
			first = t
		}
	}
	return first
}

// wakeAfter tries again after the shortest of the positive waits.
func (ts *turns) wakeAfter(waits ...time.Duration) {
	if ts.alarm != nil {
		ts.alarm.Stop()
	}
	var soonest time.Duration
	for _, wait := range waits {
		if wait > 0 && (soonest == 0 || wait < soonest) {
			soonest = wait
		}
	}
	if soonest == 0 {
		return
	}
	ts.alarm = time.AfterFunc(soonest, func() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		ts.place("")
	})
}

// overdue counts the tables that wait, and gives the longest wait.
func (ts *turns) overdue() (count int, longest time.Duration) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.waiting {
		longest = max(longest, time.Since(t.since))
	}
	return len(ts.waiting), longest
}
