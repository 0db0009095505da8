package policy

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
)

func (d *decision) sweep(bool) Step {
	step, empty := Step{Rule: d.origin("sweep.empty_after"), DeleteRate: d.sweepRate}, 0
	arrived := 0
	for i, dir := range d.snap.Orphans {
		// Files that were never committed may belong to a build that is still running.
		grace := d.expiredAfter
		if dir.Empty || d.history.Committed[dir.UUID] {
			grace = d.emptyAfter
		}
		if expires := dir.Newest.Add(grace); expires.After(d.time) {
			step.Next = earliest(step.Next, expires)
			continue
		}
		if !dir.Unnamed {
			continue // only a prune can release it, and no passing of time
		}
		until := d.arrivedUntil(Sweep, dir.Newest)
		if !until.IsZero() {
			step.Next = earliest(step.Next, until)
			arrived++
			continue
		}
		if step.Bytes += dir.Bytes; len(step.Dirs) == i { // no copy of what may be very many
			step.Dirs = d.snap.Orphans[: i+1 : i+1]
		} else {
			step.Dirs = append(step.Dirs, dir)
		}
		if dir.Empty {
			empty++
		}
	}
	var note string
	if arrived > 0 {
		note = arrivalNote(Sweep, english.Plural(arrived, "directory", "directories"))
	}
	if step.Run = len(step.Dirs) > 0; !step.Run {
		step.Reason = "no unreferenced index directory is old enough" + note
		return d.guardDeletion(Sweep, step)
	}
	if empty < len(step.Dirs) {
		step.Rule += ", " + d.origin("sweep.expired_after")
	}
	step.Reason = fmt.Sprintf("remove %s that no version names (%d empty, %s)",
		english.Plural(len(step.Dirs), "index directory", "index directories"), empty, bytesText(step.Bytes)) + note
	return d.guardDeletion(Sweep, step)
}
