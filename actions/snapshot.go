package actions

import (
	"context"

	"lancekeeper/internal/plan"
)

func retag(ctx context.Context, t Target, work plan.Retag) (Result, error) {
	err := t.Engine.Retag(ctx, t.at(t.Snapshot), work.Name, work.Remove)
	if err != nil {
		return Result{}, err
	}
	result := Result{Figures: map[string]int64{"snapshots_removed": int64(len(work.Remove))}, Removed: work.Remove}
	if work.Name != "" {
		result.Figures["snapshots_taken"] = 1
	}
	return result, nil
}
