package plan

import (
	"slices"
	"strings"

	"github.com/google/uuid"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan/pick"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// measured is an index in the table bytes that it covers. These are the same
// for all indices, so those with the same limit merge in step and the
// boundaries of segments, which no compaction crosses, stay few.
type measured struct {
	table.Index
	// covered has the bytes of each segment, and fresh those of no segment.
	covered          []int64
	fresh, freshRows int64
}

func measure(snap *table.Snapshot, x table.Index) measured {
	m := measured{Index: x, covered: make([]int64, len(x.Segments))}
	for _, f := range snap.Fragments {
		i := x.SegmentOf(f.ID)
		if i >= 0 {
			m.covered[i] += max(f.LiveBytes(), 1)
		} else if f.Live() > 0 {
			m.freshRows += f.Live()
			m.fresh += max(f.LiveBytes(), 1)
		}
	}
	return m
}

func segmentBytes(s table.Segment, covered int64) int64 {
	if s.Bytes > 0 {
		return s.Bytes
	}
	return covered / tuning.IndexShare
}

// written estimates the size of the segment that merging the newest n makes.
func (m measured) written(n int) int64 {
	var stored, covered, merged int64
	for i, segment := range m.Segments {
		stored += segmentBytes(segment, m.covered[i])
		covered += m.covered[i]
		if i >= len(m.Segments)-n {
			merged += m.covered[i]
		}
	}
	if covered == 0 {
		return m.fresh / tuning.IndexShare
	}
	return int64(float64(stored) / float64(covered) * float64(merged+m.fresh))
}

// update says how an index would be updated.
func (p *planner) update(m measured) IndexUpdate {
	s := p.Settings.OptimizeIndices
	all := len(m.Segments)
	u := IndexUpdate{AddsRows: m.freshRows > 0, StopWords: p.stopWords(m.Index)}
	u.Alone = p.History.Attempts[IndexKey(m.Name)].Failures > 0 || p.tooNested(m.Index)
	u.Name = m.Name
	u.Retrain = s.Retrain && m.Type == lance.Vector
	u.Renew = toRenew(m.Index)
	u.InPlace = u.AddsRows && p.holdsFormerValues(m.Index)
	switch {
	case u.InPlace && p.Clients.Oldest().LeastUpdate(m.Type, true) > lance.AnySegments:
		u.Merge = all
	case u.Retrain || p.mergesWhole(m.Index):
		u.Merge = all
	case s.NumToMerge != nil:
		u.Merge = int(min(*s.NumToMerge, int64(all)))
	default:
		u.Merge, u.Optional = p.tieredMerge(m)
	}
	// Segments that cover nothing cost nothing to absorb.
	for m.fresh > 0 && u.Merge < all && m.covered[all-u.Merge-1] == 0 {
		u.Merge++
	}
	return u
}

// possibleMerge steers a JSON index past a merge of one segment. Lance can do that only if it wraps
// a BTree, whereas two or more are built anew from their rows.
func (p *planner) possibleMerge(m measured, u IndexUpdate) int {
	switch {
	case m.Type != lance.JSON || u.Merge != 1 || p.Settings.OptimizeIndices.NumToMerge != nil:
		return u.Merge
	case len(m.Segments) > 1:
		return 2
	case u.InPlace || p.mergesWhole(m.Index):
		return 1
	}
	return 0
}

// mergesWhole reports whether a segment beside the others would fail, or give wrong results.
func (p *planner) mergesWhole(x table.Index) bool {
	return p.deltasUnsafe() || !p.Engine.KeepsSegments(x.Type) || p.tooNested(x) || strayTypes(x) > 0 || len(oldTextSegments(x)) > 0
}

// tooNested is set where the engine can add no segment, and may have to rebuild the index in place of a merge.
func (p *planner) tooNested(x table.Index) bool {
	return slices.ContainsFunc(x.Columns, isNested) && !p.Engine.AddsNestedSegments(x.Type)
}

func isNested(column string) bool { return strings.Contains(column, ".") }

// awaitsRows reports whether a text index that can only be merged whole is so large that the merge waits for more rows.
func (p *planner) awaitsRows(m measured) bool {
	s := p.Settings.OptimizeIndices
	if m.Type != lance.FullText || p.Engine.KeepsSegments(m.Type) || len(m.Segments) > 1 || p.commitBar() != "" {
		return false
	}
	asked := s.OwnThreshold || s.NumToMerge != nil || p.Request.Force || p.Request.IgnoreCooldown || p.scheduled
	overdue := !p.History.UnindexedSince.Add(s.MaxDelay).After(p.Now)
	return !asked && !overdue && outweighs(m.written(1), m.fresh)
}

// outweighs reports whether rewriting indices whole is out of proportion to the bytes of rows that it is for.
func outweighs(indices, rows int64) bool {
	return indices >= tuning.LargeRemap && indices > tuning.WholeRewrites*rows
}

// oldTextSegments returns those of a text index from before Lance 0.39. Lance
// adds rows to such a segment, but never merges it with one that it wrote anew.
func oldTextSegments(x table.Index) []uuid.UUID {
	var old []uuid.UUID
	for _, segment := range x.Segments {
		if x.Type == lance.FullText && segment.Format == 0 {
			old = append(old, segment.UUID)
		}
	}
	return old
}

// toRenew returns the old segments of a text index that also has new ones.
func toRenew(x table.Index) []uuid.UUID {
	old := oldTextSegments(x)
	if len(old) == len(x.Segments) {
		return nil
	}
	return old
}

// tieredMerge says how many of an index's newest segments to merge, and how many
// of those max_segments does not call for.
func (p *planner) tieredMerge(m measured) (merge, optional int) {
	merge = pick.Newest(m.covered, m.fresh, int(p.Settings.OptimizeIndices.MaxSegments))
	// One segment too many is better than rows left out.
	for merge > 0 && !p.fitsIn(p.budget(policy.OptimizeIndices), m, merge) {
		merge--
	}
	early := pick.Newest(m.covered, m.fresh, p.affordableSegments(m))
	if early > merge && p.affordsEarly(m, early) {
		return early, early - merge
	}
	return merge, 0
}

func (p *planner) fitsIn(budget int64, m measured, merge int) bool {
	return m.written(merge) <= budget/int64(len(p.Table.Indices))
}

// affordsEarly reports whether a merge that could wait would not hold the fresh rows back.
func (p *planner) affordsEarly(m measured, merge int) bool {
	budget := p.budget(policy.OptimizeIndices)
	if p.Settings.Heavy.Window != nil {
		budget = min(budget, p.Settings.Heavy.Over)
	}
	return p.fitsIn(budget, m, merge)
}

// hasGraph is set where a merge builds the graph anew, which its bytes do not tell.
func hasGraph(x table.Index) bool { return strings.Contains(x.Definition().Type, "hnsw") }

// affordableSegments is the fewest segments that an index's allowance pays for,
// if batches like the fresh one keep coming. It is at most max_segments.
func (p *planner) affordableSegments(m measured) int {
	most := int(p.Settings.OptimizeIndices.MaxSegments)
	// Small segments take more for each row, and they are the ones that merge early.
	newest := len(m.Segments) - 1
	stored := m.Segments[newest].Bytes
	if m.fresh == 0 || stored == 0 || hasGraph(m.Index) {
		return most
	}
	allowance := earlyAllowance(indexShare(p.Table)) / float64(len(p.Table.Indices))
	var covered int64
	for _, bytes := range m.covered {
		covered += bytes
	}
	rewrites := allowance * float64(m.covered[newest]) / float64(stored)
	return pick.FewestSegments(float64(covered)/float64(m.fresh), rewrites, most)
}

// earlyAllowance is what the indices' aim leaves for early merges, after what they must write anyway.
func earlyAllowance(share float64) float64 {
	needed := tuning.NeededWrites * share
	return min(max(tuning.IndexAim-needed, needed/tuning.EarlyDivisor), tuning.EarlyMerges)
}

// indexShare is the bytes that all indices take for each byte of rows, each in its dearest segment.
func indexShare(s *table.Snapshot) (total float64) {
	for _, x := range s.Indices {
		var share float64
		for i, covered := range measure(s, x).covered {
			if covered > 0 {
				share = max(share, float64(x.Segments[i].Bytes)/float64(covered))
			}
		}
		total += share
	}
	return total
}
