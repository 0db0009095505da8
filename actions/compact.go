package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/table"
)

// compact leaves out the groups of any index that could not follow them.
func compact(ctx context.Context, t Target, work plan.Compact) (Result, error) {
	result := Result{IndexErrors: map[string]error{}}
	for len(work.Groups) > 0 {
		done, err := t.Engine.Compact(ctx, t.at(t.Snapshot), describeGroups(work), work.Defer)
		if err == nil {
			result.Compaction = done.Version
			result.Figures = compactionFigures(work)
			return result, noteLostRows(ctx, t, work, result)
		}
		obstacle, refused := engine.AsObstacle(err)
		x := findIndex(t.Snapshot, obstacle.Index)
		rest := work.Around(x)
		if !refused || len(rest.Groups) == len(work.Groups) {
			return result, err
		}
		result.IndexErrors[x.Name] = plan.Obstacle(t.Snapshot.URI, x, obstacle.Why)
		work = rest
	}
	return result, nil
}

func compactionFigures(work plan.Compact) map[string]int64 {
	var fragments, bytes, deleted int64
	for _, f := range work.Fragments() {
		fragments++
		bytes += f.LiveBytes()
		deleted += f.Deleted
	}
	return map[string]int64{
		"fragments_removed": fragments, "fragments_added": int64(len(work.Groups)),
		"bytes_rewritten": bytes, "deleted_rows_dropped": deleted,
	}
}

var errLostRows = errors.New(`the compaction took rows out of it, as Lance does when it fails to open an index; ` +
	`"lancekeeper optimize-indices" puts them back`)

// noteLostRows finds the indices that opened before the rewrite, and then not at its commit.
func noteLostRows(ctx context.Context, t Target, work plan.Compact, result Result) error {
	moved := slices.DeleteFunc(work.Fragments(), func(f table.Fragment) bool { return f.Live() == 0 })
	var after *table.Snapshot
	for _, x := range t.Snapshot.Indices {
		for _, segment := range x.Segments {
			touched := slices.ContainsFunc(moved, func(f table.Fragment) bool { return segment.Fragments.Contains(f.ID) })
			if !touched || !lance.FollowsRows(x.Type) {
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

func describeGroups(work plan.Compact) []engine.Group {
	described := make([]engine.Group, len(work.Groups))
	for i, group := range work.Groups {
		described[i] = engine.Group{BatchRows: work.BatchRows(group), Copy: group.Copies()}
		for _, f := range group {
			described[i].Fragments = append(described[i].Fragments, f.ID)
		}
	}
	return described
}
