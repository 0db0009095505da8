package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan/pick"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// Lance fails a compaction if a writer has changed one of its fragments meanwhile. Where that was
// a delete, we can mostly carry it over. Where not, only groups that writers seldom touch can win.

// Contest keeps compactions small for a while, after a loss.
type Contest struct {
	// Fragments are those of the largest group that lost.
	Fragments []uint32  `json:"fragments"`
	Losses    int       `json:"losses"`
	Until     time.Time `json:"until"`
	// Bytes is the largest group that is likely to win.
	Bytes int64 `json:"bytes,omitempty"`
	// Quiet is how long a pause of the writers must last to end the contest early.
	Quiet time.Duration `json:"quiet,omitempty"`
	// InPlace is set if carrying deletes was not enough.
	InPlace bool `json:"in_place,omitempty"`
}

// contestEnds is zero unless compactions must stay small at that time.
func (h *History) contestEnds(now time.Time) time.Time {
	c := h.Contested
	if c == nil {
		return time.Time{}
	}
	ends := c.Until
	if len(h.Deletes) > 0 {
		ends = earliest(ends, h.Deletes[len(h.Deletes)-1].Add(c.Quiet))
	}
	if !ends.After(now) {
		return time.Time{}
	}
	return ends
}

func (p *planner) contested() bool {
	return !p.Request.IgnoreCooldown && !p.History.contestEnds(p.Now).IsZero()
}

// deletesSteadily reports whether a compaction that starts now is likely to meet a delete.
func (p *planner) deletesSteadily() bool {
	times := p.History.Deletes
	return len(times) > 1 && p.Now.Sub(times[0]) < tuning.SteadyFor
}

// carryBar says what would let deletes be carried onto fresh or indexed rows, and is empty if they can be.
func (p *planner) carryBar(indexed bool) string {
	since := lance.SafeReuse.Since()
	switch {
	case p.Clients.Oldest().Compare(lance.OldestWithStandIn) < 0:
		return fmt.Sprintf("upgrade the application to Lance %s or later, and set oldest_client", lance.OldestWithStandIn)
	case !p.Engine.Has(lance.CarriesDeletes) && p.Settings.OldestClient == "" && p.Settings.Python == "" && !p.Table.StableRowIDs():
		return fmt.Sprintf("set oldest_client: %s, if no reader is older", p.Clients.Oldest())
	case !p.Engine.Has(lance.CarriesDeletes):
		return fmt.Sprintf("upgrade the application to Lance %d", lance.CarriesDeletes.Since())
	case !indexed:
		return ""
	case p.Table.StableRowIDs():
		return p.reindexBar()
	case p.Settings.Compact.Defer == policy.DeferNever:
		return "set defer_index_remap to auto"
	case p.deferralBar() != "":
		return "allow a deferred remap, which is ruled out now: " + p.deferralBar()
	case p.Settings.Compact.Defer == policy.DeferAlways:
		return ""
	case p.Settings.Timing[policy.Remap].Disabled:
		return "enable remap"
	case !p.clientsFrom(since):
		return fmt.Sprintf("set oldest_client: %s, if no reader is older", p.Clients.Oldest())
	}
	return ""
}

// reindexBar is for stable row ids, where no remap is deferred. Some indices then lose the rows, until their next update.
func (p *planner) reindexBar() string {
	switch {
	case !p.clientsFrom(lance.CarriesDeletes.Since()):
		return fmt.Sprintf("set oldest_client: %d, if no client is older", lance.CarriesDeletes.Since())
	case p.switchedOff(policy.OptimizeIndices) != "" || len(p.Settings.OptimizeIndices.IndexNames) > 0:
		return "let optimize_indices update every index"
	}
	return ""
}

// winnable narrows a picker to the groups that stand a chance.
func (p *planner) winnable(picker *pick.Picker, indexed bool) *pick.Picker {
	if picker == nil || !p.contested() || p.carryBar(indexed) == "" && !p.History.Contested.InPlace {
		return picker
	}
	return new(picker.Under(cmp.Or(p.History.Contested.Bytes, tuning.TinyFragment)))
}

