package policy

import (
	"time"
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
	Clients  Clients  `json:"clients,omitzero"`
	Warnings []string `json:"warnings,omitempty"`
	// Next is when to look again even if nothing is committed. Zero is never.
	Next time.Time `json:"next,omitzero"`
}

// Clients says who uses a table, and who keeps it.
type Clients struct {
	// Writers are the lines of Lance that count as the application's, oldest first.
	Writers []string `json:"writers"`
	// Engine is the pylance release that commits for them. It is empty if none may.
	Engine string `json:"engine,omitempty"`
	// Maintainer is who compacts and indexes: "lancekeeper", "the application" or "nobody".
	Maintainer string `json:"maintainer"`
	// Risks are the ways in which upkeep could still harm the application.
	Risks []string `json:"risks,omitempty"`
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
	// Waiting marks work that is wanted, and waits only for its time.
	Waiting bool   `json:"waiting,omitempty"`
	Reason  string `json:"reason"`
	// Rule is the policy key behind the reason, and where it was set.
	Rule string `json:"rule,omitempty"`
	// Alert marks work that is withheld until a person acts.
	Alert bool      `json:"alert,omitempty"`
	Next  time.Time `json:"next,omitzero"`
	// Bytes estimates what the step writes, or for a deletion what it frees.
	Bytes int64 `json:"bytes,omitempty"`
	// Lacks is the space for which the step was put off.
	Lacks int64 `json:"lacks_bytes,omitempty"`

	Defer bool `json:"defer_index_remap,omitempty"`
	// Indices are to be updated. For a remap they are the ones that must have
	// their stop words stored first.
	Indices  []IndexWork `json:"indices,omitempty"`
	Builds   []Build     `json:"builds,omitempty"`
	Versions []uint64    `json:"versions,omitempty"`
	// Inherited counts the versions that stay only because keep is not set.
	Inherited int `json:"inherited_versions,omitempty"`
	// Witnesses counts the expired versions that stay for the sake of stale handles.
	Witnesses int `json:"witness_versions,omitempty"`
}

// Wanted reports whether the step has work that is due, or that waits only for its time.
func (s Step) Wanted() bool { return s.Run || s.Waiting }

// IndexWork is the update of one index.
type IndexWork struct {
	Name string `json:"name"`
	// Merge is how many of the newest segments are merged with the unindexed rows.
	Merge   int  `json:"merge"`
	Retrain bool `json:"retrain,omitempty"`
	// Rebuild is set for an index that is made anew, since it is wrong for the application's release.
	Rebuild bool `json:"rebuild,omitempty"`
}

// Build is the making of one index.
type Build struct {
	Name string `json:"name"`
	// Column is spelled as Lance parses it.
	Column string         `json:"column"`
	Type   string         `json:"type"`
	Params map[string]any `json:"params,omitempty"`
	// Ask builds nothing. It has the engine read an existing index's parameters.
	Ask bool `json:"ask,omitempty"`
}
