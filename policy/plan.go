package policy

import (
	"time"

	"lancekeeper/internal/table"
)

// Plan is what should happen to a table now.
type Plan struct {
	// Refused says why the table is left entirely alone. There are then no steps.
	Refused string `json:"refused,omitempty"`
	// Held says why nothing is deleted until a person has looked.
	Held string `json:"held,omitempty"`
	// Problems are what is wrong with the table, whatever is due. Each names its mend.
	Problems []string `json:"problems,omitempty"`
	Steps    []Step   `json:"steps"`
	Warnings []string `json:"warnings,omitempty"`
	// Next is when to look again even if nothing is committed. Zero is never.
	Next time.Time `json:"next,omitzero"`
}

// Due returns the first step that should run.
func (p Plan) Due() (Step, bool) {
	for _, s := range p.Steps {
		if s.Run {
			return s, true
		}
	}
	return Step{}, false
}

// Step is the decision on one action.
type Step struct {
	Action Action `json:"action"`
	Run    bool   `json:"run"`
	Reason string `json:"reason"`
	// Rule is the policy key behind the reason, and where it was set.
	Rule string `json:"rule,omitempty"`
	// Alert marks work that is withheld until a person acts.
	Alert bool      `json:"alert,omitempty"`
	Next  time.Time `json:"next,omitzero"`
	// Bytes estimates what the step writes, or for a deletion what it frees.
	Bytes int64 `json:"bytes,omitempty"`

	// Lacks is the space for which the step was put off.
	Lacks int64 `json:"lacks_bytes,omitempty"`

	// Lean asks for less memory, after a job was killed for it.
	Lean bool `json:"-"`
	// Groups each become one fragment.
	Groups [][]table.Fragment `json:"-"`
	Defer  bool               `json:"defer_index_remap,omitempty"`
	// Indices are to be updated. For a remap they are the ones that must have
	// their stop words stored first.
	Indices  []IndexWork    `json:"indices,omitempty"`
	Builds   []Build        `json:"builds,omitempty"`
	Versions []uint64       `json:"versions,omitempty"`
	Dirs     []table.Orphan `json:"-"`
	// DeleteRate is the most deletes a second, or 0 for no limit.
	DeleteRate int64 `json:"-"`
	// Inherited counts the versions that stay only because keep is not set.
	Inherited int `json:"inherited_versions,omitempty"`
	// Witnesses counts the expired versions that stay for the sake of stale handles.
	Witnesses int `json:"witness_versions,omitempty"`
	// Seal, if set, must be committed before its versions may go.
	Seal *Seal `json:"seal,omitempty"`
	// OldWriter tells a remap not to believe the versions that segments record.
	OldWriter bool `json:"-"`

	// Rider marks a step that runs for another's sake, and starts no cooldown.
	Rider bool `json:"-"`
	// Serves is the moment up to which this decision serves the action's
	// schedule. It is zero if no tick was waiting.
	Serves time.Time `json:"-"`
	// first puts a remap ahead of the other steps.
	first bool
	// held marks a step that is wanted, and waits only for its time.
	held bool
}

// Seal is a commit that changes no row, and stands in for some witnesses.
type Seal struct {
	// Versions are those among the step's that must stay without it.
	Versions  []uint64 `json:"versions"`
	Fragments []uint32 `json:"-"`
}

// IndexWork is the update of one index.
type IndexWork struct {
	Name string `json:"name"`
	// Merge is how many of the newest segments are merged with the unindexed rows.
	Merge int `json:"merge"`
	// Optional is the part of Merge that only speeds up queries.
	Optional  int      `json:"-"`
	Retrain   bool     `json:"retrain,omitempty"`
	StopWords []string `json:"-"`
	// Alone keeps an index that failed before from taking others down with it.
	Alone bool `json:"-"`
}
