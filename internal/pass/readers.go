package pass

import (
	"maps"
	"sync"
	"time"

	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
)

const (
	// A new reader may have to read every retained manifest. Keeping the old one this long
	// for each of them, from the last commit, holds that to one manifest a second.
	restPerVersion = time.Second
	// mostRestingVersions take about 100 MB.
	mostRestingVersions = 250_000
)

// restingReaders keeps those of quiet tables with a long history, whose writers may only have paused.
type restingReaders struct {
	mu    sync.Mutex
	byURI map[string]restingReader
}

type restingReader struct {
	reader   *table.Table
	versions int
	until    time.Time
}

// put may drop the reader instead.
func (r *restingReaders) put(uri string, reader *table.Table, now time.Time) {
	versions, last := reader.Seen()
	until := last.Add(time.Duration(versions) * restPerVersion)
	if versions <= tuning.ShortHistory || !until.After(now) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.byURI, func(_ string, other restingReader) bool { return !other.until.After(now) })
	others := 0
	for _, other := range r.byURI {
		others += other.versions
	}
	if others > 0 && others+versions > mostRestingVersions {
		return
	}
	if r.byURI == nil {
		r.byURI = map[string]restingReader{}
	}
	r.byURI[uri] = restingReader{reader, versions, until}
}

// take returns nil if there is none.
func (r *restingReaders) take(uri string) *table.Table {
	r.mu.Lock()
	defer r.mu.Unlock()
	reader := r.byURI[uri].reader
	delete(r.byURI, uri)
	return reader
}

func (r *restingReaders) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.byURI)
}
