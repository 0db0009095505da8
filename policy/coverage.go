package policy

import (
	"fmt"
	"slices"
	"strings"

	"lancekeeper/internal/table"
)

// FollowsRows reports whether x keeps the rows that a compaction moves. Lance
// cannot remap the other types, or a JSON index that wraps one or has stable
// row ids, so those get their rows back from the next index update.
func FollowsRows(x table.Index) bool {
	switch x.Type {
	case table.BTree, table.Bitmap, table.LabelList, table.NGram, table.FullText, table.Vector, "minhashlsh":
		return true
	}
	// The writers that recorded no type had only types that follow.
	return x.Type == ""
}

// mayHaveLostRows tells rows that a compaction took out of x from fresh ones,
// which can wait. A segment goes on naming the fragments that were rewritten,
// except on stable row ids.
func (d *decision) mayHaveLostRows(x table.Index) bool {
	namesGone := func(s table.Segment) bool { return s.Fragments.GetCardinality() > uint64(len(d.snap.Covered(s))) }
	return !FollowsRows(x) && (d.snap.StableRowIDs() || slices.ContainsFunc(x.Segments, namesGone))
}

// immovable says why no compaction may move the rows that x covers, or "".
func (d *decision) immovable(x table.Index) string {
	if why := d.frozen(x); why != "" {
		return why
	}
	attempt := d.history.Attempts[IndexKey(x.Name)]
	if strings.HasPrefix(attempt.Error, obstacleText(x)) && attempt.Retry.After(d.time) && !d.ignoreCooldown {
		return fmt.Sprintf("index %q: %s", x.Name, attempt.Error)
	}
	if FollowsRows(x) {
		return ""
	}
	var mend string
	switch {
	case d.gates[OptimizeIndices].disabled:
		mend = "set optimize_indices.enabled to true"
	case len(d.indexNames) > 0 && !slices.Contains(d.indexNames, x.Name):
		mend = "add it to optimize_indices.index_names"
	case !d.Asked(OptimizeIndices) && !byPosition(x):
		// Queries lose little while a zonemap or bloom filter waits for its update.
		mend = `run "lancekeeper once", which does both`
	default:
		return ""
	}
	return fmt.Sprintf("the rows of index %q are not compacted: it would lose them, and no index update would follow; %s", x.Name, mend)
}

// obstacleText names a segment, so that it no longer fits once x is rebuilt.
func obstacleText(x table.Index) string {
	return fmt.Sprintf("its rows are not compacted, as segment %s and any others would lose them", x.Segments[0].UUID)
}

// Obstacle is the error for an index that the engine finds unable to follow its
// rows. While it is the index's last attempt, the planner leaves them in place.
func Obstacle(uri string, x table.Index, why string) error {
	return fmt.Errorf("%s: %s; %s", obstacleText(x), why, RebuildAdvice(uri, x))
}

// movedTypes had their details in another package for a short while, around Lance 0.36.
var movedTypes = []string{table.BTree, table.Bitmap, table.LabelList, table.NGram, table.ZoneMap, table.FullText}

// strayTypes counts the segments of x that have such details. Next to a segment
// of any other release they make every query on the column fail.
func strayTypes(x table.Index) (count int) {
	for _, segment := range x.Segments {
		if slices.Contains(movedTypes, x.Type) && strings.HasPrefix(segment.TypeURL(), "/lance.index.pb.") {
			count++
		}
	}
	return count
}

// OldText matches the segments of a text index from before Lance 0.39. Lance
// adds rows to such a segment, but never merges it with one that it wrote anew.
func OldText(x table.Index) func(table.Segment) bool {
	return func(s table.Segment) bool { return x.Type == table.FullText && s.Format == 0 }
}

// mixedTypes reports whether x has stray types next to others. A merge of all segments mends it.
func mixedTypes(x table.Index) bool {
	stray := strayTypes(x)
	return stray > 0 && stray < len(x.Segments)
}

// mixedIndices returns the indices with mixed types. Lance lists no index of a
// table that has one, so all other work on indices waits.
func (d *decision) mixedIndices() []table.Index {
	return slices.DeleteFunc(slices.Clone(d.snap.Indices), func(x table.Index) bool { return !mixedTypes(x) })
}

// MixedTypes reports whether Lance can list no index of the table until one has been merged.
func MixedTypes(s *table.Snapshot) bool { return slices.ContainsFunc(s.Indices, mixedTypes) }

func mixedText(x table.Index) string {
	return fmt.Sprintf("index %q has segments of different types, which makes its queries fail", x.Name)
}

// mendTypes merges each of the indices whole, whatever the thresholds.
func (d *decision) mendTypes(mixed []table.Index) Step {
	step := Step{Run: true, Rider: d.timesRun(OptimizeIndices) == 0}
	for _, x := range mixed {
		attempt := d.history.Attempts[IndexKey(x.Name)]
		if attempt.Retry.After(d.time) && !d.ignoreCooldown {
			reason := fmt.Sprintf("%s; backing off after: %s", mixedText(x), attempt.Error)
			return Step{Reason: reason, Alert: true, Next: attempt.Retry}
		}
		step.Indices = append(step.Indices, IndexWork{Name: x.Name, Merge: len(x.Segments), Alone: true})
		step.Bytes += d.load(x).written(len(x.Segments))
	}
	step.Reason = mixedText(mixed[0]) + "; " + describeWork(step.Indices)
	return step
}
