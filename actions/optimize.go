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
	from, err := renewOldText(ctx, t, step.Indices, result)
	if err != nil {
		return result, err
	}
	ready := slices.DeleteFunc(slices.Clone(step.Indices), func(w policy.IndexWork) bool { return result.IndexErrors[w.Name] != nil })
	for jobs := batch(ready); len(jobs) > 0; {
		job := jobs[0]
		jobs = jobs[1:]
		_, err := t.Engine.OptimizeIndices(ctx, from, job)
		killed := errors.Is(err, engine.ErrTimeout) || errors.Is(err, engine.ErrMemory)
		switch {
		case err == nil:
		case endsStep(ctx, err):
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
		case !killed:
			result.IndexErrors[job.Names[0]] = withAdvice(ctx, t, job.Names[0], err)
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
			result.IndexErrors[work.Name] = fmt.Errorf("the engine passed over it, as it does with an index that it cannot open; %s",
				policy.RebuildAdvice(t.Snapshot.URI, before))
			continue
		}
		added, _ := t.Snapshot.Unindexed(before)
		updated, rows = updated+1, max(rows, added)
	}
	result.Figures = map[string]int64{"indices_updated": updated, "rows_indexed": rows}
	return result, nil
}

// endsStep reports whether an error is no fault of the index.
func endsStep(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, engine.ErrUnavailable) || errors.Is(err, engine.ErrConflict)
}

// renewOldText rebuilds the old segments of text indices that also have new
// ones, so that they can merge. It returns the version to go on from.
func renewOldText(ctx context.Context, t Target, indices []policy.IndexWork, result Result) (engine.Table, error) {
	from := t.at(t.Snapshot)
	for _, work := range indices {
		x := findIndex(t.Snapshot, work.Name)
		old := policy.OldText(x)
		if !slices.ContainsFunc(x.Segments, old) || !slices.ContainsFunc(x.Segments, func(s table.Segment) bool { return !old(s) }) {
			continue
		}
		segments := make([]engine.Segment, len(x.Segments))
		for i, s := range x.Segments {
			segments[i] = engine.Segment{UUID: s.UUID, Metadata: s.Metadata}
			if old(s) {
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
			result.IndexErrors[x.Name] = fmt.Errorf("%w; %s", err, policy.RebuildAdvice(t.Snapshot.URI, x))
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
		return fmt.Errorf("%w; %s", err, policy.RebuildAdvice(t.Snapshot.URI, x))
	}
	return err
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
