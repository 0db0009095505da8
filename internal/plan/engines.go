package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// Audience is the releases that must be able to use whatever we commit.
type Audience struct {
	// Lines are oldest first. There is at least one.
	Lines []lance.Release
	// Engines are the lines that may commit for them, best first. If there is none, Misfit says why, and what would help.
	Engines []lance.Release
	Misfit  string
	// Until is when a line leaves the audience if it does not write again. Zero is never.
	Until time.Time
}

// Oldest is the first of Lines.
func (a Audience) Oldest() lance.Release { return a.Lines[0] }

// Newest is the last of Lines.
func (a Audience) Newest() lance.Release { return a.Lines[len(a.Lines)-1] }

// Audience comes before Decide, since the caller has to find the engine. Own is the
// release of the entry's engine.python, if it has one, which stands for oldest_client.
func (in Input) Audience(own lance.Release) Audience {
	oldest := in.Settings.OldestClient
	if own != "" && (oldest == "" || own.Compare(oldest) < 0) {
		oldest = own.Line()
	}
	var a Audience
	a.Lines, a.Until = in.activeLines(oldest)
	if oldest != "" && (len(a.Lines) == 0 || oldest.Compare(a.Oldest()) < 0) {
		a.Lines = slices.Insert(a.Lines, 0, oldest)
	}
	a.Misfit = in.misfit(a, oldest)
	switch standIn := a.Oldest().StandIn(); {
	case a.Misfit != "":
	case standIn == "" || standIn.Compare(a.Newest()) < 0:
		a.Engines = []lance.Release{a.Oldest()}
	case len(a.Lines) > 1 || in.Table.Reuse != nil || in.wantsDeferral():
		a.Engines = []lance.Release{standIn}
	default:
		a.Engines = []lance.Release{a.Oldest(), standIn}
	}
	return a
}

// wantsDeferral reports whether a stand-in is worth having for its deferred remaps. It is not where it would have to leave an index alone.
func (in Input) wantsDeferral() bool {
	s := in.Settings
	allowed := s.Compact.Defer == policy.DeferAlways || s.Compact.Defer == policy.DeferAuto && s.OldestClient != "" && s.Python == ""
	zoneMaps := slices.ContainsFunc(in.Table.Indices, func(x table.Index) bool { return x.Type == lance.ZoneMap }) ||
		slices.ContainsFunc(s.Indices, func(x policy.Index) bool { return x.Type == lance.ZoneMap })
	return allowed && !zoneMaps && !in.Table.StableRowIDs()
}

// activeLines are those that wrote lately, and the last to write. One that is older than
// the user vouches for counts only while its commits contradict that.
func (in Input) activeLines(vouched lance.Release) (lines []lance.Release, until time.Time) {
	stints := in.History.Stints
	if len(stints) == 0 { // all that is retained is upkeep
		stints = map[lance.Release]Stint{in.Table.Writer.Line(): {}}
	}
	// That is how an index is mended, which cannot wait a week.
	commandedBuild := in.Request.Force && in.Request.Asks(policy.CreateIndex)
	var latest, upgraded time.Time
	for line, stint := range stints {
		if stint.Last.After(latest) {
			latest = stint.Last
		}
		if vouched != "" && line.Compare(vouched) >= 0 && in.Now.Sub(stint.Last) < tuning.Recent {
			upgraded = earliest(upgraded, stint.First)
		}
	}
	for _, line := range slices.SortedFunc(maps.Keys(stints), lance.Release.Compare) {
		last := stints[line].Last
		expires := last.Add(tuning.Recent)
		disowned := vouched != "" && line.Compare(vouched) < 0
		switch {
		case disowned && (last.Before(upgraded) || commandedBuild):
		case last.Equal(latest) && !disowned:
			lines = append(lines, line)
		case expires.After(in.Now):
			lines = append(lines, line)
			until = earliest(until, expires)
		}
	}
	return lines, until
}

