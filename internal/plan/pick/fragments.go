package pick

import (
	"cmp"
	"math"
	"slices"

	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
)

// Thresholds say when fragments are worth rewriting.
type Thresholds struct {
	// Target is the size of the largest fragment to make.
	Target int64
	// Count is how many small fragments make a merge worthwhile.
	Count        int
	DeletedRatio float64
	// Dropped and Replaced have such columns count like deleted rows.
	Dropped, Replaced bool
	// SparesSmall leaves the deleted rows of small fragments to their next merge.
	SparesSmall bool
}

// Picker picks the groups of a run that each become one fragment. There is a constructor for each motive.
type Picker struct {
	Thresholds
	// tinyCount is Count for fragments that are all tiny, and indexedCount for others that an index covers.
	tinyCount    int
	indexedCount int
}

// Due obeys the thresholds.
func Due(t Thresholds) Picker { return Picker{t, t.Count, t.Count} }

// Uncrowded is Due, but leaves indexed fragments apart unless they are tiny or the table is crowded.
func Uncrowded(t Thresholds, snap *table.Snapshot) Picker {
	p := Due(t)
	small := 0
	for _, f := range snap.Fragments {
		indexed := func(x table.Index) bool { return x.SegmentOf(f.ID) >= 0 }
		if !p.full(f) && slices.ContainsFunc(snap.Indices, indexed) {
			small++
		}
	}
	if small <= tuning.CrowdFactor*t.Count {
		p.indexedCount = math.MaxInt
	}
	return p
}

// BeforeIndexing merges whatever pays, since rows that no index covers yet move for free.
func BeforeIndexing(due Picker) Picker {
	due.Count = 2
	return Due(due.Thresholds)
}

// AfterIndexing also takes any two tiny fragments, which a merge of segments has just made neighbours.
func AfterIndexing(due Picker) Picker {
	due.tinyCount = 2
	return due
}

// KeepingDeleted picks no fragment for the sake of its deleted rows.
func (p Picker) KeepingDeleted() Picker {
	p.DeletedRatio = 1
	return p
}

// Under makes no group larger than so many bytes. Rewriting for deleted rows alone would then gain next to nothing.
func (p Picker) Under(bytes int64) Picker {
	p.Target = min(p.Target, bytes)
	return p.KeepingDeleted()
}

// Wasteful reports whether a fragment is to be rewritten for its deleted rows or dead columns.
func (p Picker) Wasteful(f table.Fragment) bool {
	counted := p.Dropped && (p.Replaced || !f.Replaced)
	if counted && f.DeadColumns >= tuning.LeastDeadColumns {
		return float64(f.Bytes-f.LiveBytes()) > p.DeletedRatio*float64(f.Bytes)
	}
	return f.Deleted > 0 && float64(f.Deleted) > p.DeletedRatio*float64(f.Rows) && (!p.SparesSmall || p.full(f))
}

// weight is what merging a fragment adds to the bill. One that must be rewritten anyway adds nothing.
func (p Picker) weight(f table.Fragment) int64 {
	if p.Wasteful(f) {
		return 0
	}
	return f.LiveBytes()
}

func (p Picker) full(f table.Fragment) bool {
	return f.LiveBytes() >= p.Target/tuning.FullDivisor || f.Live() >= tuning.FullRows
}

// Groups returns what to rewrite of a run. Each group has several fragments or
// a wasteful one, so compaction always comes to an end.
func (p Picker) Groups(run Run) []Run {
	if run.Indexed() {
		p.Count = p.indexedCount
	}
	var groups [][]table.Fragment
	start := 0
	for i, f := range run.Fragments {
		if p.full(f) {
			groups = append(groups, p.amongSmall(run.Fragments[start:i])...)
			groups = append(groups, p.cut(run.Fragments[i:i+1])...)
			start = i + 1
		}
	}
	groups = append(groups, p.amongSmall(run.Fragments[start:])...)
	return run.parts(groups)
}

func (r Run) parts(groups [][]table.Fragment) []Run {
	parts := make([]Run, len(groups))
	for i, group := range groups {
		parts[i] = Run{group, r.Segments}
	}
	return parts
}

// amongSmall merges small fragments if none dominates them, and otherwise looks on
// both sides of the largest. A byte is thus rewritten only into a fragment several times the size of its last.
func (p Picker) amongSmall(small []table.Fragment) [][]table.Fragment {
	if len(small) == 0 {
		return nil
	}
	largest := slices.MaxFunc(small, func(a, b table.Fragment) int { return cmp.Compare(p.weight(a), p.weight(b)) })
	weight := p.weight(largest)
	dominant := min(max(tuning.DominantFragments/float64(p.Count), tuning.LeastDominant), tuning.MostDominant)
	balanced := float64(weight) <= dominant*float64(LiveBytes(small))
	switch {
	case weight == 0,
		weight <= tuning.TinyFragment && len(small) >= p.tinyCount,
		balanced && len(small) >= p.Count:
		return p.cut(small)
	case len(small) < p.tinyCount && !slices.ContainsFunc(small, p.Wasteful):
		return nil
	}
	at := slices.IndexFunc(small, func(f table.Fragment) bool { return f.ID == largest.ID })
	return append(p.amongSmall(small[:at]), p.amongSmall(small[at+1:])...)
}

// cut divides fragments into groups of at most the target size.
func (p Picker) cut(rest []table.Fragment) [][]table.Fragment {
	var groups [][]table.Fragment
	for len(rest) > 0 {
		n := 1
		bytes := rest[0].LiveBytes()
		rows := rest[0].Live()
		for n < len(rest) && bytes+rest[n].LiveBytes() <= p.Target && rows+rest[n].Live() <= tuning.GroupRows {
			bytes += rest[n].LiveBytes()
			rows += rest[n].Live()
			n++
		}
		if n > 1 || p.Wasteful(rest[0]) {
			groups = append(groups, rest[:n])
		}
		rest = rest[n:]
	}
	return groups
}
