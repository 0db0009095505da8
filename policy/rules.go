// Package policy turns the policy file into a Config and each table's Rules. It
// also names the actions, and has the JSON of plans. It decides nothing.
package policy

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Rules are the settings in force for one table, and what is asked of it.
type Rules struct {
	Settings
	Request Request

	storageOptions map[string]string
}

// Request is how a command departs from the policy.
type Request struct {
	// Only leaves out every other action, unless it is empty.
	Only []Action
	// Force marks a single action that a person asked for. It skips thresholds and windows.
	Force          bool
	IgnoreCooldown bool
}

// Asks reports whether an action is not left out.
func (r Request) Asks(action Action) bool { return len(r.Only) == 0 || slices.Contains(r.Only, action) }

// Only leaves out every action but the given ones. With none it changes nothing.
func (r *Rules) Only(actions ...Action) { r.Request.Only = actions }

// Asked reports whether an action is among those that Only or Now has left.
func (r *Rules) Asked(action Action) bool { return r.Request.Asks(action) }

// IgnoreCooldown lets actions run however recently they were tried.
func (r *Rules) IgnoreCooldown() { r.Request.IgnoreCooldown = true }

const flagOrigin = "command line"

// Now narrows the rules to one action that skips thresholds, cooldowns and
// windows. Flags maps the action's keys to values that override the policy.
func (r *Rules) Now(action Action, flags map[string]string) error {
	r.Request = Request{Only: []Action{action}, Force: true, IgnoreCooldown: true}
	var problems Problems
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		path := string(action) + "." + name
		flag := "--" + strings.ReplaceAll(name, "_", "-")
		key, known := findKey(ruleKeys, path)
		if !known {
			problems = append(problems, Problem{Text: flag + " is not an option of " + string(action)})
			continue
		}
		set, err := key.parse(&node{text: flags[name]})
		if err != nil {
			problems = append(problems, Problem{Text: flag + ": " + err.Error()})
			continue
		}
		set(r)
		r.origins[path] = flagOrigin
	}
	for _, short := range r.ShortRetention() {
		if short.Action == action {
			problems = append(problems, Problem{Text: short.Text + " (the flag is --allow-short-retention)"})
		}
	}
	return problems.err()
}

// KeepIsSet reports whether the user has chosen how long versions are kept.
func (r *Rules) KeepIsSet() bool { return r.Prune.InheritedToo }

// Keep returns how long a version stays after it is replaced.
func (r *Rules) Keep() time.Duration { return r.Prune.Keep }

// KeptVersions returns how many versions stay however old they are.
func (r *Rules) KeptVersions() int { return int(r.Prune.KeepVersions) }

// ObserveOnly reports whether the table must never be changed.
func (r *Rules) ObserveOnly() bool { return r.Observing }

// Sweeps returns the age from which an index directory may be removed, and whether any is.
func (r *Rules) Sweeps() (age time.Duration, on bool) {
	return min(r.Sweep.EmptyAfter, r.Sweep.ExpiredAfter), r.switchedOn(Sweep)
}

func (r *Rules) switchedOn(action Action) bool {
	return r.Asked(action) && (!r.Timing[action].Disabled || r.Request.Force)
}

// Enabled reports whether an action ever runs on the table by itself.
func (r *Rules) Enabled(action Action) bool { return r.switchedOn(action) && !r.Observing }

// Cooldown is the least time between two runs of an action.
func (r *Rules) Cooldown(action Action) time.Duration { return r.CooldownOf(action) }

// ShortestCooldown is the least among the actions that are enabled.
func (r *Rules) ShortestCooldown() time.Duration {
	var cooldowns []time.Duration
	for _, action := range Actions {
		if r.Enabled(action) {
			cooldowns = append(cooldowns, r.Cooldown(action))
		}
	}
	if len(cooldowns) == 0 {
		return r.UsualCooldown
	}
	return slices.Min(cooldowns)
}

// CatchUp is a time within which an action that keeps up has run at least once.
// It is zero where the policy itself lets a backlog grow.
func (r *Rules) CatchUp(action Action) time.Duration {
	if !r.Enabled(action) || action == OptimizeIndices && len(r.OptimizeIndices.IndexNames) > 0 {
		return 0
	}
	return max(2*r.Cooldown(action), r.OptimizeIndices.MaxDelay, time.Second)
}
