package plan

import (
	"fmt"
	"slices"
	"time"

	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// Both Lance's cleanup and the search for uncommitted files read the whole history, so they are made seldom.

// batchDue returns when a prune of so few versions is worth that, or zero if it is already.
func (p *planner) batchDue(expired []uint64) time.Time {
	versions := p.Table.Versions
	retained := len(versions) - len(expired)
	cheap := retained <= max(tuning.ShortHistory, tuning.RetainedPerPruned*len(expired))
	if len(expired) == 0 || cheap || p.shortOfRoom() || p.Request.IgnoreCooldown {
		return time.Time{}
	}
	s := p.Settings.Prune
	oldest, _ := table.FindVersion(versions, expired[0])
	since := slices.MaxFunc([]time.Time{
		versions[oldest+1].Time.Add(s.Keep), versions[oldest+int(s.KeepVersions)].Time, p.History.Attempts[string(policy.Prune)].End,
	}, time.Time.Compare)
	return since.Add(max(s.Keep/tuning.RetainedPerPruned, tuning.LeastPruneWait))
}

func (p *planner) batchReason(expired []uint64) string {
	retained := len(p.Table.Versions) - len(expired)
	return fmt.Sprintf(`a prune reads all %s, so it waits for %d expired ones ("lancekeeper prune" does not); then: `,
		words.Count(retained, "retained version"), (retained+tuning.RetainedPerPruned-1)/tuning.RetainedPerPruned)
}

func (p *planner) seeksLeftovers() bool {
	due := p.Request.Force || p.Request.IgnoreCooldown || p.Now.Sub(p.History.LeftoversSought) >= tuning.LeftoverSearch
	return due && p.switchedOff(policy.Prune) == "" && p.timesRun(policy.Prune) == 0
}

// ExpiredLeftovers leaves out those that came here lately, whatever their age, since their versions may follow.
func (in Input) ExpiredLeftovers() []table.Leftover {
	if in.Leftovers == nil || !in.CopyEnds(policy.Prune).IsZero() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(in.Leftovers.Files), func(l table.Leftover) bool {
		return in.awaitsCopies(policy.Prune) && in.Now.Sub(l.Changed) < tuning.ArrivalGrace
	})
}

func leftoverBytes(files []table.Leftover) (bytes int64) {
	for _, file := range files {
		bytes += file.Size
	}
	return bytes
}
