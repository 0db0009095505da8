package plan

import (
	"fmt"
	"slices"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan/pick"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// compact proposes what the thresholds call for, or more if an index update is at hand.
func (p *planner) compact(forced bool) Proposal {
	indexing := p.decided[policy.OptimizeIndices]
	mixed := mixedIndices(p.Table)
	if len(mixed) > 0 {
		return Proposal{Reason: mixedText(mixed[0]) + `; waiting for "lancekeeper optimize-indices" to merge them`, Alert: !indexing.Runs()}
	}
	picker := p.duePicker(forced)
	due := p.choose(pickers{fresh: &picker, indexed: &picker, scattered: &picker})
	own, awaitsRemap := p.proposeCompaction(due)
	indexingSoon := indexing.Waiting && !indexing.Next.IsZero() && indexing.Next.Sub(p.Now) <= p.Settings.CooldownOf(policy.Compact)
	if own.Runs() && !forced && due.allFresh() && indexingSoon {
		// Moving them now would only have them moved again with those that follow.
		return Proposal{Reason: "waiting for the index update; then: " + own.Reason, Next: indexing.Next, Cost: own.Cost}
	}
	mayStart := p.longestWait(own, forced).reason == ""
	p.awaitsRemap = awaitsRemap && mayStart

	wider := p.aroundIndexing(picker, own.Runs() && mayStart)
	if wider.Runs() && (!own.Runs() || p.longestWait(wider, forced).reason == "") {
		own = wider
	}
	if own.Runs() && p.Table.HasBlobs() && !p.Engine.Has(lance.CompactsBlobs) {
		reason := fmt.Sprintf("withheld: before Lance %d a compaction can empty blobs; upgrade the application",
			lance.CompactsBlobs.Since())
		return Proposal{Alert: true, Reason: reason}
	}
	if due.placed > 0 {
		own.Alert = true
		own.Reason += fmt.Sprintf("; withheld for %s in other base paths, since Lance would move their rows into the table's own; "+
			"compact them with the application, or set compact.enabled to false", words.Count(due.placed, "fragment"))
	}
	if !own.Runs() && picker.SparesSmall {
		own.Next = earliest(own.Next, p.History.Deletes[0].Add(tuning.SteadyFor))
	}
	return p.noteContest(own, picker)
}

// duePicker obeys the thresholds. In a forced run those are only the ones given as flags.
func (p *planner) duePicker(forced bool) pick.Picker {
	s := p.Settings.Compact
	t := pick.Thresholds{Target: min(s.TargetSize, p.budget(policy.Compact))}
	changes := p.History.Deletes
	t.Dropped = p.Engine.Has(lance.RewritesAlone)
	t.Replaced = forced || len(changes) < 2 || p.Now.Sub(changes[0]) > tuning.ReplacedRest
	if forced {
		t.Count = int(s.ForcedFragments)
		t.DeletedRatio = s.ForcedRatio
		return pick.Due(t)
	}
	t.Count = int(s.MinSmallFragments)
	t.DeletedRatio = s.DeletedRatio
	t.SparesSmall = p.sparesSmall()
	if s.IndexedToo {
		return pick.Due(t)
	}
	return pick.Uncrowded(t, p.Table)
}

// sparesSmall judges many small fragments together while writers keep deleting. One after
// the other would pass deleted_ratio, and each time readers would load every index anew.
func (p *planner) sparesSmall() bool {
	s := p.Settings.Compact
	if s.OwnThreshold || !p.deletesSteadily() || len(p.Table.Indices) == 0 || int64(p.smallFragments()) < s.MinSmallFragments {
		return false
	}
	var rows, deleted int64
	for _, f := range p.Table.Fragments {
		if p.isSmall(f) {
			rows += f.Rows
			deleted += f.Deleted
		}
	}
	return float64(deleted) <= s.DeletedRatio*float64(rows)
}

// aroundIndexing proposes what is worth doing just before or after an index update,
// whatever the cooldown. If a compaction is due anyway, it takes that in.
func (p *planner) aroundIndexing(due pick.Picker, isDue bool) Proposal {
	var with pickers
	if isDue {
		with = pickers{fresh: &due, indexed: &due, scattered: &due}
	}
	var motive string
	switch {
	case p.decided[policy.OptimizeIndices].Runs() && p.timesRun(policy.Compact)+p.timesRun(policy.OptimizeIndices) == 0:
		motive = "ahead of indexing: "
		with.fresh = new(pick.BeforeIndexing(due))
	case !p.justRan(policy.OptimizeIndices) || p.timesRun(policy.OptimizeIndices) != 1:
		return Proposal{}
	case isDue:
		with.indexed = new(pick.AfterIndexing(due))
	default:
		motive = "after indexing: "
		with.indexed = new(pick.AfterIndexing(due).KeepingDeleted())
	}
	c := p.choose(with)
	if !isDue && !p.crowded(c) && c.remapBytes > max(tuning.TinyFragment, tuning.WholeRewrites*c.bytes()) {
		return Proposal{} // the next merge of these segments makes it no dearer
	}
	chosen := p.Settings.Compact.Defer == policy.DeferAlways
	if !isDue && !chosen && !p.crowded(c) && !c.allFresh() && p.remapping(c).deferred {
		return Proposal{} // readers would load every index anew
	}
	proposal, _ := p.proposeCompaction(c)
	if !isDue {
		proposal.Urgency = FollowUp
		proposal.Reason = motive + proposal.Reason
		proposal.Rule = ""
	}
	return proposal
}

// proposeCompaction also reports whether groups were left out to wait for a remap.
func (p *planner) proposeCompaction(c choice) (proposal Proposal, awaitsRemap bool) {
	proposal.Rule = p.Settings.Origin("compact.min_small_fragments")
	if len(c.groups) == 0 {
		proposal.Reason = words.Count(len(p.Table.Fragments), "fragment") + ", and no run of them is worth rewriting"
		return proposal, false
	}
	if c.wasteful {
		proposal.Rule = p.Settings.Origin("compact.deleted_ratio")
	}
	var remap remapping
	if !c.allFresh() {
		remap = p.remapping(c)
	}
	if !remap.deferred && p.Table.Reuse == nil && p.remapOutweighs(c) {
		if len(c.fresh) == 0 {
			proposal.Reason = fmt.Sprintf("too few fragments to rewrite %s of indices for; a compaction would %s",
				words.Bytes(c.remapBytes), remap.text)
			return proposal, false
		}
		c = choice{groups: c.fresh, fresh: c.fresh}
		remap = remapping{}
	}
	if p.Table.Reuse != nil && !remap.deferred {
		// An ordinary compaction of rows that await remap loses them from indexed
		// queries. Unindexed rows have nothing to remap, so they can always be deferred.
		if len(c.fresh) == 0 || !p.Engine.Has(lance.RebuildsSegments) || p.Table.StableRowIDs() {
			proposal.Reason = "waiting for a remap of earlier compactions; this one would " + remap.text
			proposal.Alert = p.Request.Force
			return proposal, true
		}
		awaitsRemap = !c.allFresh()
		c.groups = c.fresh
		remap = remapping{deferred: true}
	}
	work := Compact{Groups: c.groups, Defer: remap.deferred, Lean: p.History.Limits[policy.Compact].Until.After(p.Now)}
	work.Carried = p.carried(c, work.Defer)
	// Each deferred commit would add to the reuse index.
	work.Apart = p.contested() && (c.allFresh() || !work.Defer)
	proposal.Work = work
	proposal.Reason = work.describe(remap.text)
	proposal.Cost.Written = pick.LiveBytes(work.Fragments())
	proposal.Cost.Spared = work.spared()
	for _, f := range work.Fragments() {
		proposal.Cost.Replaced += f.Bytes
	}
	if !work.Defer {
		proposal.Cost.Written += c.remapBytes
		proposal.Cost.Replaced += c.remapBytes
	}
	return proposal, awaitsRemap
}

// carried says how many of the groups, counted from the last, may have deletes carried onto them.
func (p *planner) carried(c choice, deferred bool) int {
	switch {
	case p.carryBar(false) != "":
		return 0
	case p.carryBar(true) == "" && (deferred || p.Table.StableRowIDs()):
		return len(c.groups)
	}
	return len(c.fresh)
}

// remapOutweighs holds until the table is crowded, unless the user has set a threshold or asked for the compaction.
func (p *planner) remapOutweighs(c choice) bool {
	s := p.Settings.Compact
	asked := s.OwnThreshold || p.Request.Force || p.scheduled
	return !asked && !p.crowded(c) && !c.wasteful && outweighs(c.remapBytes, c.bytes())
}

// crowded leaves out the fresh fragments that are about to merge.
func (p *planner) crowded(c choice) bool {
	small := p.smallFragments() - len(slices.Concat(c.fresh...))
	return int64(small) > tuning.CrowdFactor*p.Settings.Compact.MinSmallFragments
}
