package daemon

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/pass"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

// statuses remembers how each table stands, so that status reads no table, and a
// lasting problem is logged once and not at every look.
type statuses struct {
	log *zap.Logger

	mu     sync.Mutex
	tables map[string]*tableStatus
	// earlier holds the last outcomes from before the start, until their tables are seen.
	earlier map[string]*api.Outcome
	pauses  state.Pauses
}

func newStatuses(lastRuns []state.Run, pauses state.Pauses, log *zap.Logger) *statuses {
	all := &statuses{log: log, tables: map[string]*tableStatus{}, earlier: map[string]*api.Outcome{}, pauses: pauses}
	for _, run := range lastRuns {
		all.earlier[run.URI] = outcome(run)
	}
	return all
}

func outcome(run state.Run) *api.Outcome {
	return &api.Outcome{Action: run.Action, Outcome: run.Outcome, Time: run.End, Error: run.Error}
}

// edit calls change on a table's status, which it makes if need be.
func (all *statuses) edit(uri string, change func(*tableStatus)) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.tables[uri] == nil {
		all.tables[uri] = &tableStatus{last: all.earlier[uri]}
		delete(all.earlier, uri)
	}
	change(all.tables[uri])
}

// expect lists tables before their first look.
func (all *statuses) expect(uris []string) {
	for _, uri := range uris {
		all.edit(uri, func(*tableStatus) {})
	}
}

// ifKnown is edit for a table that is listed. It reports whether it is.
func (all *statuses) ifKnown(uri string, change func(*tableStatus)) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.tables[uri]
	if s != nil {
		change(s)
	}
	return s != nil
}

func (all *statuses) remove(uri string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.tables, uri)
}

func (all *statuses) paused(uri string) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.pauses.Covers(uri)
}

// swapPauses returns the former ones. Neither map is ever changed.
func (all *statuses) swapPauses(pauses state.Pauses) state.Pauses {
	all.mu.Lock()
	defer all.mu.Unlock()
	former := all.pauses
	all.pauses = pauses
	return former
}

func (all *statuses) allPauses() state.Pauses {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.pauses
}

// begin notes a pass, and hands it what a person has asked for, if anything.
func (all *statuses) begin(uri string, cancel context.CancelFunc) (asked *policy.Action) {
	all.edit(uri, func(s *tableStatus) {
		s.cancel = cancel
		if len(s.asked) > 0 {
			asked = &s.asked[0]
			s.asked = s.asked[1:]
			s.serving = true
		}
	})
	return asked
}

// requested reports whether the pass under way began with a person's request.
func (all *statuses) requested(uri string) (yes bool) {
	all.ifKnown(uri, func(s *tableStatus) { yes = s.serving })
	return yes
}

// end reports whether more has been asked for.
func (all *statuses) end(uri string) (more bool) {
	all.ifKnown(uri, func(s *tableStatus) {
		s.cancel = nil
		s.serving = false
		s.running = nil
		more = len(s.asked) > 0
	})
	return more
}

// recordLook takes in a look and logs what is new. It returns how many in a row have failed.
func (all *statuses) recordLook(uri string, l look) (failed int) {
	all.edit(uri, func(s *tableStatus) {
		if s.looked.IsZero() {
			logInherited(l.report, all.log)
		}
		warnings := s.warnings
		l.paused = all.pauses.Covers(uri)
		s.update(l)
		problems := s.problems(l.time, l.paused)
		for _, problem := range problems {
			if !slices.Contains(s.logged, problem) {
				all.log.Error("table needs attention", zap.String("table", uri), zap.String("alert", problem))
			}
		}
		if len(problems) == 0 && len(s.logged) > 0 && !l.paused {
			all.log.Info("table is healthy again", zap.String("table", uri))
		}
		for _, warning := range s.warnings {
			if !slices.Contains(warnings, warning) {
				all.log.Warn("table warning", zap.String("table", uri), zap.String("warning", warning))
			}
		}
		s.logged = problems
		failed = s.failedLooks
	})
	return failed
}

func logInherited(report pass.Report, log *zap.Logger) {
	for _, step := range report.Steps {
		if step.Inherited > 0 {
			log.Info(`existing history is kept until the policy sets prune.keep; "lancekeeper plan" gives its size`,
				zap.String("table", report.URI), zap.Int("versions", step.Inherited))
		}
	}
}

// list fills in the counts and the tables of a status.
func (all *statuses) list(f api.Filter, now time.Time) api.Status {
	type row struct {
		uri                  string
		rank                 int
		unindexed, fragments int64
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	status := api.Status{Paused: all.pauses.Covers(""), Counts: map[api.State]int{}, Tables: []api.Table{}}
	for _, state := range api.States {
		status.Counts[state] = 0
	}
	search := strings.ToLower(f.Search)
	rows := make([]row, 0, len(all.tables))
	for uri, s := range all.tables {
		state, _ := s.state(now, all.pauses.Covers(uri))
		status.Counts[state]++
		if (f.State == "" || f.State == state) && (search == "" || strings.Contains(strings.ToLower(uri), search)) {
			rows = append(rows, row{uri, slices.Index(api.States, state), s.summary.UnindexedRows, int64(s.summary.Fragments)})
		}
	}
	slices.SortFunc(rows, func(x, y row) int {
		order := cmp.Or(x.rank-y.rank, cmp.Compare(y.unindexed, x.unindexed), cmp.Compare(y.fragments, x.fragments))
		if order != 0 {
			return order
		}
		return strings.Compare(x.uri, y.uri)
	})
	status.Total = len(rows)
	rows = rows[min(f.Offset, len(rows)):]
	for _, r := range rows[:min(f.Limit, len(rows))] {
		status.Tables = append(status.Tables, all.tables[r.uri].view(r.uri, now, all.pauses.Covers(r.uri)))
	}
	return status
}

func (all *statuses) detail(uri string, now time.Time) (detail api.Detail, known bool) {
	known = all.ifKnown(uri, func(s *tableStatus) {
		detail = api.Detail{
			Table: s.view(uri, now, all.pauses.Covers(uri)), Decisions: append([]api.Decision{}, s.decisions...),
			Warnings: s.warnings, Clients: s.clients, Declined: s.declined,
		}
	})
	return detail, known
}
