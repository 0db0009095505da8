package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan/pick"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// CreateIndices builds indices, each with a commit of its own, so that one that fails costs the others nothing.
type CreateIndices struct{ Builds []Build }

// Effect implements Work.
func (CreateIndices) Effect() Effect { return Effect{Commits: true} }

func (c CreateIndices) show(step *policy.Step) {
	for _, b := range c.Builds {
		step.Builds = append(step.Builds, b.Build)
	}
}

// record notes each index that was settled, even if the step then stopped.
func (c CreateIndices) record(h *History, _ Decision, o Outcome, end time.Time) {
	for _, b := range c.Builds {
		told, described := o.Described[b.Name]
		failure, failed := o.Indices[b.Name]
		if described {
			h.learn(b, told)
			h.tried(b, End{}, end)
		} else if failed {
			h.tried(b, failure, end)
		}
	}
}

// DescribeIndices builds nothing. It has the engine read the parameters that manifests do not hold.
type DescribeIndices struct{ CreateIndices }

// finding is how one declared index stands. With neither a build nor a text, it is as declared.
type finding struct {
	build *Build
	bytes int64
	text  string
	alert bool
	retry time.Time
}

func withheld(format string, args ...any) finding {
	return finding{text: fmt.Sprintf(format, args...), alert: true}
}

func (p *planner) createIndex(bool) Proposal {
	if len(p.Settings.Indices) == 0 {
		return Proposal{Reason: "no index is declared"}
	}
	var proposal Proposal
	var builds, questions []Build
	var work, notes []string
	for _, x := range p.Settings.Indices {
		f := p.unlessBackingOff(x, p.reconcile(x))
		proposal.Next = earliest(proposal.Next, f.retry)
		switch {
		case f.build != nil && f.build.Ask:
			questions = append(questions, *f.build)
		case f.build != nil:
			builds = append(builds, *f.build)
			work = append(work, f.text)
			proposal.Cost.Written += f.bytes
			proposal.Cost.Read += pick.LiveBytes(p.Table.Fragments)
			proposal.Cost.Spared += pick.LiveBytes(p.Table.Fragments)
		case f.text != "":
			notes = append(notes, f.text)
			proposal.Alert = proposal.Alert || f.alert
		default:
			continue
		}
		proposal.Rule = cmp.Or(proposal.Rule, "indices ("+x.Origin+")")
	}
	if len(questions) > 0 {
		return ask(questions, proposal.Rule)
	}
	if len(builds) > 0 {
		proposal.Work = CreateIndices{builds}
	}
	proposal.Reason = cmp.Or(strings.Join(append(work, notes...), "; "), "every declared index is in place")
	return proposal
}

func ask(questions []Build, rule string) Proposal {
	reason := "ask the engine for the parameters of"
	for _, b := range questions {
		reason += fmt.Sprintf(" %q", b.Name)
	}
	return Proposal{Work: DescribeIndices{CreateIndices{questions}}, Urgency: FollowUp, Reason: reason, Rule: rule}
}

func (p *planner) unlessBackingOff(x policy.Index, f finding) finding {
	if f.build == nil {
		return f
	}
	f.build.attempt = attemptKey(f.build.Name, x)
	attempt := p.History.Attempts[f.build.attempt]
	if p.backsOff(attempt) || f.build.Ask && slices.Contains(p.Progress.Asked, f.build.Name) {
		return finding{text: fmt.Sprintf("index %q is backing off after: %s", f.build.Name, attempt.Error), retry: attempt.Retry}
	}
	return f
}

