// Package advise turns the way that a table is used into lines for its policy. It reads nothing itself.
package advise

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

const (
	// Below leastRows a scan is as quick as an index, and below leastBytes old versions are not worth a word.
	leastRows  = 10_000
	leastBytes = 10 << 20
)

// Advice is one thing to change. It is printed and served as this JSON.
type Advice struct {
	URI    string `json:"uri"`
	Reason string `json:"reason"`
	// Policy is an entry for the policy's tables. It has all the indices that are declared or advised for
	// the table, since a later entry's list replaces an earlier one. It is empty if the change lies elsewhere.
	Policy string `json:"policy"`
	Index  *Index `json:"index,omitempty"`

	// line is the key that it sets, unless it is for an index.
	line string
}

// Index is an index to declare.
type Index struct {
	Column string `json:"column"`
	Type   string `json:"type"`
	// Name is set where another index has the usual one.
	Name  string `json:"name,omitempty"`
	Bytes int64  `json:"bytes"`
	// FootprintBytes takes in the segments that its updates leave for prune.
	FootprintBytes int64 `json:"footprint_bytes"`
}

// Trial is the index that suits a column.
type Trial struct {
	Type string
	Size plan.IndexSize
}

// Input is what is known of a table.
type Input struct {
	Table  *table.Snapshot
	Rules  *policy.Rules
	Engine lance.Release
	Writes []table.Write
	// MergeKeys are the columns that its upserts may go by.
	MergeKeys []string
	// Trials has one for each of Lookups.
	Trials map[string]Trial
	// Inherited is the size of the versions that stay until keep is set, and FreeWithKeep what some keeps would free now.
	Inherited    int64
	FreeWithKeep map[string]int64
	// AppOptimizes is set if the application compacts the table itself.
	AppOptimizes bool
	Now          time.Time
}

// Advise returns nothing for a small table.
func Advise(in Input) []Advice {
	var all []Advice
	for _, column := range unindexedVectors(in.Table, in.Rules) {
		size, _ := plan.VectorIndexSize(in.Table, column)
		rows, _ := in.Table.Rows()
		why := fmt.Sprintf("each search of %q reads all its %s. An index is approximate, and must have the searches' metric: "+
			"add params: {metric: cosine} if that is not l2", column, words.Count(rows, "vector"))
		all = append(all, in.index(column, Trial{"ivf_pq", size}, why))
	}
	for _, lookup := range in.Lookups() {
		trial, tried := in.Trials[lookup.Column]
		if tried {
			all = append(all, in.index(lookup.Column, trial, lookup.evidence))
		}
	}
	all = slices.Concat(all, in.history(), in.conflicts())
	indices := indexLines(in.Rules, all)
	for i, a := range all {
		all[i].URI = in.Table.URI
		if a.Index != nil {
			all[i].Policy = entry(in.Table.URI, indices)
		} else if a.line != "" {
			all[i].Policy = entry(in.Table.URI, []string{a.line})
		}
	}
	return all
}

// Hints are the little that can be told from the manifest alone.
func Hints(s *table.Snapshot, rules *policy.Rules) (hints []string) {
	for _, column := range unindexedVectors(s, rules) {
		hints = append(hints, fmt.Sprintf("the vectors in %q have no index, so each search reads them all; see %q",
			column, words.Command("lancekeeper", "advise", s.URI)))
	}
	return hints
}

// Large reports whether a table is large enough for an index.
func Large(s *table.Snapshot) bool {
	rows, _ := s.Rows()
	return rows >= leastRows
}

func indexed(s *table.Snapshot, rules *policy.Rules, column string, serves func(family string) bool) bool {
	built := func(x table.Index) bool { return slices.Contains(x.Columns, column) && serves(x.Type) }
	declared := func(x policy.Index) bool {
		return strings.ReplaceAll(x.Column, "`", "") == column && serves(lance.Family(x.Type))
	}
	return slices.ContainsFunc(s.Indices, built) || slices.ContainsFunc(rules.Indices, declared)
}

func unindexedVectors(s *table.Snapshot, rules *policy.Rules) (columns []string) {
	const leastDimensions = 16 // shorter lists are mostly points or boxes
	for _, c := range s.Columns {
		var dimensions int
		_, _ = fmt.Sscan(c.Type[strings.LastIndexByte(c.Type, ':')+1:], &dimensions)
		if dimensions < leastDimensions || !Large(s) || indexed(s, rules, c.Path, func(string) bool { return true }) {
			continue
		}
		_, possible := plan.VectorIndexSize(s, c.Path)
		if possible {
			columns = append(columns, c.Path)
		}
	}
	return columns
}

