package policy

import (
	"fmt"
	"slices"
	"time"
)

// Safety is the part of a History that guards a table against our own work.
type Safety struct {
	// Hold is set once a check has failed, until a person has looked.
	Hold *Hold `json:"hold,omitempty"`
	// Unchecked is saved before a rewrite starts, so that no crash can skip its check.
	Unchecked *Rewrite `json:"unchecked,omitempty"`
	// Verified is false until the table has been verified once. So a hold that was
	// lost with the state store is found again before anything is deleted.
	Verified bool `json:"verified,omitempty"`
	// Gaps are blob payloads that seemed to be missing, and that no row proved to need.
	Gaps map[string]bool `json:"gaps,omitempty"`
}

// Hold keeps everything from being deleted.
type Hold struct {
	Problem string `json:"problem"`
	// LastGood is 0 if no retained version is.
	LastGood uint64 `json:"last_good"`
	// Unsearched is set if nobody has looked for LastGood.
	Unsearched bool `json:"unsearched,omitempty"`
	// Ours marks harm that a rewrite did, which stops further rewrites too.
	Ours bool `json:"ours,omitempty"`
	// WrongRows marks harm that no later check can see, as it has nothing to compare with.
	WrongRows bool `json:"wrong_rows,omitempty"`
	// Mend, if set, is a better way out than going back to LastGood.
	Mend string `json:"mend,omitempty"`
	// Written marks a hold that the table records too. It ends when that record goes.
	Written bool `json:"written,omitempty"`
}

func (h *Hold) String() string {
	text := fmt.Sprintf("%s; the last good version is %d", h.Problem, h.LastGood)
	if h.LastGood == 0 {
		text = h.Problem + "; no retained version is good"
	}
	if h.LastGood == 0 && h.Unsearched {
		text = h.Problem
	}
	if h.Mend != "" {
		text += "; " + h.Mend
	}
	return text
}

// Join keeps the first hold's account, whose last good version is the earlier, and the stricter terms of the two.
func (h *Hold) Join(other *Hold) {
	if other.Ours && !h.Ours || other.WrongRows && !h.WrongRows {
		h.Written = false
	}
	h.Ours = h.Ours || other.Ours
	h.WrongRows = h.WrongRows || other.WrongRows
}

// Rewrite is one or more steps that have yet to pass their check.
type Rewrite struct {
	// From is the version that the first was planned on.
	From  uint64    `json:"from"`
	Start time.Time `json:"start"`
	// Compacting is set while a compaction may have committed without our
	// hearing of it. The next one in the table's history then counts as ours.
	Compacting  bool     `json:"compacting,omitempty"`
	Compactions []uint64 `json:"compactions,omitempty"`
	// Error says why the check could not finish, the last of Failures times. The next try waits for Retry.
	Error    string    `json:"error,omitempty"`
	Failures int       `json:"failures,omitempty"`
	Retry    time.Time `json:"retry,omitzero"`
}

// noteCompaction reports whether the compaction at a version was ours.
func (h *History) noteCompaction(version uint64) bool {
	r := h.Unchecked
	if r == nil || !r.Compacting && !slices.Contains(r.Compactions, version) {
		return false
	}
	if !slices.Contains(r.Compactions, version) {
		r.Compacting, r.Compactions = false, append(r.Compactions, version)
	}
	return true
}

// Deletes reports whether the action removes files. The others add some.
func (a Action) Deletes() bool { return a == Prune || a == Sweep }

// withheld applies a hold to a step. A person who asks for an index to be
// mended gets that.
func (d *decision) withheld(step Step) Step {
	if d.history.Unrecorded && step.Run && !step.Action.Deletes() {
		return Step{Action: step.Action, Reason: "the state store is full; otherwise: " + step.Reason, Next: d.time.Add(time.Minute)}
	}
	hold := d.history.Hold
	if hold == nil || !step.Run || !step.Action.Deletes() && (!hold.Ours || d.now && step.Action != Compact) {
		return step
	}
	return Step{Action: step.Action, Reason: "the table is held; otherwise: " + step.Reason}
}

// KeptVersions returns how many versions stay however old they are.
func (r *Rules) KeptVersions() int { return int(r.keepVersions) }

// Keep returns how long a version stays after it is replaced.
func (r *Rules) Keep() time.Duration { return r.keep }
