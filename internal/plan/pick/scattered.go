package pick

import (
	"cmp"
	"slices"

	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
)

// gathering moves fragments that the same segments cover to the end of the table, where they are neighbours.
type gathering struct {
	groups []Run
	// gain is how many fewer fragments there are once the results have merged.
	gain  int
	bytes int64
}

func (g gathering) price() float64 { return float64(g.bytes) / float64(g.gain) }

// Scattered returns the cheapest groups, beyond those chosen, that bring the small
// fragments within bounds. Every compaction leaves its result behind whatever was
// written meanwhile, so without this, runs too short to merge would pile up
// between full fragments and between those of other segments.
func (p Picker) Scattered(runs, chosen []Run) []Run {
	taken := map[uint32]bool{}
	for _, group := range chosen {
		for _, f := range group.Fragments {
			taken[f.ID] = true
		}
	}
	free := func(f table.Fragment) bool { return !taken[f.ID] && !p.full(f) }
	excess := len(chosen) - tuning.CrowdFactor*p.Count
	for _, run := range runs {
		for _, f := range run.Fragments {
			if free(f) {
				excess++
			}
		}
	}
	if excess <= 0 {
		return nil
	}
	var groups []Run
	for _, option := range p.gatherings(runs, free, excess) {
		if excess > 0 {
			groups = append(groups, option.groups...)
			excess -= option.gain
		}
	}
	return groups
}

// gatherings returns the best for each set of segments, cheapest first.
func (p Picker) gatherings(runs []Run, free func(table.Fragment) bool, excess int) []gathering {
	var options []gathering
	for rest := InOrder(runs); len(rest) > 0; {
		n := 1
		for n < len(rest) && slices.Equal(rest[n].Segments, rest[0].Segments) {
			n++
		}
		var best gathering
		for limit := min(tuning.TinyFragment, p.Target/tuning.FullDivisor); limit < p.Target && limit > 0; limit *= 2 {
			option := p.gather(rest[:n], func(f table.Fragment) bool { return free(f) && f.LiveBytes() <= limit })
			better := best.gain < excess && option.gain > best.gain && option.price() <= tuning.GatherMarkup*best.price()
			if option.gain > 0 && (best.gain == 0 || better) {
				best = option
			}
		}
		if best.gain > 0 {
			options = append(options, best)
		}
		rest = rest[n:]
	}
	slices.SortStableFunc(options, func(a, b gathering) int { return cmp.Compare(a.price(), b.price()) })
	return options
}

// gather moves the wanted fragments of some runs, unless one of them dominates
// the rest. Lance moves a lone fragment only if it has deleted rows.
func (p Picker) gather(alike []Run, wanted func(table.Fragment) bool) gathering {
	p.DeletedRatio = 0
	p.SparesSmall = false
	option := gathering{gain: -1}
	for _, run := range alike {
		for rest := run.Fragments; len(rest) > 0; {
			n := slices.IndexFunc(rest, func(f table.Fragment) bool { return !wanted(f) })
			if n < 0 {
				n = len(rest)
			}
			option.groups = append(option.groups, run.parts(p.cut(rest[:n]))...)
			rest = rest[min(n+1, len(rest)):]
		}
	}
	var largest int64
	for _, group := range option.groups {
		for _, f := range group.Fragments {
			option.gain++
			option.bytes += f.LiveBytes()
			largest = max(largest, f.LiveBytes())
		}
	}
	if largest > tuning.TinyFragment && float64(largest)/float64(option.bytes) > tuning.MostDominant {
		return gathering{}
	}
	return option
}
