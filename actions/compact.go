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

// compact goes on past a job that loses to a writer. The step is a conflict only if nothing wins.
func compact(ctx context.Context, t Target, work plan.Compact) (Result, error) {
	result := Result{IndexErrors: map[string]error{}, Figures: map[string]int64{}}
	var conflict error
	for i, job := range work.Jobs() {
		var err error
		if i > 0 {
			t.Snapshot, err = t.Table.Read(ctx)
		}
		if err != nil {
			return result, err
		}
		err = runCompaction(ctx, t, job.At(t.Snapshot), &result)
		if errors.Is(err, engine.ErrConflict) && ctx.Err() == nil {
			conflict = err
		} else if err != nil {
			return result, err
		}
	}
	if len(result.Compactions) == 0 {
		return result, conflict
	}
	return result, nil
}

// runCompaction leaves out the groups of any index that could not follow them.
func runCompaction(ctx context.Context, t Target, job plan.Compact, result *Result) error {
	for len(job.Groups) > 0 {
		done, err := startCompaction(ctx, t, job)
		if err == nil || errors.Is(err, engine.ErrConflict) {
			job.Groups = result.noteGroups(job.Groups, done)
		}
		if err == nil {
			result.Compactions = append(result.Compactions, done.Version)
			return noteLostRows(ctx, t, job, done, result)
		}
		obstacle, refused := engine.AsObstacle(err)
		x := findIndex(t.Snapshot, obstacle.Index)
		if !refused || len(job.Around(x).Groups) == len(job.Groups) {
			return err
		}
		result.IndexErrors[x.Name] = plan.Obstacle(t.Snapshot.URI, x, obstacle.Why, obstacle.Fix)
		job = job.Around(x)
	}
	return nil
}

func startCompaction(ctx context.Context, t Target, job plan.Compact) (engine.Compacted, error) {
	groups := make([]engine.Group, len(job.Groups))
	for i, group := range job.Groups {
		groups[i] = engine.Group{Fragments: group.IDs(), BatchRows: job.BatchRows(group), Copy: group.Copies()}
	}
	if job.Carried > 0 {
		return t.Engine.CompactOverDeletes(ctx, t.at(t.Snapshot), groups, job.Defer, t.Snapshot.Reuse.Content())
	}
	return t.Engine.Compact(ctx, t.at(t.Snapshot), groups, job.Defer)
}

// noteGroups adds up the figures of a job, and returns the groups that it committed.
func (r *Result) noteGroups(groups []plan.Group, done engine.Compacted) (won []plan.Group) {
	for i, group := range groups {
		if !slices.Contains(done.Groups, i) {
			r.Lost = append(r.Lost, group)
			for _, f := range group {
				r.Figures["bytes_lost"] += f.LiveBytes()
			}
			continue
		}
		won = append(won, group)
		r.Figures["fragments_added"]++
		for _, f := range group {
			r.Figures["fragments_removed"]++
			r.Figures["bytes_rewritten"] += f.LiveBytes()
			r.Figures["deleted_rows_dropped"] += f.Deleted
		}
	}
	if done.Carried != nil {
		r.Carried = true
		r.Figures["deletes_carried"] += *done.Carried
	}
	return won
}

var errLostRows = errors.New(`the compaction took rows out of it, as Lance does when it fails to open an index; ` +
	`"lancekeeper optimize-indices" puts them back`)

// noteLostRows finds the indices that opened before the rewrite, and then not at its commit.
func noteLostRows(ctx context.Context, t Target, job plan.Compact, done engine.Compacted, result *Result) error {
	if done.Carried != nil && t.Snapshot.StableRowIDs() { // an index update is planned to follow
		return nil
	}
	moved := slices.DeleteFunc(job.Fragments(), func(f table.Fragment) bool { return f.Live() == 0 })
	var after *table.Snapshot
	for _, x := range t.Snapshot.Indices {
		for _, segment := range x.Segments {
			touched := slices.ContainsFunc(moved, func(f table.Fragment) bool { return segment.Fragments.Contains(f.ID) })
			if !touched || !lance.FollowsRows(x.Type) {
				continue
			}
			if after == nil {
				var err error
				after, err = t.Table.ReadAt(ctx, done.Version)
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
