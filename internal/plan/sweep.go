package plan

import (
	"fmt"
	"time"

	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// Sweep removes index directories that no manifest names.
type Sweep struct {
	Dirs []table.Orphan
	// Rate is the most deletes a second, or 0 for no limit.
	Rate int64
}

// Effect implements Work.
func (s Sweep) Effect() Effect { return Effect{Sweeps: s.Dirs, WithoutEngine: true} }

func (Sweep) show(*policy.Step) {}

func (Sweep) record(*History, Decision, Outcome, time.Time) {}

// OrphanAge is the age from which an index directory may be garbage.
func OrphanAge(s *policy.Settings) time.Duration {
	return min(s.Sweep.EmptyAfter, s.Sweep.ExpiredAfter)
}

func (p *planner) sweep(bool) Proposal {
	dead := p.deadDirs()
	proposal := Proposal{
		Reason: "no unreferenced index directory is old enough", Rule: p.Settings.Origin("sweep.empty_after"),
		Cost: Cost{Freed: dead.bytes}, Next: dead.next,
	}
	if len(dead.dirs) > 0 {
		proposal.Work = Sweep{Dirs: dead.dirs, Rate: p.Settings.Sweep.DeleteRate}
		proposal.Reason = fmt.Sprintf("remove %s that no version names (%d empty, %s)",
			words.Count(len(dead.dirs), "index directory"), dead.empty, words.Bytes(dead.bytes))
	}
	if dead.empty < len(dead.dirs) {
		proposal.Rule += ", " + p.Settings.Origin("sweep.expired_after")
	}
	if dead.arrived > 0 {
		proposal.Reason += arrivalNote(policy.Sweep, words.Count(dead.arrived, "directory"))
	}
	return p.ifSafe(policy.Sweep, proposal)
}

// deadDirs are the orphans that may go now.
type deadDirs struct {
	dirs  []table.Orphan
	bytes int64
	empty int
	// arrived counts others that were just copied in, and next is when any other may go.
	arrived int
	next    time.Time
}

func (p *planner) deadDirs() deadDirs {
	var dead deadDirs
	if p.Garbage == nil {
		return dead
	}
	for i, dir := range p.Garbage.Orphans {
		// Files that were never committed may belong to a build that is still running.
		expires := dir.Newest.Add(p.Settings.Sweep.ExpiredAfter)
		if dir.Empty || p.Garbage.Committed[dir.UUID] {
			expires = dir.Newest.Add(p.Settings.Sweep.EmptyAfter)
		}
		arriving := p.arrivedUntil(policy.Sweep, dir.Newest)
		switch {
		case expires.After(p.Now):
			dead.next = earliest(dead.next, expires)
		case !dir.Unnamed: // only a prune can release it, and no passing of time
		case !arriving.IsZero():
			dead.arrived++
			dead.next = earliest(dead.next, arriving)
		default:
			dead.add(p.Garbage.Orphans, i)
		}
	}
	return dead
}

func (d *deadDirs) add(orphans []table.Orphan, i int) {
	if len(d.dirs) == i { // no copy of what may be very many
		d.dirs = orphans[: i+1 : i+1]
	} else {
		d.dirs = append(d.dirs, orphans[i])
	}
	d.bytes += orphans[i].Bytes
	if orphans[i].Empty {
		d.empty++
	}
}
