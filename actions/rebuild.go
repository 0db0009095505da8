package actions

import (
	"context"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/plan"
)

func rebuildIndices(ctx context.Context, t Target, work plan.RebuildIndices) (Result, error) {
	result, err := eachIndex(ctx, work.Names, func(i int) (engine.Described, error) {
		return t.Engine.RebuildIndex(ctx, t.at(t.Snapshot), work.Names[i])
	})
	result.Figures["indices_rebuilt"] = int64(len(result.Described))
	return result, err
}
