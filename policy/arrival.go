package policy

import (
	"fmt"
	"time"

	"lancekeeper/internal/table"
)

// arrivalGrace is how long a copy may stall. It is what Lance allows a write that has yet to commit.
const arrivalGrace = week

// ArrivalWindow says which changes of a file's status count as its arrival.
func (h *History) ArrivalWindow() table.ArrivalWindow {
	return table.ArrivalWindow{FirstSeen: h.FirstSeen, Until: h.FirstSeen.Add(arrivalGrace)}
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

// AwaitsCopies reports whether an action waits for files that were just copied in.
func (r *Rules) AwaitsCopies(action Action) bool {
	return !r.now && (action != Prune || !r.shortKeep) && (action != Sweep || !r.shortSweep)
}

// CopyEnds returns when the last copy into the table counts as over for an
// action. It is zero if it already does.
func CopyEnds(h *History, r *Rules, action Action, now time.Time) time.Time {
	end := h.Arrived.Add(arrivalGrace)
	if h.Arrived.IsZero() || !r.AwaitsCopies(action) || !end.After(now) {
		return time.Time{}
	}
	return end
}

// arrivedUntil returns until when something of that time counts as just copied in, or zero.
func (d *decision) arrivedUntil(action Action, modified time.Time) time.Time {
	if modified.After(d.history.Arrived) {
		return time.Time{}
	}
	return CopyEnds(d.history, d.Rules, action, d.time)
}

func arrivalNote(action Action, what string) string {
	return fmt.Sprintf(`; keeping %s for %s after files were last copied in, as more may follow ("lancekeeper %s" does not wait)`,
		what, span(arrivalGrace), action)
}

// awaitCopy keeps our commits from taking the numbers of versions that have yet to arrive.
func (d *decision) awaitCopy(step Step) Step {
	wait := d.history.Copying
	if wait == nil || !step.Run || step.Action.Deletes() || !wait.Until.After(d.time) {
		return step
	}
	reason := fmt.Sprintf("the table may still be being copied in (%s), so this waits for the rest or for a commit; then: %s",
		wait.Sign, step.Reason)
	return Step{Action: step.Action, Reason: reason, Bytes: step.Bytes, Next: wait.Until, held: true}
}

// Copying is a sign that a copy into the table is under way.
type Copying struct {
	Sign  string
	Until time.Time
}
