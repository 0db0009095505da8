package pick

// Newest says how many of the newest segments must merge with the fresh bytes
// so that no more than limit remain. Sizes are oldest first.
//
// It merges from the segment that minimises rank × size ÷ everything newer, where
// the newest one that could be spared has rank 1. For equal batches this is the
// binomial schedule, which is the optimum for a bounded number of segments. It needs
// no memory, so a restart or another program's merge cannot mislead it.
func Newest(sizes []int64, fresh int64, limit int) int {
	if len(sizes) < limit || len(sizes) == limit && fresh == 0 {
		return 0
	}
	newer := float64(fresh)
	for _, size := range sizes[limit:] {
		newer += float64(size)
	}
	from := limit - 1
	var best float64
	for i := limit - 1; i >= 0; i-- {
		score := float64(limit-i) * float64(sizes[i]) / max(newer, 1)
		if i == limit-1 || score <= best {
			from = i
			best = score
		}
		newer += float64(sizes[i])
	}
	return len(sizes) - from
}

// FewestSegments is the least limit, from 2 to most, under which Newest holds so
// many batches and rewrites each no more than so often. With k segments and m
// rewrites it holds C(m+k, k).
func FewestSegments(batches, rewrites float64, most int) int {
	held := rewrites + 1
	for k := 2; k < most; k++ {
		held *= (rewrites + float64(k)) / float64(k)
		if held >= batches {
			return k
		}
	}
	return most
}
