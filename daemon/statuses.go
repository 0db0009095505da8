package daemon

import (
	"context"
	"regexp"
	"slices"
	"sync"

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
	// name gives a table's name under the policy in force.
	name func(uri string) string

	mu     sync.Mutex
	tables map[string]*tableStatus
	// earlier holds the last outcomes from before the start, until their tables are seen.
	earlier map[string]*api.Outcome
	pauses  state.Pauses
}

func newStatuses(lastRuns []state.Run, pauses state.Pauses, name func(string) string, log *zap.Logger) *statuses {
	all := &statuses{log: log, name: name, tables: map[string]*tableStatus{}, earlier: map[string]*api.Outcome{}, pauses: pauses}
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
			if isNews(problem, s.logged) {
				all.log.Error("table needs attention", zap.String("table", uri), zap.String("alert", problem))
			}
		}
		if len(problems) == 0 && len(s.logged) > 0 && !l.paused {
			all.log.Info("table is healthy again", zap.String("table", uri))
		}
		for _, warning := range s.warnings {
			if isNews(warning, warnings) {
				all.log.Warn("table warning", zap.String("table", uri), zap.String("warning", warning))
			}
		}
		s.logged = problems
		failed = s.failedLooks
	})
	return failed
}

var nameOrFigure = regexp.MustCompile(`("(?:[^"\\]|\\.)*")|\b\d[\d,.]*`)

// isNews passes over figures, which on a busy table differ at every look, but not those in a quoted name.
func isNews(text string, logged []string) bool {
	gist := nameOrFigure.ReplaceAllString(text, "$1")
	return !slices.ContainsFunc(logged, func(old string) bool { return nameOrFigure.ReplaceAllString(old, "$1") == gist })
}

func logInherited(report pass.Report, log *zap.Logger) {
	for _, step := range report.Steps {
		if step.Inherited > 0 {
			log.Info(`existing history is kept until the policy sets prune.keep; "lancekeeper plan" gives its size`,
				zap.String("table", report.URI), zap.Int("versions", step.Inherited))
		}
	}
}
