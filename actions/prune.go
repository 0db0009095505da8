package actions

import (
	"context"
	"errors"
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
	result, err := removeLeftovers(ctx, t, work)
	result.Figures["files_synced"] = int64(synced)
	if err != nil || len(work.Versions) == 0 {
		return result, errors.Join(sealErr, err)
	}
	t.On = t.Pruner // a cleanup commits nothing, and older releases delete too much
	done, err := t.Engine.PrunePaced(ctx, t.at(t.Snapshot), work.Versions, work.Rate)
	if err != nil {
		return result, err
	}
	result.Figures["versions_removed"] = done.Versions
	result.Figures["bytes_removed"] += done.Bytes
	result.Removed = append(versionRanges(work.Versions), result.Removed...)
	return result, sealErr
}

func removeLeftovers(ctx context.Context, t Target, work plan.Prune) (Result, error) {
	result := Result{Figures: map[string]int64{"versions_removed": 0, "bytes_removed": 0}}
	if len(work.Leftovers) > 0 && t.Guard != nil { // there is no worker to ask
		err := t.Guard.Confirm(ctx)
		if err != nil {
			return result, err
		}
	}
	files := t.Table.Store()
	bucket, remote := files.(store.Bucket)
	if remote {
		files = bucket.Paced(work.Rate)
	}
	for _, file := range work.Leftovers {
		err := ctx.Err()
		if err == nil {
			err = files.Remove(ctx, file.Name)
		}
		if err != nil {
			return result, err
		}
		result.Figures["uncommitted_files_removed"]++
		result.Figures["bytes_removed"] += file.Size
		if len(result.Removed) < maxRemoved {
			result.Removed = append(result.Removed, file.Name)
		}
	}
	return result, nil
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
