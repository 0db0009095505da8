package actions

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"

	"lancekeeper/internal/plan"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// localSweepers is how many removals wait for the disk at once.
const localSweepers = 8

// sweep removes directories that no manifest named a moment ago. None can be
// named again: a restore or a branch starts from a retained manifest, and a
// build that commits has written within the grace period.
func sweep(ctx context.Context, t Target, work plan.Sweep) (Result, error) {
	if t.Guard != nil { // there is no worker to ask
		err := t.Guard.Confirm(ctx)
		if err != nil {
			return Result{}, err
		}
	}
	files := t.Table.Store()
	var group errgroup.Group
	group.SetLimit(localSweepers)
	bucket, remote := files.(store.Bucket)
	if remote {
		files = bucket.Paced(work.Rate)
		group.SetLimit(1)
	}
	gone := make([]bool, len(work.Dirs))
	var failed atomic.Int64
	var unreachable atomic.Bool
	for i, dir := range work.Dirs {
		if ctx.Err() != nil || unreachable.Load() {
			break
		}
		group.Go(func() (err error) {
			gone[i], err = removeOrphan(ctx, files, dir)
			if err != nil {
				failed.Add(1)
				unreachable.Store(errors.Is(err, store.ErrUnreachable))
			}
			return err
		})
	}
	err := group.Wait()
	result := countRemovals(work.Dirs, gone)
	if err != nil {
		return result, fmt.Errorf("%d directories could not be removed, the first: %w", failed.Load(), err)
	}
	return result, ctx.Err()
}

func countRemovals(dirs []table.Orphan, gone []bool) Result {
	result := Result{Figures: map[string]int64{"directories_removed": 0, "bytes_removed": 0}}
	for i, dir := range dirs {
		if !gone[i] {
			continue
		}
		result.Figures["directories_removed"]++
		result.Figures["bytes_removed"] += dir.Bytes
		if len(result.Removed) < maxRemoved {
			result.Removed = append(result.Removed, table.IndexDir(dir.UUID))
		}
	}
	return result
}

// removeOrphan spares a directory that has changed since it was judged.
func removeOrphan(ctx context.Context, s store.Store, dir table.Orphan) (gone bool, err error) {
	name := table.IndexDir(dir.UUID)
	if dir.Empty {
		return removal(s.RemoveEmpty(ctx, name))
	}
	now, err := s.Usage(ctx, name)
	if err != nil {
		return removal(err)
	}
	if !now.Newest.Equal(dir.Newest) {
		return false, nil
	}
	return removal(s.RemoveTree(ctx, name))
}

// removal takes it as no failure that another program was quicker.
func removal(err error) (gone bool, failure error) {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTEMPTY) {
		return false, nil
	}
	return err == nil, err
}
