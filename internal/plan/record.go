package plan

import (
	"time"

	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// Ending is how a step, or one index within it, ended.
type Ending int

// The endings.
const (
	Succeeded Ending = iota
	// Stopped is a step that was cancelled, or met a hold. It says nothing about the next try.
	Stopped
	// Conflict means that another commit came first.
	Conflict
	// Failed is any failure that is none of those below.
	Failed
	OutOfMemory
	OutOfTime
	// Withheld means that a guard said no.
	Withheld
	// ModelsDiffer means that vector segments were trained apart, so they cannot merge.
	ModelsDiffer
)

// Killed reports whether the job was too large.
func (e Ending) Killed() bool { return e == OutOfMemory || e == OutOfTime }

// End is an ending with the text of its error.
type End struct {
	Ending Ending
	Error  string
}

// Outcome is what came of a step.
type Outcome struct {
	End
	// Indices holds those that failed while the step went on.
	Indices map[string]End
	// Described holds the indices that the step built or examined.
	Described map[string]Described
	// Compactions are the versions of those that the step committed, and Lost the groups that were in none.
	Compactions []uint64
	Lost        []Group
	// Carried is set if deletes were carried onto a compaction's output.
	Carried bool
	// Planned is the version that the step began on.
	Planned uint64
	// After is the table as the step left it, and nil if that could not be read.
	After *table.Snapshot
}

// Attempt is the last try at an action, or at one index.
type Attempt struct {
	// End starts the cooldown.
	End time.Time `json:"end,omitzero"`
	// Failures counts failed tries in a row. The next one waits for Retry.
	Failures int       `json:"failures,omitempty"`
	Retry    time.Time `json:"retry,omitzero"`
	Error    string    `json:"error,omitempty"`
	// Withheld marks a failure in which a guard said no.
	Withheld bool `json:"withheld,omitempty"`
	// Conflict marks a loss to another program's commit.
	Conflict bool `json:"conflict,omitempty"`
}

// IndexKey names one index in History.Attempts.
func IndexKey(name string) string { return string(policy.OptimizeIndices) + "/" + name }

// ObstacleKey names an index that is in the way of compaction, which must not hold back its updates.
func ObstacleKey(name string) string { return string(policy.Compact) + "/" + name }

func (a Attempt) after(e End, at time.Time) Attempt {
	if e.Ending == Succeeded {
		return Attempt{End: a.End}
	}
	first := tuning.FailureBackoff
	if e.Ending == Conflict || e.Ending == OutOfMemory {
		first = tuning.RetryBackoff
	}
	return Attempt{
		End: a.End, Failures: a.Failures + 1, Retry: at.Add(Backoff(first, a.Failures)),
		Error: e.Error, Withheld: e.Ending == Withheld, Conflict: e.Ending == Conflict,
	}
}

// Backoff doubles a wait for each earlier failure.
func Backoff(first time.Duration, earlier int) time.Duration {
	const mostDoublings = 16 // far past the cap, and far short of an overflow
	return min(first<<min(earlier, mostDoublings), tuning.MostBackoff)
}

// Failing reports whether the last try at anything failed.
func (h *History) Failing() bool {
	for _, attempt := range h.Attempts {
		if attempt.Failures > 0 {
			return true
		}
	}
	return false
}

// Record starts the cooldown or the backoff that follows a step, and makes the next try smaller after trouble.
func (h *History) Record(d Decision, o Outcome, end time.Time) {
	if h.Attempts == nil {
		h.Attempts = map[string]Attempt{}
	}
	h.Unchecked.note(o)
	if o.Ending != Stopped {
		attempt := h.Attempts[string(d.Action)].after(o.End, end)
		// After a conflict the work is still owed, and is redone without a full cooldown.
		if o.Ending != Conflict {
			h.Served(d)
		}
		if o.Ending != Conflict && o.Ending != Withheld && d.Urgency != FollowUp {
			attempt.End = end
		}
		h.Attempts[string(d.Action)] = attempt
	}
	d.Work.record(h, d, o, end)

	killed := o.Ending.Killed()
	for _, index := range o.Indices {
		killed = killed || index.Ending.Killed()
	}
	if killed {
		h.shrink(d, end.Add(tuning.ShrinkAfterKill))
	} else if o.Ending == Conflict && h.Attempts[string(d.Action)].Failures > 1 && !d.Work.Effect().Compacts() {
		h.shrink(d, end.Add(tuning.ShrinkAfterConflicts))
	}
}

func (h *History) indexFailed(name string, e End, at time.Time) {
	h.Attempts[IndexKey(name)] = h.Attempts[IndexKey(name)].after(e, at)
}

// Note adds a step to the progress of its pass.
func (p *Progress) Note(d Decision, o Outcome) {
	p.Carried = o.Carried
	question, asks := d.Work.(DescribeIndices)
	for _, b := range question.Builds {
		p.Asked = append(p.Asked, b.Name)
	}
	// Asking about an index leaves the action free to build in the same pass.
	if !asks || o.Ending != Succeeded {
		p.Done = append(p.Done, d.Action)
	}
}
