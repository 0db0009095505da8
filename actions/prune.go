package actions

import (
	"context"
	"fmt"

	"lancekeeper/internal/plan"
	"lancekeeper/internal/store"
)

// prune leaves it to Lance to find the files that only the versions use. Lance
// reads tags and branches again, so one made since the plan is respected.
func prune(ctx context.Context, t Target, work plan.Prune) (Result, error) {
	// After a power cut, only old versions might otherwise be whole.
	synced, err := store.Sync(ctx, t.Table.Store(), t.Snapshot.Files())
	if err != nil {
		return Result{}, fmt.Errorf("syncing the latest version to disk: %w", err)
	}
	var sealErr error
	if work.Seal != nil {
		_, sealErr = t.Engine.Seal(ctx, t.at(t.Snapshot), work.Seal.Fragments)
	}
	if sealErr != nil {
		sealErr = fmt.Errorf("committing the seal: %w", sealErr)
		work = work.Unsealed()
	}
	if len(work.Versions) == 0 {
		return Result{}, sealErr
	}
	t.On = t.Pruner // a cleanup commits nothing, and older releases delete too much
	done, err := t.Engine.PrunePaced(ctx, t.at(t.Snapshot), work.Versions, work.Rate)
	if err != nil {
		return Result{}, err
	}
	return Result{
		Figures: map[string]int64{"versions_removed": done.Versions, "bytes_removed": done.Bytes, "files_synced": int64(synced)},
		Removed: versionRanges(work.Versions),
	}, sealErr
}

func versionRanges(versions []uint64) []string {
	var ranges []string
	for len(versions) > 0 && len(ranges) < maxRemoved {
		n := 1
		for n < len(versions) && versions[n] == versions[n-1]+1 {
			n++
		}
		if n == 1 {
			ranges = append(ranges, fmt.Sprintf("version %d", versions[0]))
		} else {
			ranges = append(ranges, fmt.Sprintf("versions %d-%d", versions[0], versions[n-1]))
		}
		versions = versions[n:]
	}
	return ranges
}
