package actions

import (
	"context"
	"fmt"
	"slices"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/table"
)

func optimizeIndices(ctx context.Context, t Target, work plan.OptimizeIndices) (Result, error) {
	result := Result{IndexErrors: map[string]error{}}
	from, err := renew(ctx, t, work, result)
	if err != nil {
		return result, err
	}
	ready := slices.DeleteFunc(slices.Clone(work.Indices), func(u plan.IndexUpdate) bool { return result.IndexErrors[u.Name] != nil })
	batches := plan.OptimizeIndices{Indices: ready}.Batches()
	for i := 0; i < len(batches); i++ {
		_, err := t.Engine.OptimizeIndices(ctx, from, describeBatch(batches[i]))
		if err == nil {
			continue
		}
		if endsStep(ctx, err) {
			return result, err
		}
		batch, readErr := uncommitted(ctx, t, batches[i])
		if readErr != nil {
			return result, readErr
		}
		instead := batch.Instead(Ending(err))
		if len(instead) > 0 {
			batches = append(batches, instead...)
			continue
		}
		if !Ending(err).Killed() {
			err = withAdvice(ctx, t, batch[0].Name, err)
		}
		for _, update := range batch {
			result.IndexErrors[update.Name] = err
		}
	}
	return countUpdates(ctx, t, work, result)
}

// uncommitted returns what is left of a batch that has failed. On an old release it can take
// several commits, and to try one of those again would only conflict with it.
func uncommitted(ctx context.Context, t Target, batch plan.Batch) (plan.Batch, error) {
	now, err := t.Table.Read(ctx)
	if err != nil {
		return nil, err
	}
	left := slices.DeleteFunc(slices.Clone(batch), func(u plan.IndexUpdate) bool {
		return len(u.Renew) == 0 && !untouched(findIndex(t.Snapshot, u.Name), findIndex(now, u.Name))
	})
	if len(left) == 0 {
		return batch, nil
	}
	return left, nil
}

func describeBatch(batch plan.Batch) engine.Optimize {
	job := engine.Optimize{Merge: batch[0].Merge, Retrain: batch[0].Retrain, StopWords: batch[0].StopWords, Unlisted: batch[0].Mixed}
	job.InPlace = batch[0].InPlace
	for _, update := range batch {
		job.Names = append(job.Names, update.Name)
	}
	return job
}

// countUpdates also finds the indices that the engine has passed over without an error.
func countUpdates(ctx context.Context, t Target, work plan.OptimizeIndices, result Result) (Result, error) {
	after, err := t.Table.Read(ctx)
	if err != nil {
		return result, err
	}
	var updated, rows int64
	for _, update := range work.Indices {
		if result.IndexErrors[update.Name] != nil {
			continue
		}
		before := findIndex(t.Snapshot, update.Name)
		if untouched(before, findIndex(after, update.Name)) && !after.Overtook(t.Snapshot, before) {
			result.IndexErrors[update.Name] = fmt.Errorf("the engine passed over it, as it does with an index that it cannot open; %s",
				plan.RebuildAdvice(t.Snapshot.URI, before))
			continue
		}
		added, _ := t.Snapshot.Unindexed(before)
		updated++
		rows = max(rows, added)
	}
	result.Figures = map[string]int64{"indices_updated": updated, "rows_indexed": rows}
	return result, nil
}

// renew rebuilds the segments that could not merge as they are. It returns the version to go on from.
func renew(ctx context.Context, t Target, work plan.OptimizeIndices, result Result) (engine.Table, error) {
	from := t.at(t.Snapshot)
	for _, update := range work.Indices {
		if len(update.Renew) == 0 {
			continue
		}
		x := findIndex(t.Snapshot, update.Name)
		segments := make([]engine.Segment, len(x.Segments))
		for i, s := range x.Segments {
			segments[i] = engine.Segment{UUID: s.UUID, Metadata: s.Metadata}
			if slices.Contains(update.Renew, s.UUID) {
				segments[i].Rebuild = t.Snapshot.Covered(s)
			}
		}
		done, err := t.Engine.RebuildSegments(ctx, from, segments)
		switch {
		case err == nil:
			from.Version = done.Version
		case endsStep(ctx, err):
			return from, err
		default:
			result.IndexErrors[x.Name] = fmt.Errorf("%w; %s", err, plan.RebuildAdvice(t.Snapshot.URI, x))
		}
	}
	return from, nil
}

// withAdvice adds the mend to the error of an update, if the index proves to be damaged.
func withAdvice(ctx context.Context, t Target, name string, err error) error {
	x := findIndex(t.Snapshot, name)
	lookup := engine.Lookup{Index: name, Type: x.Type}
	for _, segment := range x.Segments {
		covered := t.Snapshot.Covered(segment)
		lookup.Fragments = append(lookup.Fragments, covered[:min(len(covered), 1)]...)
	}
	// A check that does not finish leaves the error as it is.
	problems, _ := t.Engine.Verify(ctx, t.at(t.Snapshot), engine.Checks{Lookups: []engine.Lookup{lookup}})
	if slices.ContainsFunc(problems, func(p engine.Problem) bool { return p.Index == name }) {
		return fmt.Errorf("%w; %s", err, plan.RebuildAdvice(t.Snapshot.URI, x))
	}
	return err
}

func findIndex(s *table.Snapshot, name string) table.Index {
	i := slices.IndexFunc(s.Indices, func(x table.Index) bool { return x.Name == name })
	if i < 0 {
		return table.Index{}
	}
	return s.Indices[i]
}

func untouched(before, after table.Index) bool {
	return slices.EqualFunc(before.Segments, after.Segments, func(a, b table.Segment) bool { return a.UUID == b.UUID })
}

func indexError(name string, err error) error { return fmt.Errorf("index %q: %w", name, err) }
