package table

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"lancekeeper/internal/store"
)

// Written measures what a step has added to the table between two versions: the outputs that it
// named, and its commits with their new index directories. What cannot be measured counts as nothing.
func (t *Table) Written(ctx context.Context, planned, latest *Snapshot, outputs []string) (bytes int64) {
	outputs = slices.Clone(outputs)
	known := map[uuid.UUID]bool{}
	for _, id := range planned.SegmentIDs() {
		known[id] = true
	}
	first, _ := FindVersion(latest.Versions, planned.Version+1)
	for _, v := range latest.Versions[first:] {
		commit, err := t.Commit(ctx, v)
		if err != nil || !commit.Change.Upkeep && !commit.Change.Seal {
			continue
		}
		bytes += v.Size + commit.transactionBytes
		for _, id := range commit.Segments {
			if !known[id] {
				known[id] = true
				outputs = append(outputs, indicesDir+"/"+id.String())
			}
		}
	}
	slices.Sort(outputs)
	var sizes atomic.Int64
	var measures errgroup.Group
	measures.SetLimit(store.Parallel)
	for _, name := range slices.Compact(outputs) {
		measures.Go(func() error {
			sizes.Add(OutputSize(ctx, t.store, name, planned.HasPayloads()))
			return nil
		})
	}
	_ = measures.Wait() // none fails
	return bytes + sizes.Load()
}

// OutputSize measures what RemoveOutput would remove. Payloads says that a data file may have some.
func OutputSize(ctx context.Context, s store.Store, name string, payloads bool) (bytes int64) {
	isIndex := strings.HasPrefix(name, indicesDir+"/")
	if isIndex || payloads {
		use, _ := s.Usage(ctx, strings.TrimSuffix(name, ".lance"))
		bytes += use.Bytes
	}
	if !isIndex {
		file, _ := s.Stat(ctx, name)
		bytes += file.Size
	}
	return bytes
}
