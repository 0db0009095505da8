package actions

import (
	"context"
	"fmt"
	"slices"

	"lancekeeper/internal/store"
	"lancekeeper/policy"
)

// prune leaves it to Lance to find the files that only the versions use. Lance
// reads tags and branches again, so one made since the plan is respected.
func prune(ctx context.Context, t Target, step policy.Step) (Result, error) {
	// After a power cut, only old versions might otherwise be whole.
	synced, err := store.Sync(ctx, t.Table.Store(), t.Snapshot.Files())
	if err != nil {
		return Result{}, fmt.Errorf("syncing the latest version to disk: %w", err)
	}
	versions := step.Versions
	var sealErr error
	if step.Seal != nil {
		_, sealErr = t.Engine.Seal(ctx, t.at(t.Snapshot), step.Seal.Fragments)
	}
	if sealErr != nil { // as on a full disk, where the rest must still go
		sealErr = fmt.Errorf("committing the seal: %w", sealErr)
		versions = slices.DeleteFunc(slices.Clone(versions), func(version uint64) bool {
			_, witness := slices.BinarySearch(step.Seal.Versions, version)
			return witness
		})
	}
	if len(versions) == 0 {
		return Result{}, sealErr
	}
	done, err := t.Engine.PrunePaced(ctx, t.at(t.Snapshot), versions, step.DeleteRate)
	if err != nil {
		return Result{}, err
	}
	return Result{
		Figures: map[string]int64{"versions_removed": done.Versions, "bytes_removed": done.Bytes, "files_synced": int64(synced)},
		Removed: versionRanges(versions),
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
