package plan

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
)

// What the commits of other programs tell of them.

// Stint is a time in which one line of Lance has been writing, without a long break.
type Stint struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// noteWriter takes in a commit that is not known to be ours.
func (h *History) noteWriter(v table.Version, c *table.Commit) {
	line := c.Writer.Line()
	// Upkeep by a newer release may be another lancekeeper's, and must never raise the engine.
	newer := func(other lance.Release) bool { return other.Compare(line) > 0 }
	if c.Change.Upkeep && !slices.ContainsFunc(slices.Collect(maps.Keys(h.Stints)), newer) {
		return
	}
	at := earliest(v.Time, c.Time) // a copy makes files younger than their commits
	stint := h.Stints[line]
	if at.Sub(stint.Last) > tuning.Recent {
		stint.First = at
	}
	if at.After(stint.Last) {
		stint.Last = at
	}
	h.Stints[line] = stint
	if h.Writers == nil {
		h.Writers = map[int]time.Time{}
	}
	h.Writers[line.Major()] = stint.Last
}

// NoteEarlier takes in a commit from before those that Note has seen. Only its writer counts.
func (h *History) NoteEarlier(v table.Version, c *table.Commit) {
	if !c.Change.Upkeep {
		h.noteWriter(v, c)
	}
}

// Resurveys reports whether the record has yet to tell the application's commits from upkeep.
// After that answer, the caller gives NoteEarlier the retained commits.
func (h *History) Resurveys() bool {
	if h.Stints != nil {
		return false
	}
	h.Stints = map[lance.Release]Stint{}
	// Format 1 of the state counted our own commits, whose engine was Lance 13 or later.
	const firstOwn = 13
	majors := slices.Sorted(maps.Keys(h.Writers))
	for i, major := range majors {
		if major > 0 && (i == 0 || major < firstOwn) {
			h.Stints[lance.Release(strconv.Itoa(major))] = Stint{h.Writers[major], h.Writers[major]}
		}
	}
	return true
}

// noteIndexing follows the application's own work on its indices. Commits with no write in between are one round.
func (h *History) noteIndexing(v table.Version, c *table.Commit) {
	if c.Change.Scope == table.SomeIndices || c.Compaction { // a compaction writes indices too
		h.AppBuilding = time.Time{}
	}
	if c.Change.Scope != table.SomeIndices {
		h.WrittenSince = h.WrittenSince || !c.Change.Upkeep
		return
	}
	h.AppIndexed = earliest(v.Time, c.Time)
	known := func(name string) bool { return slices.Contains(h.AppIndices, name) }
	if h.WrittenSince && slices.ContainsFunc(c.Change.Indices, known) {
		h.Reindexings = lastTwo(h.Reindexings, v.Time)
		h.WrittenSince = false
	}
	for _, name := range c.Change.Indices {
		if !known(name) {
			h.AppIndices = append(h.AppIndices, name)
			h.WrittenSince = false
		}
	}
}

func lastTwo(times []time.Time, next time.Time) []time.Time {
	return slices.Concat(times[max(0, len(times)-1):], []time.Time{next})
}
