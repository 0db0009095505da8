package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// History is what we remember about a table. The state store keeps it as JSON,
// so the field names are part of its format.
type History struct {
	FirstSeen time.Time `json:"first_seen"`
	// FirstVersion is the last version that was committed before we first saw the table.
	FirstVersion uint64 `json:"first_version"`
	// Arrived is when a file was last seen to be copied in.
	Arrived time.Time `json:"arrived,omitzero"`
	// External is a sign that the table's commits go through another store, such as DynamoDB.
	External string `json:"external,omitempty"`
	// Mark is the manifest last seen of a table in a bucket, which tells it from a successor.
	Mark string `json:"mark,omitempty"`
	// Attempts is keyed by action, and by IndexKey or ObstacleKey for an index that fails alone.
	Attempts map[string]Attempt `json:"attempts,omitempty"`
	// Ticks says up to when each action's schedule has been served.
	Ticks map[policy.Action]time.Time `json:"ticks,omitempty"`

	UnindexedSince time.Time `json:"unindexed_since,omitzero"`
	ReuseSince     time.Time `json:"reuse_since,omitzero"`

	// Surveyed is the last version that Note has seen.
	Surveyed uint64 `json:"surveyed"`
	// LastChange is the last version that may have changed a row, and Restored the last that our restore made.
	LastChange uint64 `json:"last_change,omitempty"`
	Restored   uint64 `json:"restored,omitempty"`
	// Writers gives the time of the application's last commit with each Lance major release, and Stints says more.
	Writers map[int]time.Time       `json:"writers,omitempty"`
	Stints  map[lance.Release]Stint `json:"stints,omitzero"`
	// FirstWriter made the oldest version that was retained at first sight.
	FirstWriter lance.Release `json:"first_writer,omitempty"`
	// NewestWriter is the newest release that ever committed.
	NewestWriter lance.Release `json:"newest_writer,omitempty"`
	// Compactions are the times of other programs' last two.
	Compactions []time.Time `json:"compactions,omitempty"`
	// Deletes are the times of the last two commits that deleted or changed rows.
	Deletes []time.Time `json:"deletes,omitempty"`
	// AppIndexed is when another program last committed an index, and AppIndices names all that it has.
	AppIndexed time.Time `json:"app_indexed,omitzero"`
	AppIndices []string  `json:"app_indices,omitempty"`
	// Reindexings are the last two times that it did so again after a write. WrittenSince is set if one has followed.
	Reindexings  []time.Time `json:"reindexings,omitempty"`
	WrittenSince bool        `json:"written_since,omitempty"`
	// AppBuilding is when another program last wrote an index, if it has committed none since.
	AppBuilding time.Time `json:"app_building,omitzero"`
	// IndexDirsKnown is up to when the index directories are ours, or have been looked at.
	IndexDirsKnown time.Time `json:"index_dirs_known,omitzero"`

	// Mismatches holds the indices that are wrong for the application, by name.
	Mismatches map[string]Mismatch `json:"mismatches,omitempty"`
	// TextCheckedBy is the line that has last searched the text indices for their words.
	TextCheckedBy lance.Release `json:"text_checked_by,omitempty"`

	// Indices holds, by name, what manifests do not say about an index.
	Indices map[string]KnownIndex `json:"indices,omitempty"`

	Replacements Replacements `json:"replacements,omitzero"`

	// Hold is set once a check has found damage, until a person has looked.
	Hold *Hold `json:"hold,omitempty"`
	// Unchecked is saved before a rewrite starts, so that no crash can skip its check.
	Unchecked *Rewrite `json:"unchecked,omitempty"`
	// Verified is false until the table has been verified once.
	Verified bool `json:"verified,omitempty"`
	// Gaps are blob payloads that seemed to be missing, and that no row proved to need.
	Gaps map[string]bool `json:"gaps,omitempty"`

	// LeftoversSought is when a search for uncommitted files last found none to remove.
	LeftoversSought time.Time `json:"leftovers_sought,omitzero"`

	// Limits make jobs smaller after trouble.
	Limits map[policy.Action]Limit `json:"limits,omitempty"`
	// Contested is set once a compaction has lost to a writer, until one of full size wins.
	Contested *Contest `json:"contested,omitempty"`
}

