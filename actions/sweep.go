package actions

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"syscall"

	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// localSweepers is how many removals wait for the disk at once.
const localSweepers = 8

// sweep removes directories that no manifest named a moment ago. None can be
// named again: a restore or a branch starts from a retained manifest, and a
// build that commits has written within the grace period.
func sweep(ctx context.Context, t Target, step policy.Step) (Result, error) {
	if t.Guard != nil { // there is no worker to ask
		err := t.Guard.Confirm(ctx)
		if err != nil {
			return Result{}, err
		}
	}
	files, workers := t.Table.Store(), localSweepers
	if bucket, ok := files.(store.Bucket); ok {
		files, workers = bucket.Paced(step.DeleteRate), 1
	}
	gone := make([]bool, len(step.Dirs))
	var next, failed atomic.Int64
	var firstFailure error
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			var err error
			for i := next.Add(1) - 1; i < int64(len(gone)) && ctx.Err() == nil && !errors.Is(err, store.ErrUnreachable); i = next.Add(1) - 1 {
				if gone[i], err = removeOrphan(ctx, files, step.Dirs[i]); err != nil && failed.Add(1) == 1 {
					firstFailure = err
				}
			}
		})
	}
	group.Wait()

	var result Result
	var removed, bytes int64
	for i, dir := range step.Dirs {
		if gone[i] {
			removed, bytes = removed+1, bytes+dir.Bytes
			if len(result.Removed) < maxRemoved {
				result.Removed = append(result.Removed, table.IndexDir(dir.UUID))
			}
		}
	}
	result.Figures = map[string]int64{"directories_removed": removed, "bytes_removed": bytes}
	if firstFailure != nil {
		return result, fmt.Errorf("%d directories could not be removed, the first: %w", failed.Load(), firstFailure)
	}
	return result, ctx.Err()
}

// removeOrphan spares a directory that has changed since it was judged.
func removeOrphan(ctx context.Context, s store.Store, dir table.Orphan) (gone bool, err error) {
	name := table.IndexDir(dir.UUID)
	if dir.Empty {
		err = s.RemoveEmpty(ctx, name)
	} else {
		var now store.Usage
		if now, err = s.Usage(ctx, name); err == nil && !now.Newest.Equal(dir.Newest) {
			return false, nil
		} else if err == nil {
			err = s.RemoveTree(ctx, name)
		}
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTEMPTY) {
		return false, nil
	}
	return err == nil, err
}
