package policy

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"lancekeeper/internal/table"
)

// History is what we remember about a table. The state store keeps it as JSON,
// so the field names are part of its format.
type History struct {
	FirstSeen time.Time `json:"first_seen"`
	// FirstVersion was the latest version when we first saw the table.
	FirstVersion uint64 `json:"first_version"`
	// Arrived is when a file was last seen to be copied in.
	Arrived time.Time `json:"arrived,omitzero"`
	// External is a sign that the table's commits go through another store, such as DynamoDB.
	External string `json:"external,omitempty"`
	// Mark is the manifest last seen of a table on S3, which tells it from a successor.
	Mark string `json:"mark,omitempty"`
	// Attempts is keyed by action, and by IndexKey for an index that fails alone.
	Attempts map[string]Attempt `json:"attempts,omitempty"`
	// Ticks says up to when each action's schedule has been served.
	Ticks map[Action]time.Time `json:"ticks,omitempty"`

	UnindexedSince time.Time `json:"unindexed_since,omitzero"`
	ReuseSince     time.Time `json:"reuse_since,omitzero"`

	// Surveyed is the last version that Note has seen.
	Surveyed uint64 `json:"surveyed"`
	// Writers gives the time of the last commit by each Lance major release.
	Writers map[int]time.Time `json:"writers,omitempty"`
	// NewestWriter is the newest release that ever committed.
	NewestWriter table.Release `json:"newest_writer,omitempty"`
	// Compactions are the times of other programs' last two.
	Compactions []time.Time `json:"compactions,omitempty"`

	// Indices holds, by name, what manifests do not say about an index.
	Indices map[string]KnownIndex `json:"indices,omitempty"`

	Safety
	Restraint
	Pass `json:"-"`
}

// Pass is what holds for the current pass only.
type Pass struct {
	// Engine is the pylance release that would do the work.
	Engine table.Release
	// Done lists the steps attempted so far, in order.
	Done []Action
	// Asked names the indices whose parameters the engine was asked for.
	Asked []string
	// Unsafe says why nothing may be deleted, and is empty if nothing is known against it.
	Unsafe string
	// Commits has one for each version. It is nil until the gate has been passed.
	Commits []*table.Commit
	// Copying is nil unless a copy into the table seems to be under way.
	Copying *Copying
	// Unrecorded is set while the state store has no room. A crash could then skip a rewrite's check.
	Unrecorded bool
	// Volume is nil where free space is no concern.
	Volume *Volume
	// Committed holds the orphans that we once saw a manifest name.
	Committed map[uuid.UUID]bool
}

// Attempt is the last try at an action.
type Attempt struct {
	// End starts the cooldown.
	End time.Time `json:"end,omitzero"`
	// Failures counts failed tries in a row. The next one waits for Retry.
	Failures int       `json:"failures,omitempty"`
	Retry    time.Time `json:"retry,omitzero"`
	Error    string    `json:"error,omitempty"`
	// Withheld marks a failure in which a guard said no.
	Withheld bool `json:"withheld,omitempty"`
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

// IndexKey names one index in History.Attempts.
func IndexKey(name string) string { return string(OptimizeIndices) + "/" + name }

// Note takes in one commit. Commits must come in order.
func (h *History) Note(v table.Version, c *table.Commit) {
	if h.Writers == nil {
		h.Writers = map[int]time.Time{}
	}
	h.Surveyed, h.Writers[c.Writer.Major()] = v.Number, v.Time
	if c.Writer.Major() > h.NewestWriter.Major() {
		h.NewestWriter = c.Writer
	}
	if c.Compaction && !h.noteCompaction(v.Number) {
		h.Compactions = append(h.Compactions[max(0, len(h.Compactions)-1):], v.Time)
	}
}

// Unsurveyed returns the versions that Note has yet to see. Only the last
// week's matter, and the latest one.
func (h *History) Unsurveyed(s *table.Snapshot, now time.Time) []table.Version {
	start, _ := table.FindVersion(s.Versions, h.Surveyed+1)
	for start < len(s.Versions)-1 && now.Sub(s.Versions[start].Time) > week {
		start++
	}
	return s.Versions[start:]
}

// Observe starts and stops the clocks of work that becomes due by age.
func (h *History) Observe(s *table.Snapshot, now time.Time) {
	h.Mark = s.Mark()
	if h.FirstSeen.IsZero() {
		h.FirstSeen, h.FirstVersion = now, s.Version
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
	h.observeIndices(s)
}

// Served notes that a step has been carried out, or had nothing to do.
func (h *History) Served(step Step) {
	if step.Serves.IsZero() {
		return
	}
	if h.Ticks == nil {
		h.Ticks = map[Action]time.Time{}
	}
	h.Ticks[step.Action] = step.Serves
}

// earliest takes zero for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
