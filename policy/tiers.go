package policy

import (
	"slices"

	"lancekeeper/internal/table"
)

// allowances are the bytes that an index may write for each byte of new rows, to
// stay below max_segments. They follow what a segment adds to a query, which is
// most for vectors. Deleted rows raise that, and make upkeep write far more anyway.
// Graph indices have none: a merge builds them anew, which their bytes do not tell.
var allowances = map[string]struct{ appends, deletes float64 }{
	"ivf_flat": {0.25, 1}, "ivf_pq": {0.25, 1}, "ivf_sq": {0.25, 1}, "ivf_rq": {0.25, 1},
	table.FullText: {0, 0.5},
	table.BTree:    {0, 0.2},
}

// tieredMerge says how many of an index's newest segments to merge, and how many
// of those max_segments does not call for.
func (d *decision) tieredMerge(l indexLoad) (merge, optional int) {
	fits := func(merge int, bytes int64) bool { return l.written(merge) <= bytes/int64(len(d.snap.Indices)) }
	budget := d.budget(OptimizeIndices)
	merge = runsToMerge(l.covered, l.fresh, int(d.maxSegments))
	// One segment too many is better than rows left out.
	for merge > 0 && !fits(merge, budget) {
		merge--
	}
	if d.heavyWindow != nil { // fresh rows would wait for the window too
		budget = min(budget, d.heavyOver)
	}
	if early := runsToMerge(l.covered, l.fresh, d.affordableSegments(l)); early > merge && fits(early, budget) {
		return early, early - merge
	}
	return merge, 0
}

// affordableSegments is the fewest segments that an index's allowance pays for,
// if batches like the fresh one keep coming. It is at most max_segments.
func (d *decision) affordableSegments(l indexLoad) int {
	largest := slices.Index(l.covered, slices.Max(l.covered))
	stored := l.Segments[largest].Bytes
	if l.fresh == 0 || stored == 0 {
		return int(d.maxSegments)
	}
	kind := allowances[l.Definition().Type]
	allowance := kind.appends
	if _, deleted := d.snap.Rows(); deleted > 0 {
		allowance = kind.deletes
	}
	if allowance == 0 {
		return int(d.maxSegments)
	}
	var covered int64
	for _, bytes := range l.covered {
		covered += bytes
	}
	rewrites := allowance * float64(l.covered[largest]) / float64(stored)
	return fewestRuns(float64(covered)/float64(l.fresh), rewrites, int(d.maxSegments))
}

// fewestRuns is the least limit, from 2 to most, under which runsToMerge holds so
// many batches and rewrites each no more than so often. With k runs and m
// rewrites it holds C(m+k, k).
func fewestRuns(batches, rewrites float64, most int) int {
	held := rewrites + 1
	for k := 2; k < most; k++ {
		if held *= (rewrites + float64(k)) / float64(k); held >= batches {
			return k
		}
	}
	return most
}

// runsToMerge says how many of the newest runs must merge with the fresh bytes
// so that no more than limit runs remain. Sizes are oldest first.
//
// It merges from the run that minimises rank × size ÷ everything newer, where
// the newest run that could be spared has rank 1. For equal batches this is the
// binomial schedule, which is the optimum for a bounded number of runs. It needs
// no memory, so a restart or another program's merge cannot mislead it.
func runsToMerge(sizes []int64, fresh int64, limit int) int {
	if len(sizes) < limit || len(sizes) == limit && fresh == 0 {
		return 0
	}
	newer := float64(fresh)
	for _, size := range sizes[limit:] {
		newer += float64(size)
	}
	from, best := limit-1, 0.0
	for i := limit - 1; i >= 0; i-- {
		score := float64(limit-i) * float64(sizes[i]) / max(newer, 1)
		if i == limit-1 || score <= best {
			from, best = i, score
		}
		newer += float64(sizes[i])
	}
	return len(sizes) - from
}
