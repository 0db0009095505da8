package engine

import "context"

// TrialIndex is the size of an index on a sample of a column, built in memory.
type TrialIndex struct {
	// Type is "btree" or "bitmap", whichever suits the values.
	Type string `json:"type"`
	// A segment takes SegmentBytes, and RowBytes for each of its rows.
	SegmentBytes float64 `json:"segment_bytes"`
	RowBytes     float64 `json:"row_bytes"`
}

// TryIndex writes nothing to the table.
func (e *Engine) TryIndex(ctx context.Context, t Table, column string) (TrialIndex, error) {
	return Run[TrialIndex](ctx, e, "try_index", t, map[string]any{"column": column})
}

// MergeKeys returns the columns by which the given upserts may have found their rows. No commit records that.
func (e *Engine) MergeKeys(ctx context.Context, t Table, versions []uint64) ([]string, error) {
	return Run[[]string](ctx, e, "merge_keys", t, map[string]any{"versions": versions})
}
