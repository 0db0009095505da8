package policy

import (
	"fmt"
	"slices"
	"time"

	"lancekeeper/internal/table"
)

// decision holds the inputs of Decide.
type decision struct {
	*Rules
	snap    *table.Snapshot
	history *History
	time    time.Time
	plan    Plan
	// pressed is set while the volume is short of space.
	pressed bool
}

// Decide says, for each action, whether it should run now and why. After a
// step has run, the caller reads the table again, adds the step to the
// history's Done, and asks again.
func Decide(snap *table.Snapshot, history *History, rules *Rules, now time.Time) Plan {
	d := &decision{Rules: rules, snap: snap, history: history, time: now.In(rules.location)}
	if d.plan.Refused = d.refusal(); d.plan.Refused != "" {
		return d.plan
	}
	if history.External != "" {
		d.plan.Refused = "its commits seem to go through DynamoDB (" + history.External + "), and one made past that could be lost; " +
			`leave the table out of the policy, or if that is not so, run "lancekeeper verify --accept"`
		return d.plan
	}
	optimize := d.decide(OptimizeIndices, d.optimizeIndices)
	create := d.decide(CreateIndex, d.createIndex)
	needsRemap := false
	compact := d.decide(Compact, func(forced bool) (step Step) {
		step, needsRemap = d.compact(forced, optimize)
		return step
	})
	remap := d.decide(Remap, func(forced bool) Step { return d.remap(forced, needsRemap) })
	if remap.Reason == disabled && (needsRemap || d.snap.Disturbed()) {
		remap.Alert, remap.Reason = true, "disabled, but "+remapNeed(d.snap.Disturbed())+`; enable it or run "lancekeeper remap"`
	}
	if remap.first {
		d.plan.Steps = []Step{remap, compact, create, optimize}
	} else {
		d.plan.Steps = []Step{compact, create, optimize, remap}
	}
	d.pressed = history.Volume.short() || slices.ContainsFunc(d.plan.Steps, func(s Step) bool { return s.Lacks > 0 })
	deletions := len(d.plan.Steps)
	if d.pressed && !d.snap.Disturbed() {
		deletions = 0
	}
	d.plan.Steps = slices.Insert(d.plan.Steps, deletions, d.decide(Prune, d.prune), d.decide(Sweep, d.sweep))
	if hold := history.Hold; hold != nil {
		d.plan.Held = hold.String() + `; once it is mended, run "lancekeeper verify"`
	}
	if history.Unchecked != nil {
		d.plan.Next = history.Unchecked.Retry
	}
	for i := range d.plan.Steps {
		step := &d.plan.Steps[i]
		if step.Run && d.observeOnly {
			*step = Step{
				Action: step.Action, Reason: "only observing; otherwise: " + step.Reason, Rule: d.origin("observe_only"),
				Alert: step.Alert || d.now, Bytes: step.Bytes, Inherited: step.Inherited,
			}
		}
		d.plan.Next = earliest(d.plan.Next, step.Next)
	}
	return d.plan
}

func (d *decision) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(d.plan.Warnings, text) {
		d.plan.Warnings = append(d.plan.Warnings, text)
	}
}

// decide asks want what the table needs, and then whether that may start now.
// When forced, want passes over its thresholds.
func (d *decision) decide(action Action, want func(forced bool) Step) Step {
	if why := d.switchedOff(action); why != "" {
		step := Step{Action: action, Reason: why}
		if d.gates[action].disabled {
			step.Rule = d.origin(string(action) + ".enabled")
		}
		return step
	}
	tick := d.nextTick(action)
	scheduled := !tick.IsZero() && !tick.After(d.time)
	step := want(d.now || scheduled)
	step.Action = action
	step = d.spareCleanup(d.awaitCopy(d.withheld(step)))
	if step.Run {
		if scheduled {
			step.Reason, step.Rule = "scheduled: "+step.Reason, d.origin(string(action)+".schedule")
		}
		if wait, held := d.hold(step, scheduled); held {
			wait.Action, wait.Reason, wait.Bytes = action, wait.Reason+"; then: "+step.Reason, step.Bytes
			wait.Inherited, wait.Witnesses, wait.held = step.Inherited, step.Witnesses, true
			if wait.Alert = wait.Alert || step.Alert; !scheduled {
				wait.Next = earliest(wait.Next, tick)
			}
			return wait
		}
	}
	if step = d.restrained(step); scheduled && step.Lacks == 0 {
		step.Serves, tick = d.time, d.gates[action].schedule.Next(d.time)
	}
	if !step.Run && tick.After(d.time) {
		step.Next = earliest(step.Next, tick)
	}
	return step
}

// nextTick returns the first time of the schedule that has not been served.
func (d *decision) nextTick(action Action) time.Time {
	schedule := d.gates[action].schedule
	if schedule == nil {
		return time.Time{}
	}
	served, ok := d.history.Ticks[action]
	if !ok {
		served = d.history.FirstSeen
	}
	return schedule.Next(served.In(d.location))
}

// hold gives the reason why a step that is wanted must wait.
func (d *decision) hold(step Step, scheduled bool) (Step, bool) {
	action, name := step.Action, string(step.Action)
	attempt, repair := d.history.Attempts[name], step.first && step.Alert
	ready, why := d.time, Step{}
	wait := func(until time.Time, reason, rule string) {
		if until.After(ready) {
			ready, why = until, Step{Reason: reason, Rule: rule}
		}
	}
	if !d.ignoreCooldown {
		wait(attempt.Retry, "backing off after: "+attempt.Error, "")
		if !step.Rider && !scheduled && !repair && !d.pressed && !attempt.End.IsZero() {
			cooldown, key := d.cooldownOf(action)
			wait(attempt.End.Add(cooldown), "cooling down for "+span(cooldown), d.origin(key))
		}
	}
	if slices.Contains(d.history.Done, action) && (!step.Rider || attempt.Failures > 0) {
		wait(d.time.Add(time.Nanosecond), "already tried in this pass", "")
	}
	if !d.now && (action == Compact || action == OptimizeIndices) && len(d.history.Compactions) == 2 {
		wait(d.history.Compactions[0].Add(standDown), "standing down: another program compacted this table twice in "+span(standDown), "")
	}
	if !d.now && !repair {
		own, heavy := d.gates[action].window, d.heavyWindow
		if step.Bytes <= d.heavyOver {
			heavy = nil
		}
		opens := opening(ready.In(d.location), own, heavy)
		switch {
		case opens.IsZero():
			return Step{Reason: fmt.Sprintf("the windows %s and %s never overlap", own, heavy), Rule: d.origin("heavy.window"), Alert: true}, true
		case !own.contains(ready.In(d.location)):
			wait(opens, "outside the window "+own.String(), d.origin(name+".window"))
		case heavy != nil:
			wait(opens, fmt.Sprintf("a job of %s waits for the window %s", bytesText(step.Bytes), heavy), d.origin("heavy.window"))
		}
	}
	why.Next = ready
	why.Alert = attempt.Withheld && why.Reason != ""
	return why, why.Reason != ""
}

const standDown = 10 * time.Minute

func (d *decision) cooldownOf(action Action) (time.Duration, string) {
	if own := d.gates[action].cooldown; own != nil {
		return *own, string(action) + ".cooldown"
	}
	return d.cooldown, "cooldown"
}

// justRan reports whether action was the last step of this pass.
func (d *decision) justRan(action Action) bool {
	done := d.history.Done
	return len(done) > 0 && done[len(done)-1] == action
}

func (d *decision) timesRun(action Action) (n int) {
	for _, done := range d.history.Done {
		if done == action {
			n++
		}
	}
	return n
}
