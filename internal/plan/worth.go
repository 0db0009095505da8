package plan

import (
	"math"
	"time"

	"lancekeeper/internal/plan/tuning"
)

// How due work ranks against that of other tables.

func (c Cost) effort() int64 { return c.Written + c.Read }

// Large reports whether the work is expected to keep a worker busy for long.
func (p Proposal) Large() bool { return p.Cost.effort() > tuning.SmallJob }

// Paced reports whether the work waits for budget.write_rate.
func (p Proposal) Paced() bool { return p.Cost.Written > 0 && p.Urgency != Repair }

// HeadStart is how much longer the work counts as having waited, for its benefit against its cost.
// It is bounded, so whatever waits comes first in the end. Asked is for a person's request.
func (p Proposal) HeadStart(asked bool) time.Duration {
	if asked || p.Urgency == Repair {
		return 2 * tuning.MostHeadStart
	}
	worth := float64(p.Cost.Spared+p.Cost.Freed+1) / float64(p.Cost.effort()+tuning.JobOverhead)
	lead := time.Duration(math.Log2(worth) * float64(tuning.HeadStartPerDoubling))
	return min(max(lead, -tuning.MostHeadStart), tuning.MostHeadStart)
}
