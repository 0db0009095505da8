package daemon

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

const (
	// missedRounds is how many rounds upkeep may miss before its table is unhealthy.
	missedRounds = 3
	// longestWait is how long a table may wait for a worker or a lock. It
	// outlasts a long job on another table.
	longestWait = 2 * time.Hour
)

// health follows outcomes. It changes with time too, so it keeps deadlines and
// not conclusions.
type health struct {
	held string
	// alerts need a person at once.
	alerts []string
	// failedLooks counts passes in a row that could not read or record the table.
	failedLooks int
	lockedSince time.Time
	failing     []deadline
	rows, files *growth
}

// deadline is a problem from one time on, and until another unless that is zero.
type deadline struct {
	text        string
	from, until time.Time
}

func timeText(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func (h *health) assess(l look) {
	h.held = l.report.Held
	h.alerts = l.report.Alerts()
	h.failing = nil
	if l.err != nil {
		h.alerts = append(h.alerts, l.err.Error())
		h.failedLooks++
		return
	}
	h.failedLooks = 0
	steps := map[policy.Action]policy.Step{}
	for _, step := range l.report.Steps {
		steps[step.Action] = step
		if step.Wanted() && !step.Next.IsZero() {
			late := step.Next.Add(max(missedRounds*l.rules.Cooldown(step.Action), longestWait))
			h.failing = append(h.failing, deadline{from: late, text: fmt.Sprintf(
				"%s has been due since %s, but has had no turn; raise workers, or budget.write_rate if that is set",
				step.Action, timeText(step.Next))})
		}
	}
	for _, failure := range l.failures {
		name, index, alone := strings.Cut(failure.Key, "/")
		action := policy.Action(name)
		// A lost race with a writer is tried again within seconds, and is no news.
		grace := missedRounds * max(l.rules.Cooldown(action), time.Second)
		problem := deadline{from: failure.Since.Add(grace)}
		switch {
		case !l.rules.Enabled(action):
			continue
		case alone: // it may have been dropped since, and is then never tried again
			name = fmt.Sprintf("%s of %q", name, index)
			problem.until = failure.Retry.Add(grace)
		case !steps[action].Wanted():
			continue
		}
		problem.text = fmt.Sprintf("%s has not succeeded since it first failed at %s: %s", name, timeText(failure.Since), failure.Error)
		switch {
		case failure.Conflict:
			problem.text += "; it loses to another program's commits, so pause that program, or end its own upkeep"
		case !strings.Contains(failure.Error, "; "): // an error whose cause we know has its fix after a semicolon
			problem.text += "; to find damage and its mend, run " + words.Command("lancekeeper", "verify", l.report.URI)
		}
		h.failing = append(h.failing, problem)
	}
	h.rows = h.rows.after(l, steps[policy.OptimizeIndices], l.report.Table.UnindexedRows)
	h.files = h.files.after(l, steps[policy.Compact], int64(l.report.Table.Fragments))
}

// retries reports whether some work has failed, or is late, and is still owed.
func (h *health) retries(now time.Time) bool {
	return slices.ContainsFunc(h.failing, func(d deadline) bool { return d.until.IsZero() || now.Before(d.until) })
}

// problems lists why the table is unhealthy. A pause is deliberate, so it
// excuses work that is not done.
func (s *tableStatus) problems(now time.Time, paused bool) []string {
	problems := slices.Clip(s.alerts)
	if paused {
		return problems
	}
	for _, d := range s.failing {
		if now.After(d.from) && (d.until.IsZero() || now.Before(d.until)) {
			problems = append(problems, d.text)
		}
	}
	if !s.lockedSince.IsZero() && now.Sub(s.lockedSince) > longestWait {
		problems = append(problems,
			"another lancekeeper has had the table locked since "+timeText(s.lockedSince)+"; see whether it is stuck")
	}
	if s.rows.lasting() {
		problems = append(problems, s.rows.describe("unindexed rows"))
	}
	if s.files.lasting() {
		problems = append(problems, s.files.describe("fragments"))
	}
	return problems
}

// growth follows a backlog by its lowest point in each period. Under steady
// writes a backlog is a sawtooth, and only a rising floor means falling behind.
type growth struct {
	// first was the floor at since, and last is that of the latest whole period.
	since       time.Time
	first, last int64
	rises       int
	// floor is that of the period that began at start.
	start time.Time
	floor int64
}

// after returns nil while there is no backlog to follow.
func (g *growth) after(l look, step policy.Step, backlog int64) *growth {
	if l.paused || !step.Wanted() {
		return nil
	}
	period := l.rules.CatchUp(step.Action)
	if period == 0 || step.Next.Sub(l.time) > period { // as when it waits for its window
		return nil
	}
	if g == nil || backlog < g.last {
		return &growth{since: l.time, first: backlog, last: backlog, start: l.time, floor: backlog}
	}
	if l.time.Sub(g.start) < period {
		g.floor = min(g.floor, backlog)
		return g
	}
	if g.floor > g.last {
		g.rises++
	}
	g.last = g.floor
	g.start = l.time
	g.floor = backlog
	return g
}

func (g *growth) lasting() bool {
	return g != nil && g.rises >= missedRounds && g.last >= g.first+g.first/2
}

func (g *growth) describe(what string) string {
	return fmt.Sprintf("%s keep growing: from %s at %s to at least %s", what, humanize.Comma(g.first), timeText(g.since),
		humanize.Comma(g.last))
}
