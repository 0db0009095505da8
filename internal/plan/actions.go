package plan

import "lancekeeper/policy"

// row is what the planner knows of an action.
type row struct {
	action policy.Action
	// propose says what the table needs. When forced, it passes over its thresholds.
	propose func(p *planner, forced bool) Proposal
	// missed, if set, says why the action cannot be done without, or "".
	missed func(p *planner) string
	// yields has the action stand down while another program maintains the table.
	yields bool
	// mends lets a person run the action on a table that a rewrite of ours has harmed.
	mends bool
}

var sweepRow = row{action: policy.Sweep, propose: (*planner).sweep}

func compactRow() row { return row{action: policy.Compact, propose: (*planner).compact, yields: true} }

// rows are in the order in which they are decided, since a later one may go by
// an earlier one's decision. policy.Actions has the order in which they run.
var rows = []row{
	{action: policy.OptimizeIndices, propose: (*planner).optimizeIndices, yields: true, mends: true},
	{action: policy.CreateIndex, propose: (*planner).createIndex, mends: true},
	compactRow(),
	{action: policy.Remap, propose: (*planner).remap, missed: (*planner).remapNeed, mends: true},
	{action: policy.Snapshot, propose: (*planner).snapshot},
	{action: policy.Prune, propose: (*planner).prune},
	sweepRow,
}
