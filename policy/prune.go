package policy

import (
	"fmt"
	"time"

	"lancekeeper/internal/table"

	"github.com/dustin/go-humanize/english"
)

func (d *decision) prune(bool) Step {
	if AutoCleans(d.snap) {
		d.warn("the table sets lance.auto_cleanup, which runs inside any commit and can undercut prune.keep; %s", autoCleanupMend)
	}
	expiry := d.expiry()
	step := Step{Rule: d.origin("prune.keep"), DeleteRate: d.pruneRate, Next: expiry.next, Inherited: expiry.inherited}
	witnesses := d.witnesses(expiry.versions)
	if len(witnesses.sealable) > mostUnsealed && d.cleanupHarm() == "" {
		step.Seal = &Seal{Versions: witnesses.sealable, Fragments: witnesses.fragments}
		witnesses.sealable = nil
	}
	step.Versions = without(expiry.versions, witnesses.lasting, witnesses.sealable)
	step.Witnesses = len(expiry.versions) - len(step.Versions)
	for _, version := range step.Versions {
		i, _ := table.FindVersion(d.snap.Versions, version)
		step.Bytes += d.snap.Versions[i].Size
	}
	step.Run = len(step.Versions) > 0
	step.Reason = d.pruneReason(step, expiry.arrived)
	if step.Run && d.pruneBar() != "" {
		return Step{Alert: true, Reason: "withheld: " + d.pruneBar()}
	}
	return d.guardDeletion(Prune, step)
}

// expiry sorts the old versions by the rules of retention alone.
type expiry struct {
	// versions may go now, and the next one at next.
	versions []uint64
	next     time.Time
	// These count the ones that stay for a reason which the user can lift.
	inherited, arrived int
}

func (d *decision) expiry() expiry {
	var e expiry
	named := d.namedVersions()
	versions := d.snap.Versions
	for i := 0; int64(len(versions)-i) > d.keepVersions; i++ {
		// A reader may have opened a version a moment before the next one replaced it.
		expires := versions[i+1].Time.Add(d.keep)
		arriving := d.arrivedUntil(Prune, versions[i].Time)
		switch {
		case named[versions[i].Number]:
		case versions[i].Number <= d.history.FirstVersion && !d.KeepIsSet():
			e.inherited++
		case expires.After(d.time):
			e.next = earliest(e.next, expires)
		case !arriving.IsZero():
			e.arrived++
			e.next = earliest(e.next, arriving)
		default:
			e.versions = append(e.versions, versions[i].Number)
		}
	}
	return e
}

// namedVersions are those of the main branch that a tag or a branch holds.
func (d *decision) namedVersions() map[uint64]bool {
	named := map[uint64]bool{}
	for _, refs := range []map[string]table.Ref{d.snap.Tags, d.snap.Branches} {
		for _, ref := range refs {
			named[ref.Version] = named[ref.Version] || ref.Branch == ""
		}
	}
	return named
}

func (d *decision) pruneReason(step Step, arrived int) string {
	count := func(n int) string { return english.Plural(n, "version", "") }
	reason := "no version to remove was replaced more than " + span(d.keep) + " ago"
	if step.Run {
		reason = fmt.Sprintf("remove %s replaced more than %s ago", count(len(step.Versions)), span(d.keep))
	}
	if step.Seal != nil {
		reason += fmt.Sprintf(", after one commit that tells stale handles what %d of them changed", len(step.Seal.Versions))
	}
	if step.Inherited > 0 {
		reason += fmt.Sprintf(`; keeping %s from before lancekeeper first saw the table ("prune: {keep: %s}" in the policy releases them)`,
			count(step.Inherited), span(d.keep))
	}
	if arrived > 0 {
		reason += arrivalNote(Prune, count(arrived))
	}
	if step.Witnesses > 0 {
		reason += fmt.Sprintf("; keeping %s that a stale handle on an earlier one must see", count(step.Witnesses))
	}
	return reason
}

// pruneBar says what Lance's cleanup would get wrong in this table, or "".
func (d *decision) pruneBar() string {
	switch {
	case len(d.snap.Detached) > 0:
		return fmt.Sprintf("Lance's cleanup would delete the files of the detached commit %s; remove that manifest once it is no longer needed",
			d.snap.Detached[0])
	case len(d.snap.Branches) > 0 && d.engine() < current:
		return fmt.Sprintf(`before Lance %d a cleanup can delete files that branches need; run "lancekeeper engine install"`, current)
	case d.snap.BaseInside() != "":
		return fmt.Sprintf("Lance's cleanup would delete the live files of the base path %s; write the table again with its bases elsewhere",
			d.snap.BaseInside())
	}
	return ""
}

// guardDeletion applies the rules that prune and sweep share.
func (d *decision) guardDeletion(action Action, step Step) Step {
	// The loader checks entries one by one; several patterns can still add up to this.
	for _, short := range d.shortRetention() {
		if short.action == action {
			return Step{Alert: true, Reason: "withheld: " + short.text, Rule: d.origin(short.key)}
		}
	}
	if d.history.Unsafe != "" {
		return Step{Alert: true, Reason: "withheld: " + d.history.Unsafe}
	}
	return step
}
