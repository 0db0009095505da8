package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"lancekeeper/internal/lance"
	"lancekeeper/policy"
)

// planner is one run of Decide.
type planner struct {
	Input
	// row is the action being decided, and scheduled is set if a tick of its schedule has come.
	row       row
	scheduled bool

	decided  map[policy.Action]Decision
	warnings []string
	// awaitsRemap is set if a compaction that is due cannot run before a remap.
	awaitsRemap bool
}

func newPlanner(in Input) *planner {
	in.Now = in.Now.In(in.Settings.Location)
	if in.Clients.Lines == nil {
		in.Clients.Lines = []lance.Release{in.Engine.Line()}
	}
	return &planner{Input: in, decided: map[policy.Action]Decision{}}
}

// Decide says, for each action, whether it should run now and why. If the plan
// Needs more, the caller gathers that and asks again. After a step, the caller
// records it, reads the table again, and starts over.
func Decide(in Input) Plan {
	p := newPlanner(in)
	refused := p.refusal()
	if refused != "" {
		return Plan{Refused: refused}
	}
	for _, row := range rows {
		p.decided[row.action] = p.decide(row)
	}
	plan := Plan{Held: p.held(), Decisions: p.inOrder(), Warnings: p.warnings, Clients: p.clients()}
	plan.Next = p.Clients.Until
	if p.History.Unchecked != nil {
		plan.Next = earliest(plan.Next, p.History.Unchecked.Retry)
	}
	for i, d := range plan.Decisions {
		plan.Decisions[i] = p.observed(d)
		plan.Next = earliest(plan.Next, plan.Decisions[i].Next)
	}
	plan.Needs = p.needs(plan)
	return p.accessible(plan)
}

// ClientsOf is that part of Decide alone, which spares planning a compaction.
func ClientsOf(in Input) policy.Clients {
	p := newPlanner(in)
	if p.refusal() != "" {
		return policy.Clients{}
	}
	return p.clients()
}

// decide asks an action what the table needs, and then the gates whether that may start now.
func (p *planner) decide(row row) Decision {
	p.row = row
	if p.switchedOff(row.action) != "" {
		return p.off()
	}
	tick := p.nextTick()
	p.scheduled = !tick.IsZero() && !tick.After(p.Now)
	d := Decision{Action: row.action, Proposal: p.firstObstacle(row.propose(p, p.Request.Force || p.scheduled))}
	for _, gate := range gates {
		if d.Runs() {
			d = gate(p, d)
		}
	}
	if d.waitsForTime {
		if !p.scheduled {
			d.Next = earliest(d.Next, tick)
		}
		return d
	}
	d = p.untilRestraintsEnd(d)
	if p.scheduled && d.Shortage.toFree() == 0 {
		d.Serves = p.Now
		tick = p.timing().Schedule.Next(p.Now)
	}
	if !d.Runs() && tick.After(p.Now) {
		d.Next = earliest(d.Next, tick)
	}
	return d
}

func (p *planner) timing() *policy.Timing { return p.Settings.Timing[p.row.action] }

// key names a policy key of the action being decided.
func (p *planner) key(name string) string { return string(p.row.action) + "." + name }

// nextTick returns the first time of the action's schedule that has not been served.
func (p *planner) nextTick() time.Time {
	schedule := p.timing().Schedule
	if schedule == nil {
		return time.Time{}
	}
	served, ok := p.History.Ticks[p.row.action]
	if !ok {
		served = p.History.FirstSeen
	}
	return schedule.Next(served.In(p.Settings.Location))
}

const disabled = "disabled"

// switchedOff gives the reason why an action never runs here, or "".
func (p *planner) switchedOff(action policy.Action) string {
	switch {
	case !p.Request.Asks(action):
		return "not asked for"
	case p.Settings.Timing[action].Disabled && !p.Request.Force:
		return disabled
	}
	return ""
}

// off is the decision on an action that is switched off.
func (p *planner) off() Decision {
	d := Decision{Action: p.row.action}
	d.Reason = p.switchedOff(d.Action)
	if p.timing().Disabled {
		d.Rule = p.Settings.Origin(p.key("enabled"))
	}
	if d.Reason == disabled && p.row.missed != nil && p.row.missed(p) != "" {
		command := strings.ReplaceAll(string(d.Action), "_", "-")
		d.Alert = true
		d.Reason = fmt.Sprintf(`disabled, but %s; enable it or run "lancekeeper %s"`, p.row.missed(p), command)
	}
	return d
}

// inOrder brings urgent work forward, and ahead of that the deletions that would make room.
func (p *planner) inOrder() []Decision {
	var decisions []Decision
	for _, action := range policy.Actions {
		decisions = append(decisions, p.decided[action])
	}
	makeRoom := p.shortOfRoom() && !p.Table.Disturbed()
	rank := func(d Decision) int {
		switch {
		case makeRoom && d.Action.Deletes():
			return 0
		case d.Urgency == Repair || d.Urgency == Prerequisite:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(decisions, func(a, b Decision) int { return cmp.Compare(rank(a), rank(b)) })
	return decisions
}

// observed comes after all actions are decided, so that an observer hears what would really be done.
func (p *planner) observed(d Decision) Decision {
	if !d.Runs() || !p.Settings.Observing {
		return d
	}
	return Decision{Action: d.Action, Proposal: Proposal{
		Reason: "only observing; otherwise: " + d.Reason, Rule: p.Settings.Origin("observe_only"),
		Alert: d.Alert || p.Request.Force, Cost: d.Cost, Kept: KeptVersions{Inherited: d.Kept.Inherited},
	}}
}

// accessible refuses a table that this user could not change as the next step would.
func (p *planner) accessible(plan Plan) Plan {
	next, due := plan.Due()
	if !due || p.Access == nil {
		return plan
	}
	err := p.Access.Remove
	if next.Work.Effect().Commits {
		err = p.Access.Add
	}
	switch {
	case err == nil:
		return plan
	case p.DryRun:
		plan.Warnings = append(plan.Warnings, "this user could not carry the plan out: "+err.Error())
		return plan
	}
	return Plan{Refused: err.Error(), Held: plan.Held}
}

func (p *planner) held() string {
	switch {
	case p.History.Hold != nil:
		return p.History.Hold.String() + `; once it is mended, run "lancekeeper verify"`
	case p.Proof != nil && p.Proof.Damage != nil:
		return p.Proof.Damage.String()
	}
	return ""
}

func (p *planner) warn(text string) {
	if !slices.Contains(p.warnings, text) {
		p.warnings = append(p.warnings, text)
	}
}

// justRan reports whether action was the last step of this pass.
func (p *planner) justRan(action policy.Action) bool {
	done := p.Progress.Done
	return len(done) > 0 && done[len(done)-1] == action
}

func (p *planner) timesRun(action policy.Action) (n int) {
	for _, done := range p.Progress.Done {
		if done == action {
			n++
		}
	}
	return n
}

// backsOff reports whether an attempt's wait after a failure still holds.
func (p *planner) backsOff(attempt Attempt) bool {
	return attempt.Retry.After(p.Now) && !p.Request.IgnoreCooldown
}
