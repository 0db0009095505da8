// Package actions carries out the work of one step, as the planner has chosen it.
package actions

import (
	"context"
	"errors"
	"fmt"
	"os"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/table"
)

// Target is a locked table, as the planner saw it.
type Target struct {
	Table    *table.Table
	Snapshot *table.Snapshot
	Engine   *engine.Engine
	// On is the release that commits, and Pruner the one that deletes. A zero value is the default engine.
	On, Pruner engine.Info
	Lock       *os.File
	// Dir and Guard are as in engine.Table.
	Dir   *os.File
	Guard engine.Guard
}

// at names the table at the version of s for the engine.
func (t Target) at(s *table.Snapshot) engine.Table {
	return engine.Table{
		URI: s.URI, Version: s.Version, StorageOptions: t.Table.Store().Options(),
		Lock: t.Lock, Dir: t.Dir, Guard: t.Guard,
	}.On(t.On)
}

// Result is what a step did. A step that fails part way returns one too.
type Result struct {
	Figures map[string]int64
	// Compactions, Lost and Carried are as in plan.Outcome.
	Compactions []uint64
	Lost        []plan.Group
	Carried     bool
	// Removed names the first of the things that a deletion took.
	Removed []string
	// IndexErrors holds the indices that failed while the step went on.
	IndexErrors map[string]error
	// Described holds the indices that the step built or examined.
	Described map[string]plan.Described
}

// maxRemoved bounds the record of one deletion.
const maxRemoved = 1000

// Do carries out some work.
func Do(ctx context.Context, t Target, work plan.Work) (Result, error) {
	switch work := work.(type) {
	case plan.Compact:
		return compact(ctx, t, work)
	case plan.CreateIndices:
		return createIndices(ctx, t, work)
	case plan.DescribeIndices:
		return describeIndices(ctx, t, work)
	case plan.OptimizeIndices:
		return optimizeIndices(ctx, t, work)
	case plan.RebuildIndices:
		return rebuildIndices(ctx, t, work)
	case plan.Remap:
		return remap(ctx, t, work)
	case plan.Retag:
		return retag(ctx, t, work)
	case plan.Prune:
		return prune(ctx, t, work)
	case plan.Sweep:
		return sweep(ctx, t, work)
	}
	return Result{}, fmt.Errorf("no action carries out %T", work)
}

// Ending gives the engine's errors the names that the planner goes by.
func Ending(err error) plan.Ending {
	switch {
	case err == nil:
		return plan.Succeeded
	case errors.Is(err, engine.ErrConflict):
		return plan.Conflict
	case errors.Is(err, engine.ErrMemory):
		return plan.OutOfMemory
	case errors.Is(err, engine.ErrTimeout):
		return plan.OutOfTime
	case errors.Is(err, engine.ErrModels):
		return plan.ModelsDiffer
	}
	return plan.Failed
}

// endsStep reports whether an error is no fault of the index at hand.
func endsStep(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, engine.ErrUnavailable) || errors.Is(err, engine.ErrConflict)
}
