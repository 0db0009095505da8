package plan

import (
	"fmt"
	"time"

	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// ArrivalWindow says which changes of a file's status count as its arrival.
func (h *History) ArrivalWindow() table.ArrivalWindow {
	return table.ArrivalWindow{FirstSeen: h.FirstSeen, Until: h.FirstSeen.Add(tuning.ArrivalGrace)}
}

// NoteArrival takes in a time at which a file was copied into the table.
func (h *History) NoteArrival(at time.Time) {
	if at.After(h.Arrived) {
		h.Arrived = at
	}
}

// NoteInherited extends what counts as inherited to the versions that were
// committed before we first saw the table, and arrived later.
func (h *History) NoteInherited(version uint64, committed time.Time) {
	if !committed.IsZero() && committed.Before(h.FirstSeen) {
		h.FirstVersion = max(h.FirstVersion, version)
	}
}

// AwaitsCopies reports whether a deletion waits for files that were just copied in.
func (in Input) AwaitsCopies() bool {
	return in.awaitsCopies(policy.Prune) || in.awaitsCopies(policy.Sweep)
}

// CommitsAwaitCopies reports whether a commit waits for versions that may be on their way.
func (in Input) CommitsAwaitCopies() bool { return in.awaitsCopies(policy.Prune) }

func (in Input) awaitsCopies(action policy.Action) bool {
	waived := in.Settings.Prune.AllowShortRetention
	if action == policy.Sweep {
		waived = in.Settings.Sweep.AllowShortRetention
	}
	return !in.Request.Force && !waived
}

// CopyEnds returns when the last copy into the table counts as over for an action. It is zero if it already does.
func (in Input) CopyEnds(action policy.Action) time.Time {
	end := in.History.CopyEnds()
	if !end.After(in.Now) || !in.awaitsCopies(action) {
		return time.Time{}
	}
	return end
}

// CopyEnds returns when the last copy into the table counts as over.
func (h *History) CopyEnds() time.Time { return h.Arrived.Add(tuning.ArrivalGrace) }

// arrivedUntil returns until when something of that time counts as just copied in, or zero.
func (p *planner) arrivedUntil(action policy.Action, modified time.Time) time.Time {
	if modified.After(p.History.Arrived) {
		return time.Time{}
	}
	return p.CopyEnds(action)
}

func arrivalNote(action policy.Action, what string) string {
	return fmt.Sprintf(`; keeping %s for %s after files were last copied in, as more may follow ("lancekeeper %s" does not wait)`,
		what, words.Span(tuning.ArrivalGrace), action)
}

// awaitCopy keeps our commits from taking the numbers of versions that have yet to arrive.
func (p *planner) awaitCopy(d Decision) Decision {
	if p.Copy == nil || d.Action.Deletes() || !p.Copy.Until.After(p.Now) {
		return d
	}
	reason := fmt.Sprintf("the table may still be being copied in (%s), so this waits for the rest or for a commit; then: %s",
		p.Copy.Sign, d.Reason)
	d = stopped(d, Proposal{Reason: reason, Cost: d.Cost, Next: p.Copy.Until})
	d.Waiting = true
	return d
}
