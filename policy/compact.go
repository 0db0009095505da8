package policy

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lancekeeper/internal/table"
)

// compaction is a choice of groups, with what moving them costs the indices.
type compaction struct {
	groups [][]table.Fragment
	// fresh are the groups that no index covers.
	fresh [][]table.Fragment
	// remapBytes is the size of the segments that an ordinary commit rewrites,
	// and movedBytes the part of that which belongs to the moved rows.
	remapBytes, movedBytes int64
	wasteful               bool
}

// compact also reports whether work that is due waits for a remap.
func (d *decision) compact(forced bool, indexing Step) (Step, bool) {
	if mixed := d.mixedIndices(); len(mixed) > 0 {
		reason := mixedText(mixed[0]) + `; waiting for "lancekeeper optimize-indices" to merge them`
		return Step{Reason: reason, Alert: !indexing.Run}, false
	}
	usual, eager := d.groupers(forced)
	choice := d.choose(&usual, func(stretch) *grouper { return &usual })
	own, needsRemap := d.compactionStep(choice)
	if cooldown, _ := d.cooldownOf(Compact); own.Run && !forced && len(choice.fresh) == len(choice.groups) &&
		indexing.held && !indexing.Next.IsZero() && indexing.Next.Sub(d.time) <= cooldown {
		// Moving them now would only have them moved again with those that follow.
		return Step{Reason: "waiting for the index update; then: " + own.Reason, Next: indexing.Next, Bytes: own.Bytes}, false
	}
	_, held := d.hold(own, forced)
	ownDue := own.Run && !held
	needsRemap = needsRemap && !held

	// Around an index update more is worth doing, whatever the cooldown. Before
	// it, fresh fragments move for free. After it, a merge has joined stretches.
	before := indexing.Run && d.timesRun(Compact)+d.timesRun(OptimizeIndices) == 0
	after := d.justRan(OptimizeIndices) && d.timesRun(OptimizeIndices) == 1
	if !before && !after {
		return own, needsRemap
	}
	joined, gatherer := usual, &usual
	if joined.leastTiny = 2; !ownDue {
		joined.deletedRatio, gatherer = 1, nil
	}
	step, _ := d.compactionStep(d.choose(gatherer, func(s stretch) *grouper {
		switch {
		case before && !s.indexed():
			return &eager
		case after && s.indexed():
			return &joined
		case ownDue:
			return &usual
		}
		return nil
	}))
	step.Rider = !ownDue
	if _, held := d.hold(step, forced); !step.Run || held && own.Run {
		return own, needsRemap
	}
	if step.Rider && before {
		step.Reason, step.Rule = "ahead of indexing: "+step.Reason, ""
	} else if step.Rider {
		step.Reason, step.Rule = "after indexing: "+step.Reason, ""
	}
	return step, needsRemap
}

// groupers returns one that obeys the thresholds, and one that merges whatever
// pays. A forced run obeys only the thresholds given as flags.
func (d *decision) groupers(forced bool) (usual, eager grouper) {
	target := min(d.targetSize, d.budget(Compact))
	usual = grouper{target: target, least: int(d.minSmallFragments), leastTiny: int(d.minSmallFragments), deletedRatio: d.deletedRatio}
	usual.patient = !forced && d.origins["compact.min_small_fragments"] == "" && usual.smallIndexed(d.snap) <= crowdFactor*usual.least
	if forced && d.origins["compact.deleted_ratio"] != flagOrigin {
		usual.deletedRatio = 0
	}
	if forced && d.origins["compact.min_small_fragments"] != flagOrigin {
		usual.least, usual.leastTiny = 2, 2
	}
	return usual, grouper{target: target, least: 2, leastTiny: 2, deletedRatio: usual.deletedRatio}
}

// choose applies to each stretch the grouper that by names for it, if any. With
// a gatherer, it also keeps the table's small fragments within bounds.
func (d *decision) choose(gatherer *grouper, by func(stretch) *grouper) compaction {
	var c compaction
	var movable []stretch
	var rewrites []rewrite
	for _, s := range stretches(d.snap, d.avoided()) {
		g := by(s)
		if g == nil || d.pinned(s) {
			continue
		}
		movable = append(movable, s)
		for _, group := range g.groups(s) {
			rewrites, c.wasteful = append(rewrites, rewrite{group, s.segments}), c.wasteful || slices.ContainsFunc(group, g.wasteful)
		}
	}
	if gatherer != nil {
		rewrites = gatherer.gather(movable, rewrites)
	}
	rewrites = within(d.budget(Compact), rewrites)
	slices.SortStableFunc(rewrites, func(a, b rewrite) int { return bySegments(a.segments, b.segments) })

	moved := map[[2]int]int64{} // by index and segment
	for _, r := range rewrites {
		if c.groups = append(c.groups, r.fragments); !stretch(r).indexed() {
			c.fresh = append(c.fresh, r.fragments)
		}
		for index, segment := range r.segments {
			if segment >= 0 {
				moved[[2]int{index, segment}] += liveBytes(r.fragments)
			}
		}
	}
	for index, x := range d.snap.Indices {
		if len(moved) == 0 || d.snap.StableRowIDs() {
			break
		}
		for segment, covered := range d.load(x).covered {
			if bytes, touched := moved[[2]int{index, segment}]; touched {
				size := segmentBytes(x.Segments[segment], covered)
				c.remapBytes += size
				c.movedBytes += int64(float64(size) * float64(bytes) / float64(covered))
			}
		}
	}
	return c
}

