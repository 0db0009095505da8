// Package actions carries out one step of a plan.
package actions

import (
	"context"
	"fmt"
	"os"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// Target is a locked table, as the planner saw it.
type Target struct {
	Table    *table.Table
	Snapshot *table.Snapshot
	Engine   *engine.Engine
	Lock     *os.File
	// Dir and Guard are as in engine.Table.
	Dir   *os.File
	Guard engine.Guard
}

// at names the table at the version of s for the engine.
func (t Target) at(s *table.Snapshot) engine.Table {
	return engine.Table{
		URI: s.URI, Version: s.Version, StorageOptions: t.Table.Store().Options(),
		Lock: t.Lock, Dir: t.Dir, Guard: t.Guard,
	}
}

// Result is what a step did. A step that fails part way returns one too.
type Result struct {
	Figures map[string]int64
	// Compaction is the version of the compaction that the step committed, or 0.
	Compaction uint64
	// Removed names the first of the things that a deletion took.
	Removed []string
	// IndexErrors holds the indices that failed while the step went on.
	IndexErrors map[string]error
	// Described holds the indices that the step built or examined.
	Described map[string]policy.Described
}

// maxRemoved bounds the record of one deletion.
const maxRemoved = 1000

// Do carries out a step.
func Do(ctx context.Context, t Target, step policy.Step) (Result, error) {
	switch step.Action {
	case policy.Compact:
		return compact(ctx, t, step)
	case policy.CreateIndex:
		return createIndices(ctx, t, step)
	case policy.OptimizeIndices:
		return optimizeIndices(ctx, t, step)
	case policy.Remap:
		return remap(ctx, t, step)
	case policy.Prune:
		return prune(ctx, t, step)
	case policy.Sweep:
		return sweep(ctx, t, step)
	}
	return Result{}, fmt.Errorf("unknown action %q", step.Action)
}
