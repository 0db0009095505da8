package plan

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

const (
	autoCleanupPrefix = "lance.auto_cleanup."
	autoCleanupMend   = "turn it off with dataset.optimize.disable_auto_cleanup()"
)

// autoCleans reports whether any commit to the table, ours too, can set off Lance's own cleanup.
func autoCleans(s *table.Snapshot) bool {
	return s.Config[autoCleanupPrefix+"interval"] != "" || s.Config[autoCleanupPrefix+"policy_interval"] != ""
}

// autoCleanup is what a table's own cleanup spares.
type autoCleanup struct {
	age      time.Duration
	versions int
}

func readAutoCleanup(config map[string]string) (autoCleanup, error) {
	spares := autoCleanup{age: math.MinInt64}
	var unknown []string
	for key, value := range config {
		var err error
		name, ours := strings.CutPrefix(key, autoCleanupPrefix)
		switch {
		case !ours, name == "interval", name == "delete_rate_limit", name == "delete_concurrency":
		case name == "older_than":
			spares.age, err = policy.ParseDuration(value)
		case name == "retain_versions":
			spares.versions, err = strconv.Atoi(value)
		default:
			unknown = append(unknown, key)
		}
		if err != nil {
			unknown = append(unknown, key)
		}
	}
	if unknown != nil {
		return spares, fmt.Errorf("what %s would remove cannot be told", slices.Min(unknown))
	}
	return spares, nil
}

// cleanupHarm says what the table's own cleanup could do, if a commit of ours
// set it off, that our rules would refuse. It is empty if nothing.
func (p *planner) cleanupHarm() string {
	switch {
	case !autoCleans(p.Table):
		return ""
	case p.History.Hold != nil:
		return "the table is held"
	case p.Proof == nil: // the plan needs it before any commit
		return ""
	case p.Proof.Unsafe != "":
		return p.Proof.Unsafe
	case !p.CopyEnds(policy.Prune).IsZero():
		return "files were copied in within the last " + words.Span(tuning.ArrivalGrace)
	case p.pruneBar() != "":
		return p.pruneBar()
	}
	spares, err := readAutoCleanup(p.Table.Config)
	if err != nil {
		return err.Error()
	}
	version := p.keptVersionAtRisk(spares)
	if version != 0 {
		return fmt.Sprintf("it could remove version %d, which the policy keeps", version)
	}
	return ""
}

// keptVersionAtRisk returns a version that the cleanup may not spare and that prune would, or 0.
func (p *planner) keptVersionAtRisk(spares autoCleanup) uint64 {
	var removable []uint64
	if !p.Settings.Timing[policy.Prune].Disabled {
		expired := p.expiry().versions
		witnesses := p.witnesses(expired)
		removable = without(expired, witnesses.lasting, witnesses.sealable)
	}
	named := p.namedVersions()
	for i, version := range p.Table.Versions {
		young := p.Now.Add(tuning.StepLength).Sub(p.Proof.Commits[i].Time) < spares.age
		recent := len(p.Table.Versions)-i+tuning.StepCommits <= spares.versions
		_, goes := slices.BinarySearch(removable, version.Number)
		if !young && !recent && !named[version.Number] && !goes {
			return version.Number
		}
	}
	return 0
}

// spareCleanup withholds a commit that could set off a cleanup which our rules would refuse.
func (p *planner) spareCleanup(d Decision) Decision {
	if d.Action.Deletes() {
		return d
	}
	harm := p.cleanupHarm()
	if harm == "" {
		return d
	}
	reason := fmt.Sprintf("withheld: the table sets lance.auto_cleanup, which any commit can set off, and %s; %s", harm, autoCleanupMend)
	return stopped(d, Proposal{Reason: reason, Alert: true, Cost: d.Cost})
}
