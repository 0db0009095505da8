package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// backlog is what the indices of a table lack.
type backlog struct {
	work OptimizeIndices
	cost Cost
	// rows is the most that one index lacks.
	rows int64
	// crowded is set if an index has more than max_segments.
	crowded bool
	// joins is set if segments merge for the sake of a compaction.
	joins bool
	// uncovered is set if an index that cannot follow a compaction lacks rows, and lost if they may be rows that moved.
	uncovered, lost bool

	// notes say why other indices are left out.
	notes []string
	alert bool
	retry time.Time
}

func (p *planner) optimizeIndices(forced bool) Proposal {
	mixed := mixedIndices(p.Table)
	if len(mixed) > 0 {
		return p.mendTypes(mixed)
	}
	repair := p.rebuildWrong()
	if repair.Runs() {
		return repair
	}
	for _, name := range p.Settings.OptimizeIndices.IndexNames {
		if slices.ContainsFunc(p.Table.Indices, func(x table.Index) bool { return x.Name == name }) {
			continue
		}
		p.warn(fmt.Sprintf("%s names %q, but the table has no such index", p.Settings.Origin("optimize_indices.index_names"), name))
		if p.Request.Force {
			return Proposal{Alert: true, Reason: fmt.Sprintf(`the table has no index %q; "lancekeeper inspect" lists them`, name)}
		}
	}
	if len(p.Table.Indices) == 0 {
		return Proposal{Reason: "the table has no indices"}
	}
	b := p.backlog()
	if len(b.work.Indices) == 0 && repair.Alert {
		return repair
	}
	if len(b.work.Indices) == 0 {
		return Proposal{Reason: cmp.Or(strings.Join(b.notes, "; "), "every row is indexed"), Alert: b.alert, Next: b.retry}
	}
	return p.proposeUpdate(b, forced)
}

func (p *planner) backlog() backlog {
	var b backlog
	var updated []measured
	s := p.Settings.OptimizeIndices
	for _, x := range p.Table.Indices {
		if len(s.IndexNames) > 0 && !slices.Contains(s.IndexNames, x.Name) {
			continue
		}
		m := measure(p.Table, x)
		update := p.update(m)
		changes := m.fresh > 0 || update.Merge > 1 || update.Retrain && p.Request.Force
		if !changes || p.leaveOut(m, &b) {
			continue
		}
		b.work.Indices = append(b.work.Indices, update)
		updated = append(updated, m)
		b.rows = max(b.rows, m.freshRows)
		b.crowded = b.crowded || s.NumToMerge == nil && int64(len(x.Segments)) > s.MaxSegments
		if m.freshRows > 0 && (!lance.FollowsRows(x.Type) || p.Progress.Carried && p.Table.StableRowIDs()) {
			b.uncovered = true
			b.lost = b.lost || p.mayHaveLostRows(x)
		}
	}
	b.joins = p.joinSegments(b.work.Indices, updated)
	for i, m := range updated {
		merge := p.possibleMerge(m, b.work.Indices[i])
		b.work.Indices[i].Merge = merge
		b.cost.Written += m.written(merge)
		for _, merged := range m.Segments[len(m.Segments)-merge:] {
			b.cost.Replaced += merged.Bytes
		}
		b.cost.Read = max(b.cost.Read, m.fresh)
		b.cost.Spared += m.fresh + int64(merge)*tuning.OpeningCost
	}
	return b
}

// leaveOut reports whether an index cannot be updated now, and notes why.
func (p *planner) leaveOut(m measured, b *backlog) bool {
	attempt := p.History.Attempts[IndexKey(m.Name)]
	live, _ := p.Table.Rows()
	untrained := m.Type == lance.Vector && m.freshRows == live && m.Segments[0].Fragments.IsEmpty()
	switch {
	case p.frozen(m.Index) != "":
		p.warn(p.frozen(m.Index))
		b.notes = append(b.notes, fmt.Sprintf("index %q is left as it is for older clients", m.Name))
		b.alert = true
	case p.appRenews(m.Index) && !p.Request.Force:
		b.notes = append(b.notes, fmt.Sprintf("index %q is left to the application, which keeps it up to date", m.Name))
		b.retry = earliest(b.retry, p.habit(p.History.Reindexings))
	case untrained && live < tuning.TrainingRows:
		b.notes = append(b.notes, fmt.Sprintf("index %q waits for %d rows to train on", m.Name, tuning.TrainingRows))
	case p.awaitsRows(m):
		b.work.Partial = true
		b.notes = append(b.notes, fmt.Sprintf("index %q waits for more than its %s, since Lance %s must rewrite all %s of it",
			m.Name, words.Count(m.freshRows, "unindexed row"), p.Engine.Line(), words.Bytes(m.written(1))))
		b.retry = earliest(b.retry, p.History.UnindexedSince.Add(p.Settings.OptimizeIndices.MaxDelay))
	case p.backsOff(attempt):
		b.notes = append(b.notes, fmt.Sprintf("index %q is backing off after: %s", m.Name, attempt.Error))
		b.retry = earliest(b.retry, attempt.Retry)
	default:
		return false
	}
	return true
}

// mayHaveLostRows tells rows that a compaction took out of x from fresh ones, which
// can wait. A segment goes on naming the fragments that were rewritten, except on stable row ids.
func (p *planner) mayHaveLostRows(x table.Index) bool {
	namesGone := func(s table.Segment) bool { return s.Fragments.GetCardinality() > uint64(len(p.Table.Covered(s))) }
	return p.Table.StableRowIDs() || slices.ContainsFunc(x.Segments, namesGone)
}

// proposeUpdate weighs a backlog against the thresholds.
func (p *planner) proposeUpdate(b backlog, forced bool) Proposal {
	s := p.Settings.OptimizeIndices
	proposal := Proposal{Work: b.work, Cost: b.cost, Next: b.retry}
	rows := words.Count(b.rows, "unindexed row")
	deadline := p.History.UnindexedSince.Add(s.MaxDelay)
	updates := p.timesRun(policy.OptimizeIndices)
	switch {
	case p.justRan(policy.Compact) && (b.uncovered && updates == 1 || b.lost && updates == 0):
		proposal.Reason = "the compaction left " + rows
		proposal.Urgency = FollowUp
	case b.rows >= s.MinUnindexedRows:
		proposal.Reason = fmt.Sprintf("%s (at least %d)", rows, s.MinUnindexedRows)
		proposal.Rule = p.Settings.Origin("optimize_indices.min_unindexed_rows")
	case b.crowded:
		proposal.Reason = fmt.Sprintf("an index has more than %d segments", s.MaxSegments)
		proposal.Rule = p.Settings.Origin("optimize_indices.max_segments")
	case forced:
		proposal.Reason = rows
	case b.rows == 0:
		return Proposal{Reason: "every row is indexed", Next: b.retry}
	case !deadline.After(p.Now):
		proposal.Reason = fmt.Sprintf("%s, waiting for over %s", rows, words.Span(s.MaxDelay))
		proposal.Rule = p.Settings.Origin("optimize_indices.max_delay")
	default:
		return Proposal{
			Reason: fmt.Sprintf("%s: under %d, and younger than %s", rows, s.MinUnindexedRows, words.Span(s.MaxDelay)),
			Rule:   p.Settings.Origin("optimize_indices.min_unindexed_rows"), Next: earliest(b.retry, deadline),
		}
	}
	proposal.Reason += "; " + b.work.describe()
	if b.joins {
		proposal.Reason += ", so that their fragments can be compacted"
	}
	return proposal
}
