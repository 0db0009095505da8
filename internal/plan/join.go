package plan

import (
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lancekeeper/internal/plan/pick"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// No compaction crosses a segment's boundary. A crowded table would so lose only a few fragments at a
// time, each time with a remap, and be crowded again at once. An update therefore joins the segments first.

// joinSegments widens the merges of some updates, if a compaction of what they then cover would follow in this pass.
// It reports whether it did.
func (p *planner) joinSegments(updates []IndexUpdate, indices []measured) (widened bool) {
	s := p.Settings
	crowded := int64(p.smallFragments()) > tuning.CrowdFactor*s.Compact.MinSmallFragments
	if !crowded || s.OptimizeIndices.NumToMerge != nil || p.timesRun(policy.OptimizeIndices) > 0 {
		return false
	}
	widest := make([]int, len(updates))
	for i, m := range indices {
		widest[i] = max(updates[i].Merge, p.widestJoin(m))
	}
	groups := p.compactionAfter(indices, widest)
	needed := make([]int, len(updates))
	var written int64
	for i, m := range indices {
		needed[i] = max(updates[i].Merge, min(m.mergeFor(groups), widest[i]))
		written += m.written(needed[i]) - m.written(updates[i].Merge)
	}
	if float64(written) > tuning.JoinShare*float64(pick.LiveBytes(slices.Concat(groups...))) {
		return false
	}
	for i := range updates {
		widened = widened || needed[i] > updates[i].Merge
		updates[i].Optional += needed[i] - updates[i].Merge
		updates[i].Merge = needed[i]
	}
	return widened
}

// widestJoin is the most segments whose merge is in proportion to the small fragments that they cover.
func (p *planner) widestJoin(m measured) int {
	if m.fresh == 0 || hasGraph(m.Index) {
		return 0
	}
	small := make([]int64, len(m.Segments))
	for _, f := range p.Table.Fragments {
		i := m.SegmentOf(f.ID)
		if i >= 0 && p.isSmall(f) {
			small[i] += f.LiveBytes()
		}
	}
	widest := 0
	bytes := m.fresh
	for n := 1; n <= len(small); n++ {
		bytes += small[len(small)-n]
		if float64(m.written(n)) <= tuning.JoinShare*float64(bytes) && p.affordsEarly(m, n) {
			widest = n
		}
	}
	return widest
}

// compactionAfter returns the groups that would be compacted once each index had merged so many segments.
func (p *planner) compactionAfter(indices []measured, merges []int) []Group {
	after := *p.Table
	after.Indices = slices.Clone(after.Indices)
	for i, m := range indices {
		at := slices.IndexFunc(after.Indices, func(x table.Index) bool { return x.Name == m.Name })
		after.Indices[at].Segments = m.merged(p.Table, merges[i])
	}
	in := p.Input
	in.Table = &after
	in.Progress.Done = append(slices.Clone(in.Progress.Done), policy.OptimizeIndices)
	then := newPlanner(in)
	maps.Copy(then.decided, p.decided)
	work, _ := then.decide(compactRow()).Work.(Compact)
	return work.Groups
}

// merged returns the segments as they would be, had the newest n merged with the fresh rows.
func (m measured) merged(snap *table.Snapshot, n int) []table.Segment {
	kept := m.Segments[:len(m.Segments)-n]
	last := m.Segments[len(m.Segments)-1]
	last.Bytes = m.written(n)
	last.Fragments = roaring.New()
	for _, f := range snap.Fragments {
		i := m.SegmentOf(f.ID)
		if i < 0 || i >= len(kept) {
			last.Fragments.Add(f.ID)
		}
	}
	return append(slices.Clone(kept), last)
}

// mergeFor says how many of the newest segments must merge for no group to cross a boundary.
func (m measured) mergeFor(groups []Group) (merge int) {
	for _, group := range groups {
		first := m.SegmentOf(group[0].ID)
		for _, f := range group[1:] {
			other := m.SegmentOf(f.ID)
			if other != first {
				oldest := min(uint(first), uint(other)) // a fresh fragment's -1 is the newest
				merge = max(merge, len(m.Segments)-int(oldest))
			}
		}
	}
	return merge
}
