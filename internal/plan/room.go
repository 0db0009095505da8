package plan

import (
	"fmt"
	"math"
	"slices"
	"time"

	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// shortOfRoom goes by the actions that have been decided so far.
func (p *planner) shortOfRoom() bool {
	for _, d := range p.decided {
		if d.Shortage.toFree() > 0 {
			return true
		}
	}
	v := p.Volume
	return v != nil && (v.Bytes < v.MinFree || v.Inodes < tuning.LeastInodes)
}

// budget is the most that a job of an action should write: less after trouble, and where space is short.
func (p *planner) budget(action policy.Action) int64 {
	budget := int64(math.MaxInt64)
	limit := p.History.Limits[action]
	if limit.Until.After(p.Now) {
		budget = limit.Bytes
	}
	if p.Volume != nil {
		room := (p.Volume.Bytes - p.Volume.MinFree) / tuning.RoomDivisor
		budget = min(budget, max(room, tuning.LeastJob))
	}
	return budget
}

// slice keeps a compaction of many groups from writing them all in one burst.
func (p *planner) slice() int64 {
	if p.WriteRate == 0 || p.Request.Force {
		return math.MaxInt64
	}
	length := max(p.Settings.CooldownOf(policy.Compact), tuning.LeastSlice)
	return int64(min(float64(p.WriteRate)*length.Seconds(), math.MaxInt64/2))
}

func (p *planner) awaitRoom(d Decision) Decision {
	v := p.Volume
	if v == nil || d.Action.Deletes() || d.Urgency == Repair {
		return d
	}
	putOff := stopped(d, Proposal{Alert: true, Cost: d.Cost, Next: p.Now.Add(tuning.RoomRetry)})
	lacks := d.Cost.Written - (v.Bytes - v.MinFree)
	switch {
	case lacks > 0:
		putOff.Shortage.Bytes = lacks
		putOff.Reason = fmt.Sprintf("put off: it would take the volume below min_free (%s)", words.Bytes(v.MinFree))
	case v.Inodes < tuning.LeastInodes:
		putOff.Shortage.Inodes = true
		putOff.Reason = fmt.Sprintf("put off: the volume has under %d inodes left", tuning.LeastInodes)
	default:
		return d
	}
	if p.Room != nil {
		putOff.Reason += "; " + *p.Room
	}
	return putOff
}

// untilRestraintsEnd has the table looked at again when a limit ends.
func (p *planner) untilRestraintsEnd(d Decision) Decision {
	if d.Runs() || d.Shortage.toFree() > 0 {
		return d
	}
	until := p.History.Limits[d.Action].Until
	if until.After(p.Now) {
		d.Next = earliest(d.Next, until)
	}
	return d
}

// RoomAdvice names the longest keep that would free some bytes. Freed says how
// many would be if all versions before a given one went.
func RoomAdvice(in Input, bytes int64, freed func(firstKept uint64) int64) string {
	versions := in.Table.Versions
	for _, keep := range tuning.ShorterKeeps {
		// The first version to stay is the one that was the latest at the cutoff.
		young := slices.IndexFunc(versions, func(v table.Version) bool { return in.Now.Sub(v.Time) < keep })
		if young < 0 {
			young = len(versions)
		}
		first := min(young-1, len(versions)-int(in.Settings.Prune.KeepVersions))
		if first <= 0 {
			continue
		}
		gain := freed(versions[first].Number)
		if gain >= bytes {
			return fmt.Sprintf(`"prune: {keep: %s}" would free enough (%s)`, words.Span(keep), words.Bytes(gain))
		}
	}
	return "no keep would free enough of this table; make room on the volume, or lower min_free"
}

// Limit bounds the bytes that one job writes.
type Limit struct {
	Bytes int64     `json:"bytes"`
	Until time.Time `json:"until"`
}

// shrink has the action's jobs write half as much as d would have, for a while.
func (h *History) shrink(d Decision, until time.Time) {
	half := d.Cost.bytes() / 2
	if half < tuning.LeastJob {
		return
	}
	if h.Limits == nil {
		h.Limits = map[policy.Action]Limit{}
	}
	h.Limits[d.Action] = Limit{half, until}
}