func (in Input) index(column string, trial Trial, evidence string) Advice {
	rows, _ := in.Table.Rows()
	traffic := in.traffic()
	x := &Index{Column: column, Type: trial.Type, Bytes: int64(trial.Size.Of(float64(rows)))}
	if indexed(in.Table, in.Rules, column, func(string) bool { return true }) {
		x.Name = column + "_" + x.Type
	}
	x.FootprintBytes = plan.Footprint(in.Table, &in.Rules.Settings, in.Engine, lance.Family(x.Type), trial.Size, traffic)
	reason := fmt.Sprintf("%s. The index takes %s", evidence, words.Bytes(x.Bytes))
	if traffic.Rows > 0 {
		reason += fmt.Sprintf(", and %s of disk at %s an hour, a cooldown of %s and a keep of %s", words.Bytes(x.FootprintBytes),
			words.Count(int64(traffic.Rows*time.Hour.Seconds()), "row"),
			words.Span(in.Rules.Cooldown(policy.OptimizeIndices)), words.Span(in.Rules.Keep()))
	}
	return Advice{Reason: reason, Index: x}
}

// traffic leaves out the first write, which took no time. After a pause longer than the writes lasted, it counts the pause too.
func (in Input) traffic() (t plan.Traffic) {
	if len(in.Writes) < 3 {
		return t
	}
	first := in.Writes[0].Time
	span := in.Writes[len(in.Writes)-1].Time.Sub(first)
	if in.Now.Sub(first) > 2*span {
		span = in.Now.Sub(first)
	}
	for _, w := range in.Writes[1:] {
		rate := float64(w.Added) / max(span, time.Second).Seconds()
		t.Commits += 1 / max(span, time.Second).Seconds()
		t.Rows += rate
		if w.Moves {
			t.Replacing += rate
		}
	}
	return t
}

func (in Input) history() []Advice {
	if in.Inherited < leastBytes {
		return nil
	}
	keep := BestKeep(in.FreeWithKeep, 0)
	reason := fmt.Sprintf("%s are in versions from before lancekeeper first saw the table, which stay until keep is set",
		words.Bytes(in.Inherited))
	if keep == "" {
		keep = words.Span(in.Rules.Keep())
	} else {
		reason += fmt.Sprintf(". This frees %s at once", words.Bytes(in.FreeWithKeep[keep]))
	}
	return []Advice{{Reason: reason, line: "prune: {keep: " + keep + "}"}}
}

// BestKeep returns the longest keep that frees at least half of what any would, beyond what goes anyway. It is "" if none frees more.
func BestKeep(freeWithKeep map[string]int64, anyway int64) (best string) {
	if len(freeWithKeep) == 0 {
		return ""
	}
	gain := slices.Max(slices.Collect(maps.Values(freeWithKeep))) - anyway
	var longest time.Duration
	for keep, bytes := range freeWithKeep {
		length, _ := policy.ParseDuration(keep)
		if gain > 0 && 2*(bytes-anyway) >= gain && length > longest {
			longest = length
			best = keep
		}
	}
	return best
}

// conflicts are the settings that work against the policy.
func (in Input) conflicts() (found []Advice) {
	if !Large(in.Table) && in.Table.Summary().Bytes < leastBytes {
		return nil
	}
	for _, fight := range []struct{ prefix, harm string }{
		{"lance.auto_cleanup.", "lets any commit remove versions that prune.keep and stale handles rely on"},
		{"lance.compaction.", "is overridden by the policy, so the application's own compactions and ours undo each other"},
	} {
		var keys []string
		for _, key := range slices.Sorted(maps.Keys(in.Table.Config)) {
			if strings.HasPrefix(key, fight.prefix) {
				keys = append(keys, fmt.Sprintf("%q", key))
			}
		}
		if keys != nil {
			found = append(found, Advice{Reason: fmt.Sprintf("the table's own %s* %s. No policy line helps; in Python run "+
				"lance.dataset(uri).delete_config_keys([%s])", fight.prefix, fight.harm, strings.Join(keys, ", "))})
		}
	}
	defers := in.Rules.OldestClient != "" && in.Rules.Compact.Defer != policy.DeferNever
	if in.AppOptimizes && defers && !in.Rules.OldestClient.Has(lance.RefusesUnsafeCompaction) {
		reason := "the application compacts this table itself, which before Lance 15 loses rows that await a deferred remap"
		found = append(found, Advice{Reason: reason, line: "compact: {defer_index_remap: false}"})
	}
	if in.AppOptimizes && in.Rules.Snapshots != (policy.SnapshotCounts{}) {
		found = append(found, Advice{Reason: "the application's own optimize() can fail on old snapshots. Take those calls out"})
	}
	return found
}
