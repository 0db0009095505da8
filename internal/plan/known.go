package plan

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// KnownIndex is what we remember of an index beyond its manifest entry.
type KnownIndex struct {
	// Definition is as the engine told it. It is empty if it was never asked.
	table.Definition
	// Segment is one of the index's. Once it is gone, by no step of ours,
	// another program may have replaced the index.
	Segment uuid.UUID `json:"segment"`
	// Ours marks an index that we built.
	Ours bool `json:"ours,omitempty"`
	// TrainedRows is the size of the table when a vector index was trained, or
	// when we first saw it.
	TrainedRows int64 `json:"trained_rows,omitempty"`
}

func (k KnownIndex) current(x table.Index) bool {
	return slices.ContainsFunc(x.Segments, func(s table.Segment) bool { return s.UUID == k.Segment })
}

// agrees reports whether two accounts could be of the same definition.
func (k KnownIndex) agrees(with table.Definition) bool {
	if k.Type != with.Type && lance.Family(k.Type) != with.Type {
		return false
	}
	for name, value := range with.Params {
		// Lance revises this one when it rebuilds a segment.
		own, ok := k.Params[name]
		if ok && own != value && name != "target_partition_size" {
			return false
		}
	}
	return true
}

// definition joins what the manifest and the engine have told of x. Complete
// means that asking the engine would add nothing.
func (h *History) definition(x table.Index) (def table.Definition, complete bool) {
	def = x.Definition()
	known := h.Indices[x.Name]
	if known.Type == "" || !known.current(x) {
		return def, false
	}
	def.Type = known.Type
	maps.Copy(def.Params, known.Params)
	return def, true
}

// observeIndices follows each index through the merges and remaps that give it
// new segments.
func (h *History) observeIndices(s *table.Snapshot, progress Progress) {
	all := map[string]KnownIndex{}
	for _, x := range s.Indices {
		known, remembered := h.Indices[x.Name]
		if known.Type != "" && known.current(x) {
			params := x.Definition().Params
			maps.Copy(params, known.Params)
			known.Params = params
		} else if known.Type != "" && !known.agrees(x.Definition()) {
			known = KnownIndex{}
		}
		if known.current(x) || len(progress.Done) > 0 && known.Segment != uuid.Nil {
			known.Segment = x.Segments[0].UUID
		} else {
			known.Segment = uuid.Nil
		}
		if x.Type == lance.Vector && known.TrainedRows == 0 && !x.Segments[0].Fragments.IsEmpty() {
			known.TrainedRows, _ = s.Rows()
		}
		if remembered || known.TrainedRows > 0 {
			all[x.Name] = known
		}
	}
	h.Indices = all
}

// Described is the engine's account of an index.
type Described struct {
	Type    string         `json:"type"`
	Params  map[string]any `json:"params"`
	Segment uuid.UUID      `json:"segment"`
}

// learn takes in the index that a Build made, or asked about.
func (h *History) learn(b Build, told Described) {
	last := h.Indices[b.Name]
	known := KnownIndex{Definition: table.Definition{Type: told.Type, Params: map[string]string{}}, Segment: told.Segment}
	for name, value := range told.Params {
		known.Params[name] = lance.ParamText(value)
	}
	for name, value := range b.Params {
		// Lance makes fewer partitions of few rows, and later splits and joins
		// them. What was once as declared has not been changed by that.
		_, reported := known.Params[name]
		if !b.Ask && (partitioning(name) || !reported) || partitioning(name) && last.Params[name] == lance.ParamText(value) {
			known.Params[name] = lance.ParamText(value)
		}
	}
	if !b.Ask {
		known.Ours = true
		known.TrainedRows = b.trainedRows
	} else if last.Type == "" || last.agrees(known.Definition) {
		known.Ours = last.Ours
		known.TrainedRows = last.TrainedRows
	}
	if h.Indices == nil {
		h.Indices = map[string]KnownIndex{}
	}
	h.Indices[b.Name] = known
}

// attemptKey differs between definitions, so that correcting one ends its backoff.
func attemptKey(name string, x policy.Index) string {
	sum := fnv.New32a()
	fmt.Fprint(sum, x.Column, x.Type, x.Params, x.Segments, x.Empty)
	return fmt.Sprintf("%s/%s/%08x", policy.CreateIndex, name, sum.Sum32())
}

// tried notes how a build ended, and forgets the attempts at the index's earlier definitions.
func (h *History) tried(b Build, e End, at time.Time) {
	attempt := h.Attempts[b.attempt].after(e, at)
	index := b.attempt[:strings.LastIndexByte(b.attempt, '/')+1]
	maps.DeleteFunc(h.Attempts, func(key string, _ Attempt) bool { return len(key) == len(b.attempt) && strings.HasPrefix(key, index) })
	if attempt.Failures > 0 {
		h.Attempts[b.attempt] = attempt
	}
}
