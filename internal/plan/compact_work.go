package plan

import (
	"fmt"
	"slices"
	"time"

	"lancekeeper/internal/plan/pick"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// Compact rewrites groups of fragments. A group that loses to a writer takes no other with it.
type Compact struct {
	Groups []Group
	// Carried is how many of the last groups may have deletes carried onto their output.
	Carried int
	// Apart gives each group a job of its own, which leaves writers the least time to touch it.
	Apart bool
	// Defer leaves the indices as they are, and records the move in the reuse index.
	Defer bool
	// Lean asks for less memory, after a job was killed for it.
	Lean bool
}

// Group is some neighbouring fragments that become one.
type Group []table.Fragment

// Effect implements Work.
func (c Compact) Effect() Effect { return Effect{Commits: true, Compactions: len(c.Jobs())} }

func (c Compact) show(step *policy.Step) { step.Defer = c.Defer }

func (c Compact) record(h *History, d Decision, o Outcome, end time.Time) {
	h.noteObstacles(o, end)
	h.noteRace(c, d.Urgency, o, end)
}

// Jobs divides the work by commit. Each part carries deletes for all of its groups, or for none.
func (c Compact) Jobs() []Compact {
	size := len(c.Groups)
	if c.Apart {
		size = 1
	}
	var jobs []Compact
	for start := 0; start < len(c.Groups); start += size {
		job := Compact{Groups: c.Groups[start : start+size], Defer: c.Defer, Lean: c.Lean}
		if start >= len(c.Groups)-c.Carried {
			job.Carried = size
		}
		jobs = append(jobs, job)
	}
	return jobs
}

// At is the work as a later version has its fragments, without the groups of which too little is left, or that may no longer move.
func (c Compact) At(s *table.Snapshot) Compact {
	now := byID(s)
	var groups []Group
	for _, group := range c.Groups {
		var left Group
		for _, was := range group {
			f, present := now[was.ID]
			if present {
				left = append(left, f)
			}
		}
		replaced := slices.ContainsFunc(left, func(f table.Fragment) bool { return s.Replaced(f.ID) })
		if len(left) >= min(len(group), 2) && !replaced {
			groups = append(groups, left)
		}
	}
	c.Groups = groups
	return c
}

// Fragments returns those of all groups.
func (c Compact) Fragments() []table.Fragment { return slices.Concat(c.Groups...) }

// Around is the work without the groups that an index covers, for one that cannot follow them.
func (c Compact) Around(x table.Index) Compact {
	c.Groups = slices.DeleteFunc(slices.Clone(c.Groups), func(g Group) bool { return x.SegmentOf(g[0].ID) >= 0 })
	return c
}

// BatchRows is how many rows of a group are held in memory at a time.
func (c Compact) BatchRows(g Group) int64 {
	widest := int64(1)
	for _, f := range g {
		widest = max(widest, f.Bytes/max(f.Rows, 1))
	}
	rows := min(tuning.BatchBytes/widest, tuning.MostBatchRows)
	if c.Lean {
		rows /= tuning.LeanDivisor
	}
	return max(rows, 1)
}

// IDs returns those of the group's fragments.
func (g Group) IDs() []uint32 {
	ids := make([]uint32, len(g))
	for i, f := range g {
		ids[i] = f.ID
	}
	return ids
}

// Copies reports whether the group's pages may be copied without decoding.
func (g Group) Copies() bool {
	var bytes int64
	for _, f := range g {
		if f.DeadColumns > 0 {
			return false
		}
		bytes += f.Bytes
	}
	return bytes/int64(len(g)) >= tuning.CopyFrom
}

func (c Compact) spared() int64 {
	bytes := -int64(len(c.Groups)) * tuning.OpeningCost
	for _, f := range c.Fragments() {
		bytes += tuning.OpeningCost + f.Bytes - f.LiveBytes()
	}
	return bytes
}

func (c Compact) describe(remap string) string {
	fragments := c.Fragments()
	var deleted, deadColumns int64
	for _, f := range fragments {
		deleted += f.Deleted
		deadColumns += f.DeadColumns
	}
	size := words.Bytes(pick.LiveBytes(fragments))
	text := fmt.Sprintf("rewrite %s (%s) into %d", words.Count(len(fragments), "fragment"), size, len(c.Groups))
	if deleted > 0 {
		text += ", dropping " + words.Count(deleted, "deleted row")
	}
	if deadColumns > 0 {
		text += ", without " + words.Bytes(deadColumns) + " of dropped and replaced columns"
	}
	if remap != "" {
		text += ", and " + remap
	}
	return text
}