// reconcile compares a declaration with the table.
func (p *planner) reconcile(x policy.Index) finding {
	if x.Commanded && p.timesRun(policy.CreateIndex) > 0 {
		return finding{}
	}
	c, err := findColumn(p.Table, x.Column)
	if err != nil {
		return withheld("index %q: %v", x.Label(), err)
	}
	kind := lance.IndexTypes[x.Type]
	if !kind.Accepts.MatchString(c.Type) {
		return withheld("index %q: column %q is %s, and %s needs %s", x.Label(), c.Path, c.Type, x.Type, kind.Wants)
	}
	existing, found := p.counterpart(x, c)
	switch {
	case !found:
		return p.build(x, c, x.Label(), "build")
	case !slices.Equal(existing.Columns, []string{c.Path}):
		return withheld("index %q is on column %q, and Lance cannot move it to %q; choose another name",
			existing.Name, strings.Join(existing.Columns, ", "), c.Path)
	case x.Commanded && !x.Replace:
		return withheld("index %q already exists on column %q; add --replace to rebuild it, or choose another --name",
			existing.Name, c.Path)
	case x.Commanded:
		return p.build(x, c, existing.Name, "replace")
	}
	return p.reconcileExisting(x, c, existing)
}

func (p *planner) reconcileExisting(x policy.Index, c column, existing table.Index) finding {
	name := existing.Name
	def, complete := p.History.definition(existing)
	known := p.History.Indices[name]
	live, _ := p.Table.Rows()
	factor := p.Settings.CreateIndex.RetrainFactor
	outgrown := factor > 0 && known.TrainedRows > 0 && float64(live) >= factor*float64(known.TrainedRows)
	difference, undecided := compare(x, def)
	switch {
	case difference != "" && (known.Ours || x.Replace):
		return p.build(x, c, name, "rebuild", difference)
	case difference != "":
		return withheld("index %q is not as declared (%s), and lancekeeper did not build it; set replace: true to rebuild it",
			name, difference)
	case undecided && !complete && !existing.Segments[0].Fragments.IsEmpty(): // an empty index has nothing to tell
		return finding{build: &Build{Build: policy.Build{Name: name, Column: c.quoted, Type: x.Type, Params: x.Params, Ask: true}}}
	case outgrown:
		// It keeps the metric that queries rely on. Only the partitions are chosen anew.
		inherited := maps.Clone(def.Params)
		maps.DeleteFunc(inherited, func(param, _ string) bool { return partitioning(param) })
		x = x.WithDefaults(inherited)
		x.Empty = false
		return p.build(x, c, name, "retrain", fmt.Sprintf("trained on %d rows, and now there are %d", known.TrainedRows, live))
	}
	return finding{}
}

func partitioning(param string) bool {
	return param == "num_partitions" || param == "target_partition_size"
}

// counterpart finds the index that a declaration is about. Without a name, any
// of that type on the column will do, unless another declaration names it.
func (p *planner) counterpart(x policy.Index, c column) (best table.Index, found bool) {
	const sameName, sameType, sameParams = 1, 2, 2
	bestRank := 0
	for _, index := range p.Table.Indices {
		rank := 0
		if index.Name == x.Label() {
			rank = sameName
		}
		taken := rank == 0 && slices.ContainsFunc(p.Settings.Indices, func(other policy.Index) bool { return other.Label() == index.Name })
		if x.Name == "" && !taken && index.Type == lance.Family(x.Type) && slices.Equal(index.Columns, []string{c.Path}) {
			rank += sameType
			def, _ := p.History.definition(index)
			difference, _ := compare(x, def)
			if difference == "" {
				rank += sameParams
			}
		}
		if rank > bestRank {
			best = index
			bestRank = rank
		}
	}
	return best, bestRank > 0
}

// compare says how an index differs from x, and whether def leaves a question open.
func compare(x policy.Index, def table.Definition) (difference string, undecided bool) {
	if def.Type != x.Type && def.Type != lance.Family(x.Type) {
		return fmt.Sprintf("it is %s, not %s", def.Type, x.Type), false
	}
	var differences []string
	for _, name := range slices.Sorted(maps.Keys(x.Params)) {
		have, told := def.Params[name]
		want := lance.ParamText(x.Params[name])
		if !told {
			undecided = true
		} else if have != want {
			differences = append(differences, fmt.Sprintf("%s is %s, not %s", name, have, want))
		}
	}
	return strings.Join(differences, ", "), undecided || def.Type != x.Type
}