// noteContest adds to a proposal what the contest keeps it from.
func (p *planner) noteContest(proposal Proposal, due pick.Picker) Proposal {
	if !p.contested() {
		return proposal
	}
	proposal.Next = earliest(proposal.Next, p.History.contestEnds(p.Now))
	var deleted int64
	indexed := false
	for _, run := range pick.Runs(p.Table) {
		narrow := p.winnable(&due, run.Indexed())
		for _, f := range run.Fragments {
			if due.Wasteful(f) && !narrow.Wasteful(f) {
				deleted += f.Deleted
				indexed = indexed || run.Indexed()
			}
		}
	}
	if deleted == 0 {
		return proposal
	}
	advice := "pause the writers for " + words.Span(p.History.Contested.Quiet.Round(time.Second))
	if !p.History.Contested.InPlace {
		advice = p.carryBar(indexed) + "; or " + advice
	}
	proposal.Reason += fmt.Sprintf("; %s cannot be reclaimed, since writers change a fragment before its rewrite ends; %s",
		words.Count(deleted, "deleted row"), advice)
	proposal.Alert = proposal.Alert || p.deletesSteadily() || p.History.Contested.Losses > 1
	return proposal
}

// noteRace takes in how the groups of a compaction fared against the writers.
func (h *History) noteRace(work Compact, urgency Urgency, o Outcome, end time.Time) {
	switch {
	case work.Apart && h.Contested != nil:
		h.Contested.adjust(len(work.Groups)-len(o.Lost), len(o.Lost))
	case len(o.Lost) > 0 && o.After != nil:
		h.compactionLost(work, o, end)
	case o.Ending == Succeeded && urgency != FollowUp:
		h.Contested = nil
	}
}

// adjust seeks the size at which most groups win.
func (c *Contest) adjust(won, lost int) {
	switch {
	case lost > won:
		c.Bytes = max(c.Bytes/2, 1)
	case lost == 0 && c.Bytes < tuning.MostContested:
		c.Bytes += c.Bytes/tuning.ContestGrowthDivisor + 1
	}
}

// compactionLost puts off the next try at full size: for longer after each loss, and
// the more so the larger it was, as each try wastes its output.
func (h *History) compactionLost(work Compact, o Outcome, now time.Time) {
	fragments := slices.Concat(o.Lost...)
	bytes := pick.LiveBytes(fragments)
	hits := changedRows(fragments, o.After)
	if hits == 0 { // it lost to another compaction's reservation, or to an index build
		return
	}
	c := &Contest{Quiet: contestLength(bytes, 0), InPlace: work.Carried == len(work.Groups)}
	if h.Contested != nil {
		c.Losses = h.Contested.Losses
	}
	c.Until = now.Add(contestLength(bytes, c.Losses))
	c.Losses++
	commits := int64(max(o.After.Version-o.Planned, 1))
	c.Bytes = max(min(bytes/hits*commits/tuning.CommitsPerHit, bytes/2), 1)
	largest := slices.MaxFunc(o.Lost, func(a, b Group) int { return cmp.Compare(pick.LiveBytes(a), pick.LiveBytes(b)) })
	c.Fragments = largest.IDs()
	h.Contested = c
}

// changedRows counts a change in place as one row.
func changedRows(planned []table.Fragment, after *table.Snapshot) (rows int64) {
	now := byID(after)
	for _, was := range planned {
		f := now[was.ID]
		if f.Live() != was.Live() || f.Bytes != was.Bytes {
			rows += max(was.Live()-f.Live(), 1)
		}
	}
	return rows
}

func byID(s *table.Snapshot) map[uint32]table.Fragment {
	fragments := make(map[uint32]table.Fragment, len(s.Fragments))
	for _, f := range s.Fragments {
		fragments[f.ID] = f
	}
	return fragments
}

func contestLength(bytes int64, losses int) time.Duration {
	const mostMiB, mostDoublings = 10_000, 10 // past these the caps hold anyway, short of an overflow
	mib := time.Duration(min(bytes/tuning.MiB, mostMiB))
	first := tuning.ContestBase + mib*tuning.ContestPerMiB
	return min(first<<min(losses, mostDoublings), tuning.ContestCap+mib*tuning.ContestCapPerMiB, tuning.Day)
}
