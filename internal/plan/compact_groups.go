package plan

import (
	"fmt"
	"slices"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan/pick"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// pickers says which picker takes the runs that no index covers, which the others,
// and which then gathers scattered fragments. Each may be nil.
type pickers struct{ fresh, indexed, scattered *pick.Picker }

// choice is some groups, with what moving them costs the indices.
type choice struct {
	groups []Group
	// fresh are the groups that no index covers.
	fresh []Group
	// remapBytes is the size of the segments that an ordinary commit rewrites,
	// and movedBytes the part of that which belongs to the moved rows.
	remapBytes, movedBytes int64
	// wasteful is set if a fragment was picked for its deleted rows.
	wasteful bool
	// placed counts the fragments that were left out for their base path alone.
	placed int
}

func (c choice) allFresh() bool { return len(c.fresh) == len(c.groups) }

func (c choice) bytes() int64 { return pick.LiveBytes(slices.Concat(c.groups...)) }

func (p *planner) choose(with pickers) choice {
	var c choice
	var movable, groups []pick.Run
	with = pickers{p.winnable(with.fresh, false), p.winnable(with.indexed, true), p.winnable(with.scattered, len(p.Table.Indices) > 0)}
	for _, run := range pick.Runs(p.Table) {
		picker := with.fresh
		if run.Indexed() {
			picker = with.indexed
		}
		if picker == nil || !p.movable(run) {
			continue
		}
		if run.Fragments[0].Placed {
			for _, group := range picker.Groups(run) {
				c.placed += len(group.Fragments)
			}
			continue
		}
		movable = append(movable, run)
		for _, group := range picker.Groups(run) {
			groups = append(groups, group)
			c.wasteful = c.wasteful || slices.ContainsFunc(group.Fragments, picker.Wasteful)
		}
	}
	if with.scattered != nil {
		groups = append(groups, p.scattered(*with.scattered, movable, groups)...)
	}
	groups = pick.InOrder(pick.Within(min(p.budget(policy.Compact), p.slice()), groups))
	for _, group := range groups {
		c.groups = append(c.groups, group.Fragments)
		if !group.Indexed() {
			c.fresh = append(c.fresh, group.Fragments)
		}
	}
	if !c.allFresh() && !p.Table.StableRowIDs() {
		c.priceRemap(p.Table, groups)
	}
	return c
}

// scattered leaves out the rows at the end that await their index update, since they are together already.
func (p *planner) scattered(picker pick.Picker, runs, chosen []pick.Run) []pick.Run {
	last := len(runs) - 1
	if last < 0 || len(p.Table.Indices) == 0 || runs[last].Indexed() {
		return picker.Scattered(runs, chosen)
	}
	inLast := func(group pick.Run) bool { return group.Fragments[0].ID >= runs[last].Fragments[0].ID }
	return picker.Scattered(runs[:last], slices.DeleteFunc(slices.Clone(chosen), inLast))
}

func (c *choice) priceRemap(snap *table.Snapshot, groups []pick.Run) {
	for i, x := range snap.Indices {
		moved := map[int]int64{}
		for _, group := range groups {
			moved[group.Segments[i]] += pick.LiveBytes(group.Fragments)
		}
		for segment, covered := range measure(snap, x).covered {
			bytes, touched := moved[segment]
			if touched {
				size := segmentBytes(x.Segments[segment], covered)
				c.remapBytes += size
				c.movedBytes += int64(float64(size) * float64(bytes) / float64(covered))
			}
		}
	}
}

// movable is false, with a warning, if moving a run would cost an index rows that we could not add back.
func (p *planner) movable(run pick.Run) bool {
	// A remap would give the former values the rows' new addresses.
	if p.Table.Replaced(run.Fragments[0].ID) {
		if !p.decided[policy.OptimizeIndices].Runs() {
			p.warn("fragments whose indexed columns were replaced in place are not compacted until those indices are updated")
		}
		return false
	}
	for i, x := range p.Table.Indices {
		if run.Segments[i] < 0 {
			continue
		}
		why := p.immovable(x)
		if !p.Engine.DropsDeletedRows(x.Type) && slices.ContainsFunc(run.Fragments, func(f table.Fragment) bool { return f.Deleted > 0 }) {
			why = fmt.Sprintf("deleted rows under index %q are not dropped: Lance %s would break it; upgrade the application",
				x.Name, p.Engine.Line())
		}
		if why != "" {
			p.warn(why)
			return false
		}
	}
	return true
}

// immovable says why no compaction may move the rows that x covers, or "".
func (p *planner) immovable(x table.Index) string {
	obstacle := p.History.inTheWay(x, p.Now)
	names := p.Settings.OptimizeIndices.IndexNames
	var mend string
	switch {
	case p.frozen(x) != "":
		return p.frozen(x)
	case p.Table.StableRowIDs() && !p.Engine.CompactsOnStableIDs(x.Type):
		return fmt.Sprintf("the rows of index %q are not compacted: Lance %s would break it; upgrade the application",
			x.Name, p.Engine.Line())
	case p.wrongForEngine(x) != "":
		return fmt.Sprintf("the rows of index %q are not compacted until it is rebuilt", x.Name)
	case obstacle != "" && !p.Request.IgnoreCooldown:
		return fmt.Sprintf("index %q: %s", x.Name, obstacle)
	case lance.FollowsRows(x.Type):
		return ""
	case p.Settings.Timing[policy.OptimizeIndices].Disabled:
		mend = "set optimize_indices.enabled to true"
	case len(names) > 0 && !slices.Contains(names, x.Name):
		mend = "add it to optimize_indices.index_names"
	case !p.Request.Asks(policy.OptimizeIndices) && !lance.ByPosition(x.Type):
		// Queries lose little while a zonemap or bloom filter waits for its update.
		mend = `run "lancekeeper once", which does both`
	default:
		return ""
	}
	return fmt.Sprintf("the rows of index %q are not compacted: it would lose them, and no index update would follow; %s", x.Name, mend)
}

// remapping is how the indices follow a compaction's rows.
type remapping struct {
	deferred bool
	// text completes "the compaction would".
	text string
}

func (p *planner) remapping(c choice) remapping {
	why := p.whyRemapAtOnce(c)
	if why != "" {
		return remapping{text: "remap indices at once: " + why}
	}
	return remapping{deferred: true, text: "defer the remap of " + words.Bytes(c.remapBytes) + " of indices"}
}

func (p *planner) whyRemapAtOnce(c choice) string {
	mode := p.Settings.Compact.Defer
	bar := p.deferralBar()
	// Only a deferred compaction can win against deletes.
	mayLose := p.deletesSteadily() || p.History.Contested != nil || c.wasteful && c.remapBytes >= tuning.LargeRemap
	needed := p.Table.Reuse != nil || mayLose
	switch {
	case mode == policy.DeferNever:
		return "defer_index_remap is false"
	case bar != "":
		return bar
	case int64(p.Table.Reuse.Len()) >= tuning.ReuseFactor*p.Settings.Remap.MaxReuseVersions:
		return "the reuse index is at twice max_reuse_versions"
	case mode == policy.DeferAlways:
		return ""
	case !needed && c.remapBytes <= tuning.DeferFactor*c.movedBytes:
		return "deferring would write no less"
	case !needed && c.remapBytes <= c.bytes():
		// To catch up later takes several times the CPU, and readers pay meanwhile.
		return "that is the smaller part of the work"
	case p.Settings.Timing[policy.Remap].Disabled:
		return "remap is disabled"
	case !p.clientsHave(lance.SafeReuse):
		// The first release that would do may be too far from the writers' to share an engine with them.
		return fmt.Sprintf("if no reader is older, setting oldest_client to %s would defer that and save %s",
			p.Clients.Oldest(), words.Bytes(c.remapBytes))
	}
	return ""
}
