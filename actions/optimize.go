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

// optimizeIndices updates every index from the same version, so that their new
// segments cover the same fragments and a later compaction can join those.
func optimizeIndices(ctx context.Context, t Target, step policy.Step) (Result, error) {
	result := Result{IndexErrors: map[string]error{}}
	for jobs := batch(step.Indices); len(jobs) > 0; {
		job := jobs[0]
		jobs = jobs[1:]
		_, err := t.Engine.OptimizeIndices(ctx, t.at(t.Snapshot), job)
		killed := errors.Is(err, engine.ErrTimeout) || errors.Is(err, engine.ErrMemory)
		switch {
		case err == nil:
		case ctx.Err() != nil || errors.Is(err, engine.ErrUnavailable) || errors.Is(err, engine.ErrConflict):
			return result, err
		case len(job.Names) > 1 && !killed: // find out which index it was
			for _, name := range job.Names {
				single := job
				single.Names = []string{name}
				jobs = append(jobs, single)
			}
		case errors.Is(err, engine.ErrModels) && job.Merge > 0 && lacksRows(t.Snapshot, job.Names[0]):
			// One segment too many is better than rows left out.
			work := step.Indices[slices.IndexFunc(step.Indices, func(w policy.IndexWork) bool { return w.Name == job.Names[0] })]
			job.Merge = min(job.Merge-1, work.Merge-work.Optional)
			jobs = append(jobs, job)
		default:
			for _, name := range job.Names {
				result.IndexErrors[name] = err
			}
		}
	}

	after, err := t.Table.Read(ctx)
	if err != nil {
		return result, err
	}
	var updated, rows int64
	for _, work := range step.Indices {
		if result.IndexErrors[work.Name] != nil {
			continue
		}
		before := findIndex(t.Snapshot, work.Name)
		if untouched(before, findIndex(after, work.Name)) {
			result.IndexErrors[work.Name] = errors.New("the engine passed over it, as it does with an index that it cannot open; rebuild the index")
			continue
		}
		added, _ := t.Snapshot.Unindexed(before)
		updated, rows = updated+1, max(rows, added)
	}
	result.Figures = map[string]int64{"indices_updated": updated, "rows_indexed": rows}
	return result, nil
}

// batch puts indices that need the same work into one job, and so one commit.
func batch(indices []policy.IndexWork) []engine.Optimize {
	var shared, alone []engine.Optimize
	for _, work := range indices {
		job := engine.Optimize{Names: []string{work.Name}, Merge: work.Merge, Retrain: work.Retrain, StopWords: work.StopWords}
		i := slices.IndexFunc(shared, func(o engine.Optimize) bool { return o.Merge == job.Merge && o.Retrain == job.Retrain })
		switch {
		case work.Alone || work.StopWords != nil:
			alone = append(alone, job)
		case i >= 0:
			shared[i].Names = append(shared[i].Names, work.Name)
		default:
			shared = append(shared, job)
		}
	}
	return append(shared, alone...)
}

func findIndex(s *table.Snapshot, name string) table.Index {
	if i := slices.IndexFunc(s.Indices, func(x table.Index) bool { return x.Name == name }); i >= 0 {
		return s.Indices[i]
	}
	return table.Index{}
}

func lacksRows(s *table.Snapshot, name string) bool {
	rows, _ := s.Unindexed(findIndex(s, name))
	return rows > 0
}

func untouched(before, after table.Index) bool {
	return slices.EqualFunc(before.Segments, after.Segments, func(a, b table.Segment) bool { return a.UUID == b.UUID })
}

func indexError(name string, err error) error { return fmt.Errorf("index %q: %w", name, err) }
