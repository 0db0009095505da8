package daemon

import (
	"context"
	"slices"
	"time"
	"unique"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/pass"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/state"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// tableStatus is what is known about one table. Its slices and pointers are handed
// out, so they are replaced and never changed.
type tableStatus struct {
	summary table.Summary
	looked  time.Time
	// decisions are shared, since most say of many tables that nothing is due.
	decisions []unique.Handle[api.Decision]
	warnings  []string
	clients   policy.Clients
	snapshots []plan.Snapshot
	last      *api.Outcome
	// recent are the figures of the last looks that found a change, for the charts. measured is the last sample.
	recent   []state.Sample
	measured state.Sample
	verified *api.Verified
	advice   *cachedAdvice
	health
	// logged are the problems that the log has been told of.
	logged []string

	// cancel is set during a pass, and running from its first step on.
	cancel  context.CancelFunc
	running *api.Work
	// asked are the requests to run now that wait for their turn.
	asked    []policy.Action
	serving  bool
	declined *api.Work
}

// look is the result of a pass, with what health is judged by.
type look struct {
	time     time.Time
	report   pass.Report
	err      error
	rules    *policy.Rules
	failures []state.Failure
	paused   bool
}

// repeated reports whether the pass found the table unchanged, so that its former report holds.
func (l look) repeated() bool { return l.err == nil && l.report.Unchanged }

func (s *tableStatus) update(l look) {
	s.looked = l.time
	s.lockedSince = time.Time{}
	if l.repeated() {
		return
	}
	if l.report.Table.Version != 0 {
		s.noteFigures(l.report.Table, l.time)
		s.snapshots = l.report.Snapshots
	}
	s.warnings = l.report.Warnings
	s.clients = l.report.Clients
	s.decisions = make([]unique.Handle[api.Decision], len(l.report.Steps))
	for i, step := range l.report.Steps {
		s.decisions[i] = unique.Make(api.Decision{
			Work: api.Work{Action: step.Action, Reason: step.Reason, Time: step.Next},
			Rule: step.Rule, Enabled: l.rules.Enabled(step.Action), Wanted: step.Wanted() && l.rules.Enabled(step.Action),
			Alert: step.Alert,
		})
	}
	s.assess(l)
}

// mostRecent covers ten minutes of a table that is looked at every second.
const mostRecent = 600

func (s *tableStatus) noteFigures(figures table.Summary, at time.Time) {
	if figures != s.summary && s.summary.Version != 0 {
		s.recent = s.recent[max(0, len(s.recent)-mostRecent+1):]
		s.recent = append(s.recent, state.Sample{Time: at, Summary: figures})
	}
	s.summary = figures
}

func (s *tableStatus) state(now time.Time, paused bool) (api.State, []string) {
	problems := s.problems(now, paused)
	switch {
	case s.held != "":
		return api.Held, problems
	case len(problems) > 0:
		return api.Unhealthy, problems
	case paused:
		return api.Paused, nil
	case s.running != nil:
		return api.Working, nil
	case s.looked.IsZero() || s.retries(now) || slices.ContainsFunc(s.decisions, isWanted):
		return api.Waiting, nil
	}
	return api.OK, nil
}

func isWanted(d unique.Handle[api.Decision]) bool { return d.Value().Wanted }

func (s *tableStatus) allDecisions() []api.Decision {
	all := make([]api.Decision, len(s.decisions))
	for i, d := range s.decisions {
		all[i] = d.Value()
	}
	return all
}

func (s *tableStatus) view(uri string, now time.Time, paused bool) api.Table {
	t := api.Table{URI: uri, Paused: paused, Summary: s.summary, Looked: s.looked, Running: s.running, Last: s.last}
	t.State, t.Problems = s.state(now, paused)
	t.Queued = slices.Clone(s.asked)
	t.Totals = s.totals()
	if paused {
		t.Failures = s.problems(now, false)[len(s.alerts):]
	}
	// Work that is wanted comes before work that only age will bring.
	var next *api.Decision
	for _, d := range s.allDecisions() {
		if !d.Enabled || !d.Wanted && d.Time.IsZero() {
			continue
		}
		if next == nil || d.Wanted && !next.Wanted || d.Wanted == next.Wanted && d.Time.Before(next.Time) {
			next = &d
		}
	}
	if next != nil && s.running == nil { // a pass under way has made the last plan stale
		t.Next = &next.Work
	}
	return t
}

// totals never shows less disk than the latest version takes, which it may have outgrown since it was measured.
func (s *tableStatus) totals() api.Totals {
	if s.measured.DiskBytes == 0 {
		return api.Totals{}
	}
	least := s.summary.Bytes + s.measured.ReclaimableBytes
	return api.Totals{DiskBytes: max(s.measured.DiskBytes, least), ReclaimableBytes: s.measured.ReclaimableBytes, Measured: s.measured.Time}
}