// Note takes in one commit. Commits must come in order, and after Resurveys.
func (h *History) Note(v table.Version, c *table.Commit) {
	switch {
	case !c.Change.Upkeep && !c.Change.Seal:
		h.LastChange = v.Number
	case v.Number > h.Surveyed+1 || h.LastChange == 0: // the versions in between are not known
		h.LastChange = v.Number - 1
	}
	h.Surveyed = v.Number
	h.Replacements.note(v.Number, c.Change.Replaced)
	if c.Writer.Major() > h.NewestWriter.Major() {
		h.NewestWriter = c.Writer
	}
	if c.Compaction && !h.Unchecked.claim(v.Number) {
		h.Compactions = lastTwo(h.Compactions, v.Time)
	}
	if len(c.Change.Fragments) > 0 && !c.Change.Upkeep {
		h.Deletes = lastTwo(h.Deletes, v.Time)
	}
	mayBeOurs := c.Change.Upkeep && h.Unchecked != nil && v.Number > h.Unchecked.From
	if !mayBeOurs && v.Number != h.Restored {
		h.noteWriter(v, c)
		h.noteIndexing(v, c)
	}
}

// Unsurveyed returns the versions that Note has yet to see. Only the recent ones matter, and the latest.
func (h *History) Unsurveyed(s *table.Snapshot, now time.Time) []table.Version {
	start, _ := table.FindVersion(s.Versions, h.Surveyed+1)
	for start < len(s.Versions)-1 && now.Sub(s.Versions[start].Time) > tuning.Recent {
		start++
	}
	return s.Versions[start:]
}

// Observe starts and stops the clocks of work that becomes due by age.
func (h *History) Observe(s *table.Snapshot, progress Progress, now time.Time) {
	h.Mark = s.Mark()
	if h.FirstSeen.IsZero() {
		h.FirstSeen = now
		h.FirstVersion = s.Version
	}
	h.NoteInherited(s.Version, s.Time)
	h.NoteArrival(s.Recopied(h.FirstSeen))
	// Whatever waits has done so since the latest commit at least.
	track := func(since *time.Time, waiting bool) {
		if !waiting {
			*since = time.Time{}
		} else if since.IsZero() {
			*since = earliest(s.Committed(), now)
		}
	}
	track(&h.UnindexedSince, slices.ContainsFunc(s.Indices, func(x table.Index) bool {
		rows, _ := s.Unindexed(x)
		return rows > 0
	}))
	track(&h.ReuseSince, s.Reuse != nil)
	h.observeIndices(s, progress)
	gone := func(name string) bool {
		return !slices.ContainsFunc(s.Indices, func(x table.Index) bool { return x.Name == name })
	}
	h.AppIndices = slices.DeleteFunc(h.AppIndices, gone)
	maps.DeleteFunc(h.Mismatches, func(name string, _ Mismatch) bool { return gone(name) })
}

// Served notes that a decision has been carried out, or had nothing to do.
func (h *History) Served(d Decision) {
	if d.Serves.IsZero() {
		return
	}
	if h.Ticks == nil {
		h.Ticks = map[policy.Action]time.Time{}
	}
	h.Ticks[d.Action] = d.Serves
}

// TakeOver joins in the record of a daemon that kept the table before its cluster did.
func (h *History) TakeOver(earlier *History) {
	h.Absorb(earlier)
	if earlier.FirstSeen.IsZero() || !earlier.FirstSeen.Before(h.FirstSeen) {
		return
	}
	h.FirstSeen = earlier.FirstSeen
	h.FirstVersion = earlier.FirstVersion
	if earlier.Surveyed == h.Surveyed { // only that daemon knows which commits were its own
		h.Compactions = earlier.Compactions
		h.Reindexings = earlier.Reindexings
		h.AppIndices = earlier.AppIndices
		h.AppIndexed = earlier.AppIndexed
		h.Stints = earlier.Stints
	}
}

// Absorb takes in what another process has saved meanwhile. The stricter account wins.
func (h *History) Absorb(other *History) {
	h.FirstVersion = max(h.FirstVersion, other.FirstVersion)
	h.NoteArrival(other.Arrived)
	h.External = cmp.Or(h.External, other.External)
	h.Unchecked = cmp.Or(h.Unchecked, other.Unchecked)
	if h.Hold != nil && other.Hold != nil {
		h.Hold.Join(other.Hold)
	}
	h.Hold = cmp.Or(h.Hold, other.Hold)
	if h.Attempts == nil {
		h.Attempts = map[string]Attempt{}
	}
	for key, theirs := range other.Attempts {
		if theirs.End.After(h.Attempts[key].End) {
			h.Attempts[key] = theirs
		}
	}
}
