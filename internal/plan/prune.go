package plan

import (
	"fmt"
	"time"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// Prune removes versions, and the files that only they use.
type Prune struct {
	Versions []uint64
	// Seal, if set, is committed first.
	Seal *Seal
	// Leftovers are removed too, without Lance.
	Leftovers []table.Leftover
	// Rate is the most deletes a second, or 0 for no limit.
	Rate int64
}

// Seal is a commit that changes no row, and stands in for some witnesses.
type Seal struct {
	// Versions are those among the prune's that must stay without it.
	Versions  []uint64
	Fragments []uint32
}

// Effect implements Work.
func (p Prune) Effect() Effect {
	return Effect{Commits: p.Seal != nil, Prunes: p.Versions, WithoutEngine: len(p.Versions) == 0}
}

func (p Prune) show(step *policy.Step) { step.Versions = p.Versions }

func (Prune) record(*History, Decision, Outcome, time.Time) {}

// Unsealed is what can still be done if the seal fails, as on a full disk.
func (p Prune) Unsealed() Prune {
	p.Versions = without(p.Versions, p.Seal.Versions)
	p.Seal = nil
	return p
}

func (p *planner) prune(forced bool) Proposal {
	if autoCleans(p.Table) {
		p.warn("the table sets lance.auto_cleanup, which runs inside any commit and can undercut prune.keep; " + autoCleanupMend)
	}
	expiry := p.expiry()
	work := Prune{Rate: p.Settings.Prune.DeleteRate}
	witnesses := p.witnesses(expiry.versions)
	if len(witnesses.sealable) > tuning.MostUnsealed && p.cleanupHarm() == "" && p.commitBar() == "" {
		work.Seal = &Seal{Versions: witnesses.sealable, Fragments: witnesses.fragments}
		witnesses.sealable = nil
	}
	work.Versions = without(expiry.versions, witnesses.lasting, witnesses.sealable)

	kept := KeptVersions{Inherited: expiry.inherited, Witnesses: len(expiry.versions) - len(work.Versions)}
	proposal := Proposal{Rule: p.Settings.Origin("prune.keep"), Next: expiry.next, Kept: kept}
	proposal.Reason = p.pruneReason(work, kept, expiry.arrived)
	batchDue := p.batchDue(work.Versions)
	if batchDue.After(p.Now) && !forced {
		proposal.Reason = p.batchReason(work.Versions) + proposal.Reason
		proposal.Next = earliest(proposal.Next, batchDue)
		work = Prune{Rate: work.Rate}
	}
	work.Leftovers = p.ExpiredLeftovers()
	for _, version := range work.Versions {
		i, _ := table.FindVersion(p.Table.Versions, version)
		proposal.Cost.Freed += p.Table.Versions[i].Size
		proposal.Work = work
	}
	if len(work.Leftovers) > 0 {
		bytes := leftoverBytes(work.Leftovers)
		proposal.Reason = fmt.Sprintf("remove %s (%s) that no commit has named for %s; %s",
			words.Count(len(work.Leftovers), "file"), words.Bytes(bytes), words.Span(tuning.UncommittedGrace), proposal.Reason)
		proposal.Cost.Freed += bytes
		proposal.Work = work
	}
	if proposal.Runs() && p.pruneBar() != "" {
		return Proposal{Alert: true, Reason: "withheld: " + p.pruneBar()}
	}
	return p.ifSafe(policy.Prune, proposal)
}

// expiry sorts the old versions by the rules of retention alone.
type expiry struct {
	// versions may go now, and the next one at next.
	versions []uint64
	next     time.Time
	// These count the ones that stay for a reason which the user can lift.
	inherited, arrived int
}

func (p *planner) expiry() expiry {
	var e expiry
	s := p.Settings.Prune
	named := p.namedVersions()
	versions := p.Table.Versions
	for i := 0; int64(len(versions)-i) > s.KeepVersions; i++ {
		// A reader may have opened a version a moment before the next one replaced it.
		expires := versions[i+1].Time.Add(s.Keep)
		arriving := p.arrivedUntil(policy.Prune, versions[i].Time)
		switch {
		case named[versions[i].Number]:
		case versions[i].Number <= p.History.FirstVersion && !s.InheritedToo:
			e.inherited++
		case expires.After(p.Now):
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
func (p *planner) namedVersions() map[uint64]bool {
	named := map[uint64]bool{}
	for _, refs := range []map[string]table.Ref{p.Table.Tags, p.Table.Branches} {
		for _, ref := range refs {
			named[ref.Version] = named[ref.Version] || ref.Branch == ""
		}
	}
	return named
}

func (p *planner) pruneReason(work Prune, kept KeptVersions, arrived int) string {
	keep := words.Span(p.Settings.Prune.Keep)
	reason := "no version to remove was replaced more than " + keep + " ago"
	if len(work.Versions) > 0 {
		reason = fmt.Sprintf("remove %s replaced more than %s ago", words.Count(len(work.Versions), "version"), keep)
	}
	if work.Seal != nil {
		reason += fmt.Sprintf(", after one commit that tells stale handles what %d of them changed", len(work.Seal.Versions))
	}
	if kept.Inherited > 0 {
		reason += fmt.Sprintf(`; keeping %s from before lancekeeper first saw the table ("prune: {keep: %s}" in the policy releases them)`,
			words.Count(kept.Inherited, "version"), keep)
	}
	if arrived > 0 {
		reason += arrivalNote(policy.Prune, words.Count(arrived, "version"))
	}
	if kept.Witnesses > 0 {
		reason += fmt.Sprintf("; keeping %s that a stale handle on an earlier one must see", words.Count(kept.Witnesses, "version"))
	}
	return reason
}

// pruneBar says what Lance's cleanup would get wrong in this table, or "".
func (p *planner) pruneBar() string {
	switch {
	case len(p.Table.Detached) > 0:
		return fmt.Sprintf("Lance's cleanup would delete the files of the detached commit %s; "+
			"remove that manifest once it is no longer needed", p.Table.Detached[0])
	case len(p.Table.Branches) > 0 && !p.pruner().Has(lance.PrunesAroundBranches):
		return fmt.Sprintf(`before Lance %d a cleanup can delete files that branches need; run "lancekeeper engine install"`,
			lance.PrunesAroundBranches.Since())
	case p.Table.BaseInside() != "":
		return fmt.Sprintf("Lance's cleanup would delete the live files of the base path %s; "+
			"write the table again with its bases elsewhere", p.Table.BaseInside())
	}
	return ""
}

// ifSafe applies the rules that all deletions share.
func (p *planner) ifSafe(action policy.Action, proposal Proposal) Proposal {
	// The loader checks entries one by one; several patterns can still add up to this.
	for _, short := range p.Settings.ShortRetention() {
		if short.Action == action {
			return Proposal{Alert: true, Reason: "withheld: " + short.Text, Rule: p.Settings.Origin(short.Key)}
		}
	}
	if p.Proof != nil && p.Proof.Unsafe != "" {
		return Proposal{Alert: true, Reason: "withheld: " + p.Proof.Unsafe}
	}
	return proposal
}
