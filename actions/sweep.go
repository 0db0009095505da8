package actions

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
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
	files, workers := t.Table.Store(), localSweepers
	if bucket, ok := files.(store.Bucket); ok {
		files, workers = bucket.Paced(step.DeleteRate), 1
	}
	var done sweepTally
	var next atomic.Int64
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(step.Dirs)) && ctx.Err() == nil; i = next.Add(1) - 1 {
				gone, err := removeOrphan(ctx, files, step.Dirs[i])
				if done.add(step.Dirs[i], gone, err); errors.Is(err, store.ErrUnreachable) {
					return
				}
			}
		})
	}
	group.Wait()

	slices.Sort(done.names)
	result := Result{Removed: done.names, Figures: map[string]int64{"directories_removed": done.removed, "bytes_removed": done.bytes}}
	if done.firstFailure != nil {
		return result, fmt.Errorf("%d directories could not be removed, the first: %w", done.failed, done.firstFailure)
	}
	return result, ctx.Err()
}

type sweepTally struct {
	mu                     sync.Mutex
	removed, bytes, failed int64
	names                  []string
	firstFailure           error
}

func (s *sweepTally) add(dir table.Orphan, gone bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		if s.failed++; s.firstFailure == nil {
			s.firstFailure = err
		}
	}
	if gone {
		s.removed, s.bytes = s.removed+1, s.bytes+dir.Bytes
		if len(s.names) < maxRemoved {
			s.names = append(s.names, table.IndexDir(dir.UUID))
		}
	}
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
