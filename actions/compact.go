package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

const (
	// Lance batches by rows, and its 8,192 would be 8 GB of megabyte rows.
	batchBytes   = 16 << 20
	maxBatchRows = 8192
	// Copying keeps the pages as they are, so it suits only fragments whose
	// pages are of a good size already.
	copyFrom = 1 << 20
)

// compact leaves out the groups of any index that could not follow them.
func compact(ctx context.Context, t Target, step policy.Step) (Result, error) {
	result := Result{IndexErrors: map[string]error{}}
	for groups := step.Groups; len(groups) > 0; {
		done, err := t.Engine.Compact(ctx, t.at(t.Snapshot), describeGroups(groups, step.Lean), step.Defer)
		if err == nil {
			result.Compaction = done.Version
			result.Figures = compactionFigures(groups)
			return result, noteLostRows(ctx, t, groups, result)
		}
		obstacle, refused := engine.AsObstacle(err)
		x := findIndex(t.Snapshot, obstacle.Index)
		others := slices.DeleteFunc(slices.Clone(groups), func(group []table.Fragment) bool { return x.SegmentOf(group[0].ID) >= 0 })
		if !refused || len(others) == len(groups) {
			return result, err
		}
		result.IndexErrors[x.Name] = policy.Obstacle(t.Snapshot.URI, x, obstacle.Why)
		groups = others
	}
	return result, nil
}

func compactionFigures(groups [][]table.Fragment) map[string]int64 {
	var fragments, bytes, deleted int64
	for _, f := range slices.Concat(groups...) {
		fragments++
		bytes += f.LiveBytes()
		deleted += f.Deleted
	}
	return map[string]int64{
		"fragments_removed": fragments, "fragments_added": int64(len(groups)),
		"bytes_rewritten": bytes, "deleted_rows_dropped": deleted,
	}
}

var errLostRows = errors.New(`the compaction took rows out of it, as Lance does when it fails to open an index; ` +
	`"lancekeeper optimize-indices" puts them back`)

// noteLostRows finds the indices that opened before the rewrite, and then not at its commit.
func noteLostRows(ctx context.Context, t Target, groups [][]table.Fragment, result Result) error {
	moved := slices.DeleteFunc(slices.Concat(groups...), func(f table.Fragment) bool { return f.Live() == 0 })
	var after *table.Snapshot
	for _, x := range t.Snapshot.Indices {
		for _, segment := range x.Segments {
			touched := slices.ContainsFunc(moved, func(f table.Fragment) bool { return segment.Fragments.Contains(f.ID) })
			if !touched || !policy.FollowsRows(x) {
				continue
			}
			if after == nil {
				var err error
				after, err = t.Table.ReadAt(ctx, result.Compaction)
				if err != nil {
					return fmt.Errorf("reading the compacted table: %w", err)
				}
			}
			if leftBehind(segment, findIndex(after, x.Name)) {
				result.IndexErrors[x.Name] = errLostRows
			}
		}
	}
	return nil
}

// leftBehind reports whether a segment is still in an index, and has gained no fragment.
func leftBehind(before table.Segment, after table.Index) bool {
	return slices.ContainsFunc(after.Segments, func(s table.Segment) bool {
		return s.UUID == before.UUID && s.Fragments.AndCardinality(before.Fragments) == s.Fragments.GetCardinality()
	})
}

func describeGroups(groups [][]table.Fragment, lean bool) []engine.Group {
	described := make([]engine.Group, len(groups))
	for i, group := range groups {
		described[i] = describeGroup(group)
		if lean {
			described[i].BatchRows = max(described[i].BatchRows/8, 1)
		}
	}
	return described
}

func describeGroup(fragments []table.Fragment) engine.Group {
	var group engine.Group
	var bytes int64
	widest := int64(1)
	for _, f := range fragments {
		group.Fragments = append(group.Fragments, f.ID)
		bytes, widest = bytes+f.Bytes, max(widest, f.Bytes/max(f.Rows, 1))
	}
	group.BatchRows = min(max(batchBytes/widest, 1), maxBatchRows)
	group.Copy = bytes/int64(len(fragments)) >= copyFrom
	return group
}
