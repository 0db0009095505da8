// Package pick chooses which fragments and segments merge: sizes in, groups out.
package pick

import (
	"cmp"
	"slices"

	"lancekeeper/internal/table"
)

// Run is some neighbouring fragments that the same segments cover. Lance compacts within one only.
// Either all of them are Placed, or none. The same holds for table.Snapshot.Replaced.
type Run struct {
	Fragments []table.Fragment
	// Segments has, for each index, the position of the covering segment or -1.
	Segments []int
}

// Indexed reports whether any index covers the run.
func (r Run) Indexed() bool {
	return slices.ContainsFunc(r.Segments, func(i int) bool { return i >= 0 })
}

// Runs divides a table into the longest runs.
func Runs(snap *table.Snapshot) []Run {
	var all []Run
	start := 0
	segments := make([]int, len(snap.Indices))
	for i, f := range snap.Fragments {
		for j, x := range snap.Indices {
			segments[j] = x.SegmentOf(f.ID)
		}
		if i == start || !alike(snap, f, snap.Fragments[i-1]) || !slices.Equal(segments, all[len(all)-1].Segments) {
			start = i
			all = append(all, Run{Segments: slices.Clone(segments)})
		}
		all[len(all)-1].Fragments = snap.Fragments[start : i+1]
	}
	return all
}

func alike(snap *table.Snapshot, a, b table.Fragment) bool {
	return a.Placed == b.Placed && snap.Replaced(a.ID) == snap.Replaced(b.ID)
}

// InOrder puts older segments first and unindexed fragments last. Results take
// new ids in this order, so those that may merge later become neighbours.
func InOrder(runs []Run) []Run {
	return slices.SortedStableFunc(slices.Values(runs), func(a, b Run) int {
		return slices.CompareFunc(a.Segments, b.Segments, func(x, y int) int { return cmp.Compare(uint(x), uint(y)) })
	})
}

// Within returns the groups that fit a budget together, or else the smallest.
func Within(budget int64, groups []Run) []Run {
	var taken []Run
	var smallest Run
	for _, group := range groups {
		bytes := LiveBytes(group.Fragments)
		if bytes <= budget {
			taken = append(taken, group)
			budget -= bytes
		} else if smallest.Fragments == nil || bytes < LiveBytes(smallest.Fragments) {
			smallest = group
		}
	}
	if taken == nil && smallest.Fragments != nil {
		return []Run{smallest}
	}
	return taken
}

// LiveBytes is the size of some fragments without their deleted rows.
func LiveBytes(fragments []table.Fragment) (bytes int64) {
	for _, f := range fragments {
		bytes += f.LiveBytes()
	}
	return bytes
}
