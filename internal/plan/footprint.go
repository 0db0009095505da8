package plan

import (
	"time"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan/pick"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// IndexSize is what a segment of some index takes.
type IndexSize struct{ Segment, Row float64 }

// Of gives the size for so many rows.
func (s IndexSize) Of(rows float64) float64 { return s.Segment + s.Row*rows }

// Traffic is the rows that are written in a second, and the part of those that replace others.
type Traffic struct{ Rows, Replacing float64 }

// ScalarColumn returns a column's path as Lance parses it, or "" if it cannot have a BTree.
func ScalarColumn(s *table.Snapshot, path string) string {
	c, err := findColumn(s, path)
	if err != nil || !lance.IndexTypes[lance.BTree].Accepts.MatchString(c.Type) {
		return ""
	}
	return c.quoted
}

// VectorIndexSize is that of an ivf_pq index on its defaults. It is false for a column that cannot have one.
func VectorIndexSize(s *table.Snapshot, path string) (size IndexSize, possible bool) {
	c, err := findColumn(s, path)
	if err != nil || !lance.IndexTypes["ivf_pq"].Accepts.MatchString(c.Type) {
		return size, false
	}
	b := &Build{Build: policy.Build{Type: "ivf_pq", Params: map[string]any{}}}
	if fitVectors(b, c) != "" || b.Params["metric"] != nil {
		return size, false
	}
	rows, _ := s.Rows()
	// Each segment has its own copy of the centroids and the codes.
	vectors := max(rows/tuning.PartitionRows[b.Type], 1) + tuning.SampleRate
	return IndexSize{Segment: float64(vectors * c.width()), Row: float64(indexBytes(s, c, *b)) / float64(max(rows, 1))}, true
}

// Footprint predicts the disk that one more index takes for good: itself, and all the segments
// that its updates have replaced within prune.keep. It plays those updates through, as the planner would make them.
func Footprint(s *table.Snapshot, settings *policy.Settings, engine lance.Release, family string, size IndexSize, t Traffic) int64 {
	const mostUpdates = 20_000
	live, _ := s.Rows()
	if t.Rows == 0 {
		return int64(size.Of(float64(live)))
	}
	o := settings.OptimizeIndices
	filling := min(float64(o.MinUnindexedRows)/t.Rows, o.MaxDelay.Seconds())
	interval := max(settings.CooldownOf(policy.OptimizeIndices).Seconds(), filling, time.Millisecond.Seconds())
	// On average a version outlasts keep by half the time between two prunes.
	retained := (settings.Prune.Keep + settings.CooldownOf(policy.Prune)/2).Seconds()
	updates := retained / interval
	batch := max(int64(t.Rows*interval), 1)
	limit := int(o.MaxSegments)
	rowBytes := float64(pick.LiveBytes(s.Fragments)) / float64(max(live, 1))
	rewrites := tuning.EarlyMerges / float64(len(s.Indices)+1) * rowBytes * float64(live) / size.Of(float64(live))

	segments := []int64{live}
	played := int(min(max(updates, 100), mostUpdates))
	var written float64
	for range played {
		merge := len(segments)
		if engine.KeepsSegments(family) {
			merge = pick.Newest(segments, batch, pick.FewestSegments(float64(live)/float64(batch), rewrites, limit))
		}
		rows := batch
		for _, older := range segments[len(segments)-merge:] {
			rows += older
		}
		segments = append(segments[:len(segments)-merge], rows)
		// Rows that replace others leave the table as large as it was.
		segments[0] -= min(int64(t.Replacing*interval), segments[0]-1)
		written += size.Of(float64(rows))
	}
	// Each row is remapped about once when its fragment merges, and all are at each reclaim.
	remapped := size.Row * retained * (t.Rows + t.Replacing/max(settings.Compact.DeletedRatio, 0.01))
	return int64(size.Of(float64(live)) + written/float64(played)*updates + remapped)
}
