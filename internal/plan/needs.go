package plan

import (
	"slices"

	"lancekeeper/policy"
)

// needs asks for no more than the next step depends on.
func (p *planner) needs(plan Plan) Needs {
	var n Needs
	commits := slices.ContainsFunc(plan.Decisions, func(d Decision) bool { return d.Runs() && !d.Action.Deletes() })
	deletes := slices.ContainsFunc(plan.Decisions, func(d Decision) bool {
		return d.Runs() && d.Action.Deletes() && !d.Work.Effect().OnlyAdds
	})
	next, due := plan.Due()
	n.Access = due && p.Access == nil
	n.Signs = p.Signs == nil && slices.ContainsFunc(plan.Decisions, Decision.touchesFragments)
	n.Build = commits && !p.BuildSought // after any rewrite, its files could be ours
	n.Copy = commits && p.Copy == nil
	n.Proof = commits && autoCleans(p.Table) && p.Proof == nil
	if due && !next.Action.Deletes() && !p.DryRun {
		return n
	}
	n.Garbage = p.Garbage == nil && p.switchedOff(policy.Sweep) == "" && p.timesRun(policy.Sweep) == 0
	n.Leftovers = p.Leftovers == nil && p.seeksLeftovers()
	n.Proof = n.Proof || deletes && p.Proof == nil
	short := slices.IndexFunc(plan.Decisions, func(d Decision) bool { return d.Shortage.toFree() > 0 })
	if short >= 0 && p.Room == nil {
		n.Room = plan.Decisions[short].Shortage.toFree()
	}
	return n
}

// WithGarbage adds what the input's Garbage calls for, once that is gathered. It spares the caller another Decide.
func (n Needs) WithGarbage(in Input) Needs {
	p := newPlanner(in)
	if p.decide(sweepRow).Runs() && !in.Settings.Observing {
		n.Proof = in.Proof == nil
		n.Access = in.Access == nil
	}
	return n
}
