package pass

import (
	"context"
	"slices"

	"lancekeeper/internal/plan"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/words"
)

// Estimate is what a pass would do to a table's disk, counting the work that only waits its turn.
type Estimate struct {
	DiskBytes  int64 `json:"disk_bytes"`
	WriteBytes int64 `json:"write_bytes"`
	FreeBytes  int64 `json:"free_bytes"`
	// LaterBytes go once they are older than keep. They take in what the pass would replace.
	LaterBytes int64 `json:"later_bytes"`
	// FreeWithKeep is FreeBytes for some other values of keep.
	FreeWithKeep map[string]int64 `json:"free_with_keep,omitempty"`
}

// estimate is nil if the table cannot be measured, which leaves the plan as it is.
func (p *pass) estimate(ctx context.Context) (e *Estimate, inherited int64) {
	in, err := p.forecastInput(ctx)
	if err != nil {
		return nil, 0
	}
	p.gatherLeftovers(ctx, &in)
	effect := p.plan.Foreseen()
	in = p.withProof(ctx, in).After(effect)
	forecast := plan.Foresee(in)
	use, found, err := p.reclaimable(ctx, forecast)
	if err != nil {
		return nil, 0
	}
	e = &Estimate{DiskBytes: use.Total, WriteBytes: effect.Written, FreeBytes: found.Now, LaterBytes: found.Later}
	if effect.FreedAtOnce(&p.rules.Settings, forecast, len(p.snap.Versions)) {
		e.FreeBytes += effect.Replaced
	} else {
		e.LaterBytes += effect.Replaced
	}
	if found.Later+found.Inherited > 0 {
		e.FreeWithKeep = p.freeWithKeep(ctx, in)
	}
	return e, found.Inherited
}

// freeWithKeep reads the history once for all the keeps. A longer one has the higher rank.
func (p *pass) freeWithKeep(ctx context.Context, in plan.Input) map[string]int64 {
	keeps := slices.Sorted(slices.Values(tuning.ShorterKeeps))
	if in.Proof == nil || in.Proof.Unsafe != "" {
		return nil
	}
	const stays = 1
	ranks := map[uint64]int{}
	for i, keep := range keeps {
		for version, fate := range plan.Foresee(in.WithKeep(keep)).Versions {
			if fate == plan.GoesNow {
				ranks[version] = stays + 1 + i
			}
		}
	}
	_, byRank, err := p.reader.RankedDiskUse(ctx, p.snap, func(version uint64) int { return max(ranks[version], stays) })
	if err != nil {
		return nil
	}
	freed := map[string]int64{}
	var bytes int64
	for i, keep := range slices.Backward(keeps) {
		bytes += byRank[stays+1+i]
		freed[words.Span(keep)] = bytes
	}
	return freed
}