// misfit says why no engine may commit for an audience, or "".
func (in Input) misfit(a Audience, vouched lance.Release) string {
	oldest := a.Oldest()
	newest := a.Newest()
	var why string
	switch {
	case oldest.Compare(lance.OldestEngine) < 0:
		why = fmt.Sprintf("Lance %s uses this table, and the oldest engine is %s", oldest, lance.OldestEngine)
	case oldest == newest || oldest.StandIn() != "" && oldest.StandIn().Compare(newest) >= 0:
		return ""
	case !oldest.Precedes(newest):
		why = fmt.Sprintf("Lance %s and %s both use this table, and no engine is safe for both", oldest, newest)
	case !oldest.SameAnalyser(newest) && slices.ContainsFunc(in.Table.Indices, isText):
		why = fmt.Sprintf("Lance %s and %s both use this table, and they index text differently", oldest, newest)
	default:
		return ""
	}
	return why + "; " + in.wayOut(a, vouched)
}

func isText(x table.Index) bool { return x.Type == lance.FullText }

func (in Input) wayOut(a Audience, vouched lance.Release) string {
	oldest := a.Oldest()
	switch {
	case vouched == oldest:
		return "upgrade the older clients, then raise oldest_client"
	case vouched != "":
		return fmt.Sprintf("upgrade the writer on %s: upkeep goes on %s after its last commit", oldest, words.Span(tuning.Recent))
	case len(a.Lines) == 1:
		return "upgrade the application, and set oldest_client to its new release"
	}
	return fmt.Sprintf("once no client is older, set oldest_client: %s, or wait until %s has not written for %s",
		a.Newest(), oldest, words.Span(tuning.Recent))
}

// pruner is the engine that deletes.
func (p *planner) pruner() lance.Release { return cmp.Or(p.Pruner, p.Engine) }

// commitBar says why nothing may be committed, or "".
func (p *planner) commitBar() string {
	if p.NoEngine != "" {
		return p.NoEngine
	}
	if p.History.NewestWriter.Major() <= p.Engine.Major() {
		return ""
	}
	for _, x := range p.Table.Indices {
		// These have versions that depend on their parameters, so only a newer client is a reason for doubt.
		if !lance.HasUsualFormat(x.Type) && p.Clients.Newest().Compare(p.Engine) <= 0 {
			continue
		}
		unknown := func(s table.Segment) bool { return !p.Engine.KnowsFormat(x.Type, s.Format, p.Table.StableRowIDs()) }
		if slices.ContainsFunc(x.Segments, unknown) {
			return fmt.Sprintf("index %q is newer than Lance %s, which would drop it; "+
				"drop it, or once no client is older, set oldest_client: %d",
				x.Name, p.Engine.Line(), p.History.NewestWriter.Major())
		}
	}
	return ""
}

// firstObstacle keeps an action from advising on an engine that would not run anyway.
func (p *planner) firstObstacle(proposal Proposal) Proposal {
	if proposal.Alert && !proposal.Runs() && !p.row.action.Deletes() && p.commitBar() != "" {
		proposal.Reason = "withheld: " + p.commitBar()
	}
	return proposal
}

// needEngine lets deletions pass, since they commit nothing.
func (p *planner) needEngine(d Decision) Decision {
	if d.Action.Deletes() || p.commitBar() == "" {
		return d
	}
	next := p.Clients.Until
	if len(p.Clients.Engines) > 0 { // it may yet be installed
		next = earliest(next, p.Now.Add(tuning.EngineRetry))
	}
	return stopped(d, Proposal{Alert: true, Reason: "withheld: " + p.commitBar() + "; otherwise: " + d.Reason, Cost: d.Cost, Next: next})
}

// RestoreBar says why an old version may not be committed as the latest, or "". The input needs its Proof.
func (in Input) RestoreBar(old *table.Snapshot) string {
	p := newPlanner(in)
	bar := cmp.Or(p.refusal(), p.commitBar())
	// The old version brings its own configuration.
	p.Table = new(*in.Table)
	p.Table.Config = old.Config
	if bar == "" && p.cleanupHarm() != "" {
		return "that version sets lance.auto_cleanup, which the restore can set off, and " + p.cleanupHarm() +
			"; restore it with Lance itself"
	}
	return bar
}
