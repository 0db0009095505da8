package daemon

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// expectNext waits up to an hour of fake time. An empty uri expects nothing.
func expectNext(t *testing.T, q *queue, uri string, after time.Duration) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	start := time.Now()
	if got, _ := q.next(ctx); got.uri != uri || uri != "" && time.Since(start) != after {
		t.Fatalf("got %q after %s, want %q after %s", got.uri, time.Since(start), uri, after)
	}
}

// done takes a table back without handing out another.
func (q *queue) done(uri string, v revisit) {
	ended, end := context.WithCancel(context.Background())
	end()
	q.exchange(ended, uri, v)
}

func numbered(n int) (uris []string) {
	for i := range n {
		uris = append(uris, strconv.Itoa(i))
	}
	return uris
}

func TestQueue(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *queue){
		"repeats collapse": func(t *testing.T, q *queue) {
			for range 1000 {
				q.add("a")
			}
			expectNext(t, q, "a", 0)
			q.done("a", revisit{})
			expectNext(t, q, "", 0)
		},
		"adds during a run earn one more, after it": func(t *testing.T, q *queue) {
			q.add("a")
			expectNext(t, q, "a", 0)
			q.add("a")
			q.add("a")
			expectNext(t, q, "", 0)
			q.done("a", revisit{gone: true})
			expectNext(t, q, "a", 0)
			q.done("a", revisit{gone: true})
			if q.addKnown("a") {
				t.Error("a table that is gone is still known")
			}
		},
		"a busy table goes behind the others": func(t *testing.T, q *queue) {
			q.add("busy")
			expectNext(t, q, "busy", 0)
			q.add("busy")
			q.add("quiet")
			time.Sleep(time.Second)
			q.done("busy", revisit{})
			expectNext(t, q, "quiet", 0)
			expectNext(t, q, "busy", 0)
		},
		"a table comes back at its time without an event": func(t *testing.T, q *queue) {
			q.add("a")
			expectNext(t, q, "a", 0)
			q.done("a", revisit{next: time.Now().Add(time.Minute)})
			expectNext(t, q, "a", time.Minute)
		},
		"steady events neither cut a rest short nor extend it": func(t *testing.T, q *queue) {
			q.add("a")
			expectNext(t, q, "a", 0)
			q.done("a", revisit{rest: 10 * time.Second, next: time.Now().Add(time.Minute)})
			for range 9 {
				q.add("a")
				time.Sleep(time.Second)
			}
			expectNext(t, q, "a", time.Second)
		},
		"an addDelay holds back events, but neither the plan nor a person": func(t *testing.T, q *queue) {
			q.add("a")
			expectNext(t, q, "a", 0)
			q.done("a", revisit{addDelay: time.Minute, next: time.Now().Add(time.Second)})
			expectNext(t, q, "a", time.Second)
			q.add("a")
			q.done("a", revisit{})
			expectNext(t, q, "a", 59*time.Second)
			q.done("a", revisit{rest: time.Minute, addDelay: time.Minute})
			q.add("a")
			q.rush("a")
			expectNext(t, q, "a", 0)
			q.rush("a")
			q.done("a", revisit{rest: time.Minute})
			expectNext(t, q, "a", 0)
		},
		"a commit does not wait behind a rescan, nor starve it": func(t *testing.T, q *queue) {
			q.setLimit(1)
			q.addAll(numbered(1000), 0)
			time.Sleep(time.Second)
			var order []bool
			for range 4 {
				q.add("999")
				got, _ := q.next(t.Context())
				order = append(order, got.uri == "999")
				q.done(got.uri, revisit{})
			}
			if !slices.Equal(order, []bool{true, false, true, false}) {
				t.Errorf("the committed table's turns: %v", order)
			}
		},
		"a rescan is spread over its time, in the order of the names": func(t *testing.T, q *queue) {
			for _, want := range []struct{ seconds, most int }{{1, 10_000}, {100, 150}} {
				q.addAll(numbered(10_000), 100*time.Second)
				perSecond, seen := map[int64]int{}, map[string]bool{}
				last := ""
				for range 10_000 {
					got, _ := q.next(t.Context())
					q.done(got.uri, revisit{})
					perSecond[time.Now().Unix()]++
					seen[got.uri] = true
					if got.uri < last {
						t.Fatalf("%s came after %s", got.uri, last)
					}
					last = got.uri
				}
				if most := slices.Max(slices.Collect(maps.Values(perSecond))); len(seen) != 10_000 || len(perSecond) != want.seconds ||
					most > want.most {
					t.Errorf("%d tables over %d seconds, up to %d in one", len(seen), len(perSecond), most)
				}
			}
		},
		"serving keeps to the limit, and at the end waits for what is out and takes no more": func(t *testing.T, q *queue) {
			q.addAll(numbered(100), 0)
			ctx, cancel := context.WithTimeout(t.Context(), 4500*time.Millisecond)
			defer cancel()
			start := time.Now()
			var handled atomic.Int64
			q.serve(ctx, func(ticket) revisit {
				time.Sleep(time.Second)
				handled.Add(1)
				return revisit{}
			})
			if handled.Load() != 10 || time.Since(start) != 5*time.Second {
				t.Errorf("%d tables in %s, want 10 in 5s", handled.Load(), time.Since(start))
			}
		},
		"serving goes on after the queue has been empty": func(t *testing.T, q *queue) {
			q.setLimit(1)
			q.add("a")
			ctx, cancel := context.WithTimeout(t.Context(), 150*time.Second)
			defer cancel()
			handled := 0
			q.serve(ctx, func(ticket) revisit {
				time.Sleep(time.Second)
				handled++
				return revisit{next: time.Now().Add(time.Minute)}
			})
			if handled != 3 {
				t.Errorf("%d looks, want 3", handled)
			}
		},
		"no more tables are out than the limit": func(t *testing.T, q *queue) {
			for _, uri := range []string{"a", "b", "c"} {
				q.add(uri)
				time.Sleep(time.Second)
			}
			expectNext(t, q, "a", 0)
			expectNext(t, q, "b", 0)
			expectNext(t, q, "", 0)
			time.AfterFunc(time.Minute, func() { q.setLimit(3) })
			expectNext(t, q, "c", time.Minute)
		},
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, newQueue(2)) }) })
	}
}
