package daemon

import (
	"context"
	"sync"
)

// serve has each table handled once it is due, until ctx ends and the last has come back.
func (q *queue) serve(ctx context.Context, handle func(ticket) revisit) {
	var busy sync.WaitGroup
	defer busy.Wait()
	for first, ok := q.next(ctx); ok; first, ok = q.next(ctx) {
		busy.Go(func() {
			for t := first; t.uri != ""; {
				t = q.exchange(ctx, t.uri, handle(t))
			}
		})
	}
}

// exchange takes a table back, and hands out another if one is due. To wake a
// goroutine for it would cost as much as a look at an idle table does.
func (q *queue) exchange(ctx context.Context, uri string, v revisit) (t ticket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.putBack(uri, v)
	if ctx.Err() == nil {
		t, _ = q.pop()
	}
	if t.uri == "" {
		q.signal()
	}
	return t
}
