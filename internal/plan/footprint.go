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

// Traffic is the commits and the rows that are written in a second, and the part of those that replace others.
type Traffic struct{ Commits, Rows, Replacing float64 }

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
	retained := retention(settings, t.Commits+commitsPerUpdate/interval)
	updates := retained / interval
	batch := max(int64(t.Rows*interval), 1)
	rowBytes := float64(pick.LiveBytes(s.Fragments)) / float64(max(live, 1))
	x := playedIndex{size: size, rowBytes: rowBytes, segments: []playedSegment{{rows: live}}}
	share := indexShare(s) + size.Of(float64(batch))/max(float64(batch)*rowBytes, 1)
	allowance := earlyAllowance(share) / float64(len(s.Indices)+1)
	played := int(min(max(updates, 100), mostUpdates))
	for range played {
		merge := len(x.segments)
		if engine.KeepsSegments(family) {
			merge = x.toMerge(batch, allowance, int(o.MaxSegments))
		}
		x.update(batch, merge)
		// Rows that replace others leave the table as large as it was.
		x.segments[0].rows -= min(int64(t.Replacing*interval), x.segments[0].rows-1)
	}
	// Each row is remapped about once more when its fragment merges, and all are at each reclaim.
	remapped := size.Row * retained * (t.Rows + t.Replacing/max(settings.Compact.DeletedRatio, 0.01))
	return int64(size.Of(float64(live)) + x.written/float64(played)*updates + remapped)
}

// commitsPerUpdate counts the compaction ahead of an update, which reserves its ids first.
const commitsPerUpdate = 3

// retention is the seconds that a replaced version stays on average: keep, and half the time between two prunes.
func retention(settings *policy.Settings, commits float64) float64 {
	keep := settings.Prune.Keep
	between := settings.CooldownOf(policy.Prune)
	if commits*keep.Seconds() > tuning.ShortHistory {
		between = max(between, keep/tuning.RetainedPerPruned)
	}
	return (keep + between/2).Seconds()
}

type playedIndex struct {
	size     IndexSize
	rowBytes float64
	segments []playedSegment
	written  float64
}

// playedSegment has tinyRows of its rows in fragments that are compacted right after a merge.
type playedSegment struct{ rows, tinyRows int64 }

func (x *playedIndex) toMerge(batch int64, allowance float64, limit int) int {
	var sizes []int64
	var covered float64
	for _, segment := range x.segments {
		sizes = append(sizes, segment.rows)
		covered += float64(segment.rows)
	}
	newest := float64(sizes[len(sizes)-1])
	rewrites := allowance * x.rowBytes * newest / x.size.Of(newest)
	return pick.Newest(sizes, batch, pick.FewestSegments(covered/float64(batch), rewrites, limit))
}

func (x *playedIndex) update(batch int64, merge int) {
	tiny := func(rows int64) int64 {
		if float64(rows)*x.rowBytes > tuning.TinyFragment {
			return 0
		}
		return rows
	}
	kept := len(x.segments) - merge
	merged := playedSegment{batch, tiny(batch)}
	for _, older := range x.segments[kept:] {
		merged.rows += older.rows
		merged.tinyRows += older.tinyRows
	}
	bytes := x.size.Of(float64(merged.rows))
	x.written += bytes
	if merged.tinyRows > batch && bytes <= max(tuning.TinyFragment, tuning.WholeRewrites*float64(merged.tinyRows)*x.rowBytes) {
		x.written += bytes // that compaction remaps the new segment
		merged.tinyRows = tiny(merged.tinyRows)
	}
	x.segments = append(x.segments[:kept], merged)
}
