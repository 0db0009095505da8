package plan

import (
	"fmt"
	"slices"
	"time"

	"lancekeeper/internal/plan/tuning"
)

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
	text := h.Problem
	if h.LastGood != 0 {
		text += fmt.Sprintf("; the last good version is %d", h.LastGood)
	} else if !h.Unsearched {
		text += "; no retained version is good"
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
	// hearing of it. The next one in the table's history then counts as ours, and so many Further ones.
	Compacting  bool     `json:"compacting,omitempty"`
	Further     int      `json:"further,omitempty"`
	Compactions []uint64 `json:"compactions,omitempty"`
	// Error says why the check could not finish, the last of Failures times. The next try waits for Retry.
	Error    string    `json:"error,omitempty"`
	Failures int       `json:"failures,omitempty"`
	Retry    time.Time `json:"retry,omitzero"`
}

// Unfinished notes a check that could not finish.
func (r *Rewrite) Unfinished(err error, at time.Time) {
	r.Error = err.Error()
	r.Retry = at.Add(Backoff(tuning.FailureBackoff, r.Failures))
	r.Failures++
}

// Expect notes how many compactions a step that is about to start may commit.
func (r *Rewrite) Expect(compactions int) {
	r.Compacting = compactions > 0
	r.Further = max(compactions-1, 0)
}

func (r *Rewrite) note(o Outcome) {
	if r == nil {
		return
	}
	r.Compactions = append(r.Compactions, o.Compactions...)
	if o.Ending == Succeeded || o.Ending == Conflict {
		r.Expect(0)
	}
}

// claim reports whether the compaction at a version was ours.
func (r *Rewrite) claim(version uint64) bool {
	switch {
	case r == nil:
		return false
	case slices.Contains(r.Compactions, version):
		return true
	case r.Compacting:
		r.Compactions = append(r.Compactions, version)
		r.Expect(r.Further)
		return true
	}
	return false
}
