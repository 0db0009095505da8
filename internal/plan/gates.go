package plan

import (
	"fmt"
	"time"

	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/words"
)

// gates are asked in this order, until one takes the work out of a decision.
var gates = []func(*planner, Decision) Decision{
	(*planner).needRecord,
	(*planner).quarantine,
	(*planner).needEngine,
	(*planner).awaitCopy,
	(*planner).spareSigns,
	(*planner).spareHandles,
	(*planner).spareBuild,
	(*planner).spareCleanup,
	(*planner).nameSchedule,
	(*planner).awaitTime,
	(*planner).awaitRoom,
}

// stopped is a decision without its work.
func stopped(d Decision, instead Proposal) Decision {
	return Decision{Action: d.Action, Proposal: instead}
}

// needRecord starts no rewrite that cannot be recorded, since a crash would then skip its check.
func (p *planner) needRecord(d Decision) Decision {
	if !p.Unrecorded || d.Action.Deletes() {
		return d
	}
	return stopped(d, Proposal{Reason: "the state store is full; otherwise: " + d.Reason, Next: p.Now.Add(tuning.RoomRetry)})
}

// quarantine stops deletion from a held table, and rewrites too if one of ours did the harm.
func (p *planner) quarantine(d Decision) Decision {
	hold := p.History.Hold
	if hold == nil {
		return d
	}
	if !d.Action.Deletes() && (!hold.Ours || p.Request.Force && p.row.mends) {
		return d
	}
	return stopped(d, Proposal{Reason: "the table is held; otherwise: " + d.Reason})
}

// nameSchedule stops nothing.
func (p *planner) nameSchedule(d Decision) Decision {
	if p.scheduled {
		d.Reason = "scheduled: " + d.Reason
		d.Rule = p.Settings.Origin(p.key("schedule"))
	}
	return d
}

func (p *planner) awaitTime(d Decision) Decision {
	w := p.longestWait(d.Proposal, p.scheduled)
	if w.reason == "" {
		return d
	}
	d = stopped(d, Proposal{
		Reason: w.reason + "; then: " + d.Reason, Rule: w.rule, Next: w.until,
		Alert: d.Alert || w.alert, Cost: d.Cost, Kept: d.Kept,
	})
	d.Waiting = true
	d.waitsForTime = true
	return d
}

// wait is a reason not to start before some time. Without a reason there is none.
type wait struct {
	until        time.Time
	reason, rule string
	alert        bool
}

// longestWait gives what the action being decided would have to wait for with some work.
func (p *planner) longestWait(work Proposal, scheduled bool) wait {
	longest := wait{until: p.Now}
	attempt := p.History.Attempts[string(p.row.action)]
	for _, w := range []wait{p.backoff(attempt), p.cooldown(attempt, work, scheduled), p.oncePerPass(attempt, work), p.standDown(work)} {
		if w.until.After(longest.until) {
			longest = w
		}
	}
	window := p.window(work, longest.until)
	if window.alert {
		return window
	}
	if window.until.After(longest.until) {
		longest = window
	}
	longest.alert = attempt.Withheld && longest.reason != ""
	return longest
}

func (p *planner) backoff(attempt Attempt) wait {
	if !p.backsOff(attempt) {
		return wait{}
	}
	return wait{until: attempt.Retry, reason: "backing off after: " + attempt.Error}
}

func (p *planner) cooldown(attempt Attempt, work Proposal, scheduled bool) wait {
	makesRoom := p.row.action.Deletes() && p.shortOfRoom()
	exempt := work.Urgency == FollowUp || work.Urgency == Repair || scheduled || makesRoom
	if exempt || p.Request.IgnoreCooldown || attempt.End.IsZero() {
		return wait{}
	}
	key := "cooldown"
	if p.timing().Cooldown != nil {
		key = p.key("cooldown")
	}
	length := p.Settings.CooldownOf(p.row.action)
	return wait{until: attempt.End.Add(length), reason: "cooling down for " + words.Span(length), rule: p.Settings.Origin(key)}
}

// oncePerPass makes a pass end.
func (p *planner) oncePerPass(attempt Attempt, work Proposal) wait {
	if p.timesRun(p.row.action) == 0 || work.Urgency == FollowUp && attempt.Failures == 0 {
		return wait{}
	}
	return wait{until: p.Now.Add(time.Nanosecond), reason: "already tried in this pass"}
}

// window finds the first opening once all other waits are over.
func (p *planner) window(work Proposal, from time.Time) wait {
	if p.Request.Force || work.Urgency == Repair {
		return wait{}
	}
	own := p.timing().Window
	heavy := p.Settings.Heavy.Window
	if work.Cost.bytes() <= p.Settings.Heavy.Over {
		heavy = nil
	}
	from = from.In(p.Settings.Location)
	opens := own.Opening(from, heavy)
	heavyRule := p.Settings.Origin("heavy.window")
	switch {
	case opens.IsZero():
		return wait{reason: fmt.Sprintf("the windows %s and %s never overlap", own, heavy), rule: heavyRule, alert: true}
	case !own.Contains(from):
		return wait{until: opens, reason: "outside the window " + own.String(), rule: p.Settings.Origin(p.key("window"))}
	case heavy != nil:
		reason := fmt.Sprintf("a job of %s waits for the window %s", words.Bytes(work.Cost.bytes()), heavy)
		return wait{until: opens, reason: reason, rule: heavyRule}
	}
	return wait{}
}
