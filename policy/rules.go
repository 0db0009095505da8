// Package policy turns the policy file into rules, and rules into a plan.
// Deciding is pure: it reads no file and no clock.
package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Action is one kind of upkeep.
type Action string

// The actions, as the policy file spells them.
const (
	Compact         Action = "compact"
	CreateIndex     Action = "create_index"
	OptimizeIndices Action = "optimize_indices"
	Remap           Action = "remap"
	Prune           Action = "prune"
	Sweep           Action = "sweep"
)

// Actions lists them in the order of a pass.
var Actions = []Action{Compact, CreateIndex, OptimizeIndices, Remap, Prune, Sweep}

// ParseAction accepts hyphens for underscores, as commands spell them.
func ParseAction(name string) (Action, error) {
	action := Action(strings.ReplaceAll(strings.TrimSpace(name), "-", "_"))
	if !slices.Contains(Actions, action) {
		return "", fmt.Errorf("unknown action %q; choose from %v", name, Actions)
	}
	return action, nil
}

const (
	day  = 24 * time.Hour
	week = 7 * day
)

// Rules are the settings in force for one table.
type Rules struct {
	location     *time.Location
	cooldown     time.Duration
	observeOnly  bool
	oldestClient *int
	heavyOver    int64
	heavyWindow  *window
	gates        map[Action]*gate

	storageOptions map[string]string

	indices       []declared
	retrainFactor float64

	minUnindexedRows int64
	indexDelay       time.Duration
	maxSegments      int64
	indexNames       []string
	numToMerge       *int64
	retrain          bool

	minSmallFragments int64
	deletedRatio      float64
	targetSize        int64
	deferRemap        deferMode

	maxReuseVersions int64
	remapDelay       time.Duration

	keep         time.Duration
	keepVersions int64
	shortKeep    bool
	pruneRate    int64

	emptyAfter   time.Duration
	expiredAfter time.Duration
	shortSweep   bool
	sweepRate    int64

	// origins says where each key that is not built in was set.
	origins map[string]string
	only    []Action
	// now is set for a single action that a person asked for.
	now            bool
	ignoreCooldown bool
}

// gate holds the keys that every action takes.
type gate struct {
	disabled bool
	cooldown *time.Duration
	window   *window
	schedule cron.Schedule
}

type deferMode string

const (
	deferAuto   deferMode = "auto"
	deferAlways deferMode = "true"
	deferNever  deferMode = "false"
)

func builtIn(location *time.Location) *Rules {
	r := &Rules{
		location: location, cooldown: time.Minute, heavyOver: 256 << 20,
		retrainFactor: 4, minUnindexedRows: 1000, indexDelay: 10 * time.Minute, maxSegments: 8,
		minSmallFragments: 8, deletedRatio: 0.1, targetSize: 512 << 20, deferRemap: deferAuto,
		maxReuseVersions: 8, remapDelay: day,
		keep: week, keepVersions: 2,
		emptyAfter: time.Hour, expiredAfter: week,
		gates: map[Action]*gate{}, origins: map[string]string{},
	}
	for _, action := range Actions {
		r.gates[action] = &gate{}
	}
	r.gates[Prune].cooldown, r.gates[Sweep].cooldown = new(10*time.Minute), new(10*time.Minute)
	return r
}

// Only leaves out every action but the given ones. With none it changes nothing.
func (r *Rules) Only(actions ...Action) { r.only = actions }

// Asked reports whether an action is among those that Only or Now has left.
func (r *Rules) Asked(action Action) bool { return len(r.only) == 0 || slices.Contains(r.only, action) }

// IgnoreCooldown lets actions run however recently they were tried.
func (r *Rules) IgnoreCooldown() { r.ignoreCooldown = true }

// IgnoresCooldown reports whether cooldowns and the waits after failures are passed over.
func (r *Rules) IgnoresCooldown() bool { return r.ignoreCooldown }

// Now narrows the rules to one action that skips thresholds, cooldowns and
// windows. Flags maps the action's keys to values that override the policy.
func (r *Rules) Now(action Action, flags map[string]string) error {
	r.only, r.now, r.ignoreCooldown = []Action{action}, true, true
	var problems Problems
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		path, flag := string(action)+"."+name, "--"+strings.ReplaceAll(name, "_", "-")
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
	for _, short := range r.shortRetention() {
		if short.action == action {
			problems = append(problems, Problem{Text: short.text + " (the flag is --allow-short-retention)"})
		}
	}
	return problems.err()
}

const flagOrigin = "command line"

// KeepIsSet reports whether the user has chosen how long versions are kept.
func (r *Rules) KeepIsSet() bool { return r.origins["prune.keep"] != "" }

// ObserveOnly reports whether the table must never be changed.
func (r *Rules) ObserveOnly() bool { return r.observeOnly }

// Sweeps reports whether Decide needs the snapshot's orphans, and the age from
// which one may be removed.
func (r *Rules) Sweeps() (time.Duration, bool) {
	return min(r.emptyAfter, r.expiredAfter), r.switchedOff(Sweep) == ""
}

// origin names a key together with the line that set it.
func (r *Rules) origin(key string) string {
	if where, ok := r.origins[key]; ok {
		return key + " (" + where + ")"
	}
	return key + " (built in)"
}

const disabled = "disabled"

// switchedOff gives the reason why an action never runs here, or "".
func (r *Rules) switchedOff(action Action) string {
	switch {
	case !r.Asked(action):
		return "not asked for"
	case r.gates[action].disabled && !r.now:
		return disabled
	}
	return ""
}

type shortSetting struct {
	action    Action
	key, text string
}

// shortRetention lists the settings that could delete files from under a
// reader or a running build, and that the user has not vouched for.
func (r *Rules) shortRetention() []shortSetting {
	var found []shortSetting
	check := func(action Action, name string, value, floor time.Duration, allowed bool) {
		if key := string(action) + "." + name; value < floor && !allowed {
			found = append(found, shortSetting{action, key, fmt.Sprintf(
				"%s is %s, and under %s files can vanish while still in use; raise it or set %s.allow_short_retention: true",
				key, span(value), span(floor), action)})
		}
	}
	check(Prune, "keep", r.keep, 10*time.Minute, r.shortKeep)
	check(Sweep, "empty_after", r.emptyAfter, 10*time.Minute, r.shortSweep)
	check(Sweep, "expired_after", r.expiredAfter, day, r.shortSweep)
	return found
}
