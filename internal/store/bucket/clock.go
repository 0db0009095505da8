package bucket

import (
	"net/http"
	"sync/atomic"
	"time"
)

// The Date header has whole seconds, and servers refresh it about once a second.
const clockSlack = 3 * time.Second

// Clock tracks how far a server's clock is ahead of ours. With one that
// is behind, files would otherwise look older than they are, and go too early.
type Clock struct{ ahead atomic.Int64 }

// Observe learns from the response to a request that was sent at the given time.
func (c *Clock) Observe(sent time.Time, response *http.Response) {
	date, err := http.ParseTime(response.Header.Get("Date"))
	if err != nil || response.StatusCode != http.StatusOK {
		return
	}
	// The estimate moves only when a response rules it out, so that an object
	// keeps its time from one listing to the next. It errs towards young.
	least := time.Until(date)
	most := date.Sub(sent)
	ahead := time.Duration(c.ahead.Load())
	if ahead < least-clockSlack || ahead > most+clockSlack {
		c.ahead.Store(int64(least))
	}
}

func (c *Clock) ours(theirs time.Time) time.Time {
	return theirs.Add(-time.Duration(c.ahead.Load())).Local()
}
