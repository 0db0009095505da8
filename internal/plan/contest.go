package plan

import (
	"slices"
	"time"

	"lancekeeper/internal/plan/pick"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// Contest keeps compactions away from some fragments for a while.
type Contest struct {
	Fragments []uint32  `json:"fragments"`
	Losses    int       `json:"losses"`
	Until     time.Time `json:"until"`
}

// avoided returns the fragments that no compaction may take now.
func (p *planner) avoided() []uint32 {
	c := p.History.Contested
	if c == nil || !c.Until.After(p.Now) || p.Request.IgnoreCooldown {
		return nil
	}
	return c.Fragments
}

// compactionLost leaves the fragments that a writer changed meanwhile alone: for longer
// after each loss, and the more so the larger they are, as each try wastes its output.
// That time starts after the backoff, so that the next try goes around them.
func (h *History) compactionLost(work Compact, after *table.Snapshot, now time.Time) {
	var last Contest
	if h.Contested != nil {
		last = *h.Contested
	}
	planned := map[uint32]table.Fragment{}
	for _, f := range work.Fragments() {
		planned[f.ID] = f
	}
	var changed []table.Fragment
	var ids []uint32
	for _, f := range after.Fragments {
		was, taken := planned[f.ID]
		if taken && (was.Deleted != f.Deleted || was.Bytes != f.Bytes) {
			changed = append(changed, f)
			ids = append(ids, f.ID)
		} else if last.Until.After(now) && slices.Contains(last.Fragments, f.ID) {
			ids = append(ids, f.ID)
		}
	}
	if len(changed) > 0 {
		backoff := max(h.Attempts[string(policy.Compact)].Retry.Sub(now), 0)
		h.Contested = &Contest{ids, last.Losses + 1, now.Add(backoff + contestLength(pick.LiveBytes(changed), last.Losses))}
	}
}

func contestLength(bytes int64, losses int) time.Duration {
	const mostMiB, mostDoublings = 10_000, 10 // past these the caps hold anyway, short of an overflow
	mib := time.Duration(min(bytes/tuning.MiB, mostMiB))
	first := tuning.ContestBase + mib*tuning.ContestPerMiB
	return min(first<<min(losses, mostDoublings), tuning.ContestCap+mib*tuning.ContestCapPerMiB, tuning.Day)
}
