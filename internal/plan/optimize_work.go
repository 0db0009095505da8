package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// OptimizeIndices updates indices, all from the same version. Their new segments
// then cover the same fragments, and a later compaction can join those.
type OptimizeIndices struct {
	Indices []IndexUpdate
	// Partial is set if another index waits for more rows, whose max_delay must go on running.
	Partial bool
}

// IndexUpdate is the update of one index.
type IndexUpdate struct {
	policy.IndexWork
	// Optional is the part of Merge that only speeds up queries.
	Optional int
	// AddsRows is false for a mere merge.
	AddsRows bool
	// InPlace is set if the index may hold values that were replaced in place.
	InPlace bool
	// StopWords, if set, must be stored in the index first.
	StopWords []string
	// Renew are segments that must be built anew first, or they could not merge with the others.
	Renew []uuid.UUID
	// Alone keeps an index that failed before, or is likely to, from taking others down with it.
	Alone bool
	// Mixed marks the merge of segments of different types, before which Lance lists no index.
	Mixed bool
}

// Effect implements Work.
func (OptimizeIndices) Effect() Effect { return Effect{Commits: true} }

func (o OptimizeIndices) show(step *policy.Step) {
	for _, update := range o.Indices {
		step.Indices = append(step.Indices, update.IndexWork)
	}
}

func (o OptimizeIndices) record(h *History, _ Decision, outcome Outcome, end time.Time) {
	if outcome.Ending != Succeeded {
		return
	}
	if !o.Partial {
		h.UnindexedSince = time.Time{}
	}
	for _, update := range o.Indices {
		failure, failed := outcome.Indices[update.Name]
		if failed {
			h.indexFailed(update.Name, failure, end)
			continue
		}
		delete(h.Attempts, IndexKey(update.Name))
		if update.InPlace {
			h.Replacements.forget(update.Name, outcome.Planned)
		}
	}
}

func (o OptimizeIndices) describe() string {
	parts := make([]string, len(o.Indices))
	for i, update := range o.Indices {
		switch {
		case update.Retrain:
			parts[i] = fmt.Sprintf("retrain %q", update.Name)
		case update.Merge == 0:
			parts[i] = fmt.Sprintf("add a segment to %q", update.Name)
		default:
			parts[i] = fmt.Sprintf("merge %s of %q", words.Count(update.Merge, "segment"), update.Name)
		}
	}
	return strings.Join(parts, ", ")
}

// Batch is updates that need the same work, and so share one job and one commit.
type Batch []IndexUpdate

// Batches returns the jobs, in order.
func (o OptimizeIndices) Batches() []Batch {
	var shared, alone []Batch
	for _, update := range o.Indices {
		i := slices.IndexFunc(shared, func(b Batch) bool {
			return b[0].Merge == update.Merge && b[0].Retrain == update.Retrain && b[0].InPlace == update.InPlace
		})
		switch {
		case update.Alone || update.StopWords != nil:
			alone = append(alone, Batch{update})
		case i >= 0:
			shared[i] = append(shared[i], update)
		default:
			shared = append(shared, Batch{update})
		}
	}
	return append(shared, alone...)
}

// Instead returns what to try after the batch has failed, or nothing.
func (b Batch) Instead(ending Ending) []Batch {
	var next []Batch
	update := b[0]
	switch {
	case len(b) > 1 && !ending.Killed(): // to find out which index it was
		for _, update := range b {
			next = append(next, Batch{update})
		}
	case ending == ModelsDiffer && update.Merge > 0 && update.AddsRows && !update.InPlace:
		// one segment too many is better than rows left out
		update.Merge -= max(update.Optional, 1)
		update.Optional = 0
		next = append(next, Batch{update})
	}
	return next
}
