package pass

import (
	"context"
	"strings"
	"time"

	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// memo is what is kept in memory between passes over a table. A daemon may have 100,000 of them.
type memo struct {
	// reader caches manifests. It is nil while the table is quiet.
	reader *table.Table
	// The last report holds while the table has this stamp, and the default engine is this one.
	stamp, engine string
	// files are those of the latest version, joined by nameBreak. They must also still have filesStamp.
	files, filesStamp string
	// waiting and next are from that report.
	waiting []policy.Step
	next    time.Time
	// expires is when to look anyway: at next, or for what no stamp shows.
	expires time.Time
	advice  advice
}

const nameBreak = "\x00"

func (m *memo) keep(report Report, survey *fileSurvey, now time.Time) {
	m.expires = now.Add(tuning.LeftoverSearch)
	m.next = report.Next
	if !m.next.IsZero() && m.next.Before(m.expires) {
		m.expires = m.next
	}
	for _, step := range report.Steps {
		if step.Waiting {
			m.waiting = append(m.waiting, step)
		}
	}
	if survey != nil {
		m.files = strings.Join(survey.files, nameBreak)
		m.filesStamp = survey.stamp
	}
}

func (m *memo) filesUnchanged(ctx context.Context, s store.Store) bool {
	return m.files == "" || m.filesStamp != "" && s.Stamp(ctx, strings.Split(m.files, nameBreak)...) == m.filesStamp
}

func (r *Runner) memo(uri string) *memo {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tables == nil {
		r.tables = map[string]*memo{}
	}
	if r.tables[uri] == nil {
		r.tables[uri] = &memo{}
	}
	return r.tables[uri]
}

// Forget drops what is held in memory about a table.
func (r *Runner) Forget(uri string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.tables, uri)
	r.resting.take(uri)
}

// ForgetAll is Forget for every table.
func (r *Runner) ForgetAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.tables)
	r.resting.clear()
}