// pinned reports whether moving a stretch would cost an index rows that we
// could not add back.
func (d *decision) pinned(s stretch) bool {
	for i, x := range d.snap.Indices {
		if s.segments[i] < 0 {
			continue
		}
		if why := d.immovable(x); why != "" {
			d.warn("%s", why)
			return true
		}
	}
	return false
}

// compactionStep also reports whether groups were left out to wait for a remap.
func (d *decision) compactionStep(c compaction) (step Step, needsRemap bool) {
	step = Step{Action: Compact, Rule: d.origin("compact.min_small_fragments")}
	if len(c.groups) == 0 {
		step.Reason = fmt.Sprintf("%s, and no run of them is worth rewriting", english.Plural(len(d.snap.Fragments), "fragment", ""))
		return step, false
	}
	if c.wasteful {
		step.Rule = d.origin("compact.deleted_ratio")
	}
	var how string
	if len(c.groups) > len(c.fresh) {
		step.Defer, how = d.defers(c)
	}
	if d.snap.Reuse != nil && !step.Defer {
		// An ordinary compaction of rows that await remap loses them from indexed
		// queries. Unindexed rows have nothing to remap, so they can always be deferred.
		needsRemap = len(c.groups) > len(c.fresh)
		if len(c.fresh) == 0 || d.engine() < current || d.snap.StableRowIDs() {
			step.Reason, step.Alert = "waiting for a remap of earlier compactions; this one would "+how, d.now
			return step, true
		}
		c.groups, step.Defer, how = c.fresh, true, ""
	}

	var fragments, deleted int64
	for _, group := range c.groups {
		step.Bytes += liveBytes(group)
		for _, f := range group {
			fragments, deleted = fragments+1, deleted+f.Deleted
		}
	}
	step.Run, step.Groups, step.Lean = true, c.groups, d.history.Limits[Compact].Until.After(d.time)
	step.Reason = fmt.Sprintf("rewrite %s (%s) into %d", english.Plural(int(fragments), "fragment", ""), bytesText(step.Bytes), len(c.groups))
	if deleted > 0 {
		step.Reason += ", dropping " + english.Plural(int(deleted), "deleted row", "")
	}
	if how != "" {
		step.Reason += ", and " + how
	}
	if !step.Defer {
		step.Bytes += c.remapBytes
	}
	return step, needsRemap
}

const largeRemap = 16 << 20

// defers decides how indices follow the moved rows, and says why.
func (d *decision) defers(c compaction) (bool, string) {
	// A remap rewrites the same segments in the end, so deferring pays only when
	// more of their rows are likely to move first. Or when writers are deleting from
	// these rows: losing to one would waste the rewrite of a large index too.
	pays := c.remapBytes > 2*c.movedBytes || d.snap.Reuse != nil || c.wasteful && c.remapBytes >= largeRemap
	var why string
	switch bar := d.deferralBar(); {
	case d.deferRemap == deferNever:
		why = "defer_index_remap is false"
	case bar != "":
		why = bar
	case int64(d.snap.Reuse.Len()) >= 2*d.maxReuseVersions:
		why = "the reuse index is at twice max_reuse_versions"
	case d.deferRemap == deferAlways:
	case !pays:
		why = "deferring would write no less"
	case d.gates[Remap].disabled:
		why = "remap is disabled"
	case !d.clientsFrom(safeReuse):
		why = fmt.Sprintf("setting oldest_client to %d or later would defer that and save %s", safeReuse, bytesText(c.remapBytes))
	}
	if why != "" {
		return false, "remap indices at once: " + why
	}
	return true, "defer the remap of " + bytesText(c.remapBytes) + " of indices"
}

func liveBytes(fragments []table.Fragment) (bytes int64) {
	for _, f := range fragments {
		bytes += f.LiveBytes()
	}
	return bytes
}

// segmentBytes guesses a tenth of the covered bytes where the manifest does not tell.
func segmentBytes(s table.Segment, covered int64) int64 {
	if s.Bytes > 0 {
		return s.Bytes
	}
	return covered / 10
}
