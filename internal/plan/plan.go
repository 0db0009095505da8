// Package plan decides what should happen to a table. It is pure: it reads no
// file and no clock, and all that it may know arrives in one Input.
package plan

import (
	"time"

	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// Plan is what should happen to a table now.
type Plan struct {
	// Needs is what the caller must gather and put into the Input before it may act on the plan.
	Needs Needs
	// Refused says why the table is left entirely alone. There are then no decisions.
	Refused string
	// Held says why nothing is deleted until a person has looked.
	Held string
	// Decisions has one for each action, in the order in which they are to run.
	Decisions []Decision
	Warnings  []string
	Clients   policy.Clients
	// Next is when to look again even if nothing is committed. Zero is never.
	Next time.Time
}

// Due returns the first decision that should be carried out.
func (p Plan) Due() (Decision, bool) {
	for _, d := range p.Decisions {
		if d.Runs() {
			return d, true
		}
	}
	return Decision{}, false
}

// Work is one step's task, with every choice made. Each action's file has its type.
type Work interface {
	Effect() Effect
	// show fills in the fields of a step that are particular to the work.
	show(*policy.Step)
	// record notes what is particular to the work about an outcome.
	record(h *History, d Decision, o Outcome, end time.Time)
}

// Effect is what a pass must know of some work to guard it.
type Effect struct {
	Commits bool
	// Compactions is how many it may commit.
	Compactions int
	// Prunes are the versions that Lance's cleanup is to remove.
	Prunes []uint64
	// Sweeps are the index directories to remove.
	Sweeps []table.Orphan
	// WithoutEngine marks work that needs no worker.
	WithoutEngine bool
	// OnlyAdds marks work of an action that deletes, when it removes nothing and so needs no proof.
	OnlyAdds bool
}

// Compacts reports whether the work moves rows.
func (e Effect) Compacts() bool { return e.Compactions > 0 }

// Urgency says why some work is proposed, and so what it may pass over.
type Urgency int

// The urgencies.
const (
	// Due work has met a threshold, or was asked for.
	Due Urgency = iota
	// FollowUp work is done for another step's sake. It neither waits for a cooldown nor starts one.
	FollowUp
	// Prerequisite work goes first, since other work waits for it.
	Prerequisite
	// Repair goes first because queries may be wrong. It waits for no cooldown, window or space.
	Repair
)

// Cost estimates some work in bytes.
type Cost struct {
	Written, Freed int64
	// Read counts the rows that are indexed, which takes longer than the size of the index tells.
	Read int64
	// Replaced is the size of the files that a rewrite leaves to older versions.
	Replaced int64
	// Spared is how much less a query has to read afterwards.
	Spared int64
}

// bytes is the one figure that a step shows. No work both writes and frees much.
func (c Cost) bytes() int64 { return c.Written + c.Freed }

// Proposal is what an action would do, before any gate.
type Proposal struct {
	// Work is nil if there is nothing to do now.
	Work    Work
	Urgency Urgency
	Cost    Cost
	Reason  string
	// Rule is the policy key behind the reason, and where it was set.
	Rule string
	// Alert marks work that is withheld until a person acts, or harm that is being repaired.
	Alert bool
	// Next is when the passing of time alone changes the proposal. Zero is never.
	Next time.Time
	Kept KeptVersions
}

// Runs reports whether there is work.
func (p Proposal) Runs() bool { return p.Work != nil }

// KeptVersions counts the expired versions that stay, by their reason.
type KeptVersions struct{ Inherited, Witnesses int }

// Decision is a proposal that has been through the gates. One that a gate stopped has no Work.
type Decision struct {
	Proposal
	Action policy.Action
	// Waiting marks work that is wanted, and waits only for its time.
	Waiting  bool
	Shortage Shortage
	// Serves is the moment up to which this decision serves the action's
	// schedule. It is zero if no tick was waiting.
	Serves time.Time

	// waitsForTime marks a wait that leaves a tick of the schedule to be served afterwards.
	waitsForTime bool
}

// Shortage is what a volume lacks for some work.
type Shortage struct {
	Bytes  int64
	Inodes bool
}

// toFree is how many bytes must be freed. Any file that goes frees an inode.
func (s Shortage) toFree() int64 {
	if s.Inodes {
		return 1
	}
	return s.Bytes
}

// Public returns the plan as commands and the API show it.
func (p Plan) Public() policy.Plan {
	public := policy.Plan{Refused: p.Refused, Held: p.Held, Warnings: p.Warnings, Clients: p.Clients, Next: p.Next}
	for _, d := range p.Decisions {
		step := policy.Step{
			Action: d.Action, Run: d.Runs(), Waiting: d.Waiting, Reason: d.Reason, Rule: d.Rule, Alert: d.Alert, Next: d.Next,
			Bytes: d.Cost.bytes(), Lacks: d.Shortage.toFree(), Inherited: d.Kept.Inherited, Witnesses: d.Kept.Witnesses,
		}
		if d.Runs() {
			d.Work.show(&step)
		}
		public.Steps = append(public.Steps, step)
	}
	return public
}

// earliest takes zero for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
