package daemon

import (
	"cmp"
	"container/heap"
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// queue holds tables, not events. Repeats collapse, a table is never handed out
// twice at once, and an add while it is out earns one more look. Tables come out
// in the order they fell due, so a busy one cannot starve the others. Routine
// looks take turns with the rest, so a commit never waits behind a whole rescan.
type queue struct {
	mu    sync.Mutex
	items map[string]*item
	lanes [2]itemHeap
	// turn is the lane that is asked first.
	turn  lane
	out   int
	limit int
	wake  chan struct{}
}

type lane int

const (
	prompt lane = iota
	routine
)

type item struct {
	uri string
	due time.Time
	// position is the item's place in the heap of its lane, or -1.
	position int
	lane     lane
	out      bool
	// added, stale and rushed record an add, an addAll and a rush since the table
	// was last handed out.
	added, stale, rushed bool
	// Until rest only a rush makes the table due, and until noAddsUntil no add does.
	rest, noAddsUntil time.Time
}

func newQueue(limit int) *queue {
	return &queue{items: map[string]*item{}, limit: limit, wake: make(chan struct{}, 1)}
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// setLimit changes how many tables may be out at once.
func (q *queue) setLimit(limit int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.limit = limit
	q.signal()
}

func (q *queue) item(uri string) *item {
	if q.items[uri] == nil {
		q.items[uri] = &item{uri: uri, position: -1}
	}
	return q.items[uri]
}

// add asks for a look at a table that may have changed.
func (q *queue) add(uri string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.touch(q.item(uri))
}

// addKnown is add for a table that the queue already has. It reports whether it did.
func (q *queue) addKnown(uri string) bool { return q.addWithin(uri, 0) }

func (q *queue) has(uri string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.items[uri] != nil
}

// addWithin is add, unless that would take the queue above most tables.
func (q *queue) addWithin(uri string, most int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	it := q.items[uri]
	if it == nil {
		if len(q.items) >= most {
			return false
		}
		it = q.item(uri)
	}
	q.touch(it)
	return true
}

func (q *queue) touch(it *item) {
	if !it.added {
		it.added = true
		q.schedule(it, latest(time.Now(), it.rest, it.noAddsUntil), prompt)
	}
}

// rush puts a table ahead of all others, however recently it was looked at.
func (q *queue) rush(uri string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	it := q.item(uri)
	it.rushed = true
	q.schedule(it, time.Now().Add(-rushAhead), prompt)
}

const rushAhead = 365 * 24 * time.Hour

// routineRate is how many tables a second addAll asks for, given the time.
const routineRate = 50

// addAll asks for a routine look at every table, these ones included. New tables
// are due at once, and the others are spread over at most the given time.
func (q *queue) addAll(uris []string, within time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	seconds := min(len(q.items)/routineRate, int(within/time.Second))
	// In this order a table's slot hardly moves, so its looks are evenly spaced, and it shares
	// the slot with its neighbours on the disk. Whole seconds let one wake-up serve many tables.
	for i, uri := range slices.Sorted(maps.Keys(q.items)) {
		it := q.items[uri]
		slot := time.Duration(i*seconds/len(q.items)) * time.Second
		it.stale = true
		q.schedule(it, latest(now.Add(slot), it.rest), routine)
	}
	for _, uri := range uris {
		if q.items[uri] == nil {
			q.schedule(q.item(uri), now, routine)
		}
	}
}

// schedule only ever brings a table forward, so steady events cannot postpone it.
func (q *queue) schedule(it *item, due time.Time, to lane) {
	if it.out {
		return
	}
	if it.position >= 0 {
		if !due.Before(it.due) && (to == routine || it.lane == prompt) {
			return
		}
		heap.Remove(&q.lanes[it.lane], it.position)
		if it.due.Before(due) {
			due = it.due
		}
	}
	it.due = due
	it.lane = to
	if it.added {
		it.lane = prompt
	}
	heap.Push(&q.lanes[it.lane], it)
	q.signal()
}

// ticket is a table that has been handed out.
type ticket struct {
	uri string
	// added is false if only a time, an addAll or a rush brought it out.
	added bool
}

// next waits for a table that is due. It is for one goroutine only.
func (q *queue) next(ctx context.Context) (t ticket, ok bool) {
	for ctx.Err() == nil {
		q.mu.Lock()
		t, wait := q.pop()
		q.mu.Unlock()
		if t.uri != "" {
			return t, true
		}
		var alarm <-chan time.Time
		if wait > 0 {
			alarm = time.After(wait)
		}
		select {
		case <-ctx.Done():
		case <-q.wake:
		case <-alarm:
		}
	}
	return ticket{}, false
}

// pop hands out a table, or says how long it is until one is due. Zero is never.
func (q *queue) pop() (t ticket, soonest time.Duration) {
	for _, l := range [2]lane{q.turn, 1 - q.turn} {
		if len(q.lanes[l]) == 0 || q.out >= q.limit {
			continue
		}
		wait := time.Until(q.lanes[l][0].due)
		if wait > 0 {
			soonest = min(wait, cmp.Or(soonest, wait))
			continue
		}
		it := heap.Pop(&q.lanes[l]).(*item)
		t = ticket{it.uri, it.added}
		it.out = true
		it.added = false
		it.stale = false
		it.rushed = false
		q.out++
		q.turn = 1 - l
		return t, 0
	}
	return t, soonest
}

// revisit says when a table that comes back is wanted again.
type revisit struct {
	// rest is how long all looks are held back, and addDelay how long adds are.
	rest, addDelay time.Duration
	// next is when to look even without an add. Zero is never.
	next time.Time
	// gone forgets the table, unless it was asked for meanwhile.
	gone bool
}

func (q *queue) putBack(uri string, v revisit) {
	it := q.items[uri]
	now := time.Now()
	q.out--
	it.out = false
	it.rest = now.Add(v.rest)
	it.noAddsUntil = latest(it.noAddsUntil, now.Add(v.addDelay))
	if it.rushed {
		q.schedule(it, now.Add(-rushAhead), prompt)
	}
	if it.added {
		q.schedule(it, latest(it.rest, it.noAddsUntil), prompt)
	}
	if it.stale {
		q.schedule(it, it.rest, routine)
	}
	if !v.next.IsZero() {
		// Adding to now keeps the order on the monotonic clock.
		q.schedule(it, now.Add(max(v.next.Sub(now), v.rest)), prompt)
	}
	if v.gone && it.position < 0 {
		delete(q.items, uri)
	}
}

// overdue counts the tables that wait for a look, and gives the longest wait.
func (q *queue) overdue() (count int, longest time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	for _, waiting := range q.lanes {
		for _, it := range waiting {
			wait := now.Sub(it.due)
			if wait < 0 {
				continue
			}
			count++
			if it.rushed {
				wait -= rushAhead
			}
			longest = max(longest, wait)
		}
	}
	return count, longest
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
