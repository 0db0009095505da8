package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan/pick"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// RebuildIndices builds indices anew with the application's release, for which another release has left them wrong.
type RebuildIndices struct{ Names []string }

// Effect implements Work.
func (RebuildIndices) Effect() Effect { return Effect{Commits: true} }

func (r RebuildIndices) show(step *policy.Step) {
	for _, name := range r.Names {
		step.Indices = append(step.Indices, policy.IndexWork{Name: name, Rebuild: true})
	}
}

func (r RebuildIndices) record(h *History, _ Decision, o Outcome, end time.Time) {
	for _, name := range r.Names {
		failure, failed := o.Indices[name]
		_, rebuilt := o.Described[name]
		if failed {
			h.indexFailed(name, failure, end)
		} else if rebuilt {
			delete(h.Attempts, IndexKey(name))
			delete(h.Mismatches, name)
		}
	}
}

// Mismatch is an index that gives wrong answers to one line of Lance, because another wrote it.
type Mismatch struct {
	For  lance.Release `json:"for"`
	Text string        `json:"text"`
	// Segment is the index's first. The finding ends with it.
	Segment uuid.UUID `json:"segment"`
}

// NoteMismatch takes in what a check by the given release has found.
func (h *History) NoteMismatch(x table.Index, by lance.Release, text string) {
	if h.Mismatches == nil {
		h.Mismatches = map[string]Mismatch{}
	}
	h.Mismatches[x.Name] = Mismatch{For: by.Line(), Text: text, Segment: x.Segments[0].UUID}
}

// DoubtsText reports whether the text indices have yet to be compared with what the application's release searches for.
func (in Input) DoubtsText() bool {
	h := in.History
	own := in.NoEngine == "" && in.Engine.Line() == in.Clients.Oldest()
	if !own || h.TextCheckedBy == in.Engine.Line() || !slices.ContainsFunc(in.Table.Indices, isText) {
		return false
	}
	differs := func(r lance.Release) bool { return r != "" && !r.SameAnalyser(in.Engine) }
	for line := range h.Stints {
		if differs(line) {
			return true
		}
	}
	return differs(h.NewestWriter) || differs(h.FirstWriter)
}

// wrongForEngine says why x must be built anew, or "".
func (p *planner) wrongForEngine(x table.Index) string {
	found, checked := p.History.Mismatches[x.Name]
	switch {
	case checked && found.For == p.Engine.Line() && found.Segment == x.Segments[0].UUID:
		return found.Text
	case p.History.NewestWriter.Compare(p.Engine) <= 0 || p.appRenews(x): // then the segments are the application's own doing
		return ""
	case x.Type != "" && len(x.Segments) > 1 && !p.Engine.KeepsSegments(x.Type):
		return fmt.Sprintf("index %q has %d segments, and Lance %s goes wrong on more than one", x.Name, len(x.Segments), p.Engine.Line())
	}
	return ""
}

// rebuildWrong has no reason if every index suits the engine.
func (p *planner) rebuildWrong() Proposal {
	var proposal Proposal
	var work RebuildIndices
	for _, x := range p.Table.Indices {
		why := p.wrongForEngine(x)
		attempt := p.History.Attempts[IndexKey(x.Name)]
		if why == "" {
			continue
		}
		if p.backsOff(attempt) && len(work.Names) == 0 {
			proposal = Proposal{Alert: true, Reason: why + "; its rebuild is backing off after: " + attempt.Error, Next: attempt.Retry}
		}
		if p.backsOff(attempt) {
			continue
		}
		work.Names = append(work.Names, x.Name)
		cost := Cost{Written: proposal.Cost.Written + measure(p.Table, x).written(len(x.Segments)), Read: pick.LiveBytes(p.Table.Fragments)}
		proposal = Proposal{Work: work, Urgency: Repair, Alert: true, Reason: why + "; rebuild it", Cost: cost}
	}
	return proposal
}
