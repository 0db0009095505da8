package policy

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"lancekeeper/internal/table"
)

const (
	autoCleanupPrefix = "lance.auto_cleanup."
	autoCleanupMend   = "turn it off with dataset.optimize.disable_auto_cleanup()"

	// A step is taken to commit this much later, and this many times, at the most.
	stepLength  = time.Hour
	stepCommits = 16
)

// AutoCleans reports whether any commit to the table, ours too, can set off Lance's own cleanup.
func AutoCleans(s *table.Snapshot) bool {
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
			spares.age, err = parseDuration(value)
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
func (d *decision) cleanupHarm() string {
	h := d.history
	switch {
	case !AutoCleans(d.snap):
		return ""
	case h.Hold != nil:
		return "the table is held"
	case h.Unsafe != "":
		return h.Unsafe
	case h.Commits == nil: // the pass gathers them before any commit
		return ""
	case !CopyEnds(h, d.Rules, Prune, d.time).IsZero():
		return "files were copied in within the last " + span(arrivalGrace)
	case d.pruneBar() != "":
		return d.pruneBar()
	}
	spares, err := readAutoCleanup(d.snap.Config)
	if err != nil {
		return err.Error()
	}
	var removable []uint64
	if !d.gates[Prune].disabled {
		expired := d.expiry().versions
		witnesses := d.witnesses(expired)
		removable = without(expired, witnesses.lasting, witnesses.sealable)
	}
	named := d.namedVersions()
	for i, version := range d.snap.Versions {
		young := d.time.Add(stepLength).Sub(h.Commits[i].Time) < spares.age
		recent := len(d.snap.Versions)-i+stepCommits <= spares.versions
		_, goes := slices.BinarySearch(removable, version.Number)
		if !young && !recent && !named[version.Number] && !goes {
			return fmt.Sprintf("it could remove version %d, which the policy keeps", version.Number)
		}
	}
	return ""
}

// spareCleanup withholds a commit that could set off a cleanup which our rules would refuse.
func (d *decision) spareCleanup(step Step) Step {
	if !step.Run || step.Action.Deletes() {
		return step
	}
	harm := d.cleanupHarm()
	if harm == "" {
		return step
	}
	reason := fmt.Sprintf("withheld: the table sets lance.auto_cleanup, which any commit can set off, and %s; %s", harm, autoCleanupMend)
	return Step{Action: step.Action, Reason: reason, Alert: true, Bytes: step.Bytes}
}
