package actions

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/table"
)

var errBehind = errors.New("the reuse index must stay")

const mostRemapRounds = 4

// remapper rebuilds the segments that may hold old row addresses, and then
// drops the reuse index. The table is right after each of its commits, so it
// can die anywhere.
type remapper struct {
	Target
	distrust bool
	// translate are the segments that need no rows to catch up.
	translate []uuid.UUID
	// rebuilt are the segments built here. They are caught up with the reuse
	// index as it was when the step began.
	rebuilt map[uuid.UUID]bool
}

func remap(ctx context.Context, t Target, work plan.Remap) (Result, error) {
	r := &remapper{Target: t, distrust: work.Distrust, translate: work.Translate, rebuilt: map[uuid.UUID]bool{}}
	for _, update := range work.StopWords {
		_, err := t.Engine.OptimizeIndices(ctx, t.at(t.Snapshot), describeBatch(plan.Batch{update}))
		if err != nil {
			return Result{}, indexError(update.Name, err)
		}
	}
	err := r.settle(ctx)
	// A fragment that writers have emptied can cast doubt on more segments than it did at first.
	for round := 1; round < mostRemapRounds && errors.Is(err, errBehind); round++ {
		err = r.settle(ctx)
	}
	result := Result{Figures: map[string]int64{"segments_rebuilt": int64(len(r.rebuilt))}}
	if err == nil {
		result.Figures["reuse_versions_dropped"] = int64(t.Snapshot.Reuse.Len())
	}
	return result, err
}

func (r *remapper) settle(ctx context.Context) error {
	snap, behind, err := r.read(ctx, 0)
	if err == nil {
		err = r.rebuild(ctx, snap, behind)
	}
	if err == nil {
		err = r.drop(ctx)
	}
	return err
}

// read returns a version of the table, and its segments that are not provably
// caught up.
func (r *remapper) read(ctx context.Context, version uint64) (*table.Snapshot, map[uuid.UUID]bool, error) {
	snap, err := r.Table.ReadAt(ctx, version)
	if err != nil {
		return nil, nil, err
	}
	if snap.Reuse == nil || snap.Reuse.UUID != r.Snapshot.Reuse.UUID {
		return nil, nil, fmt.Errorf("%w: the reuse index has changed", engine.ErrConflict)
	}
	err = r.Table.DateReuse(ctx, snap)
	if err != nil {
		return nil, nil, err
	}
	behind := snap.Behind(r.distrust)
	maps.DeleteFunc(behind, func(id uuid.UUID, _ bool) bool { return r.rebuilt[id] })
	return snap, behind, nil
}

// rebuild goes on past an index that fails, as the others may be missing rows.
func (r *remapper) rebuild(ctx context.Context, snap *table.Snapshot, behind map[uuid.UUID]bool) error {
	var failures []error
	// A translation takes the very reuse index that the segments are behind.
	translatable := snap.Reuse != nil && snap.Reuse.UUID == r.Snapshot.Reuse.UUID && !snap.Disturbed()
	for _, x := range snap.Indices {
		first := slices.IndexFunc(x.Segments, func(s table.Segment) bool { return behind[s.UUID] })
		if first < 0 {
			continue
		}
		// Lance appends what it commits. The later segments are committed again as
		// they are, or the large old one would count as the newest.
		var segments []engine.Segment
		for _, s := range x.Segments[first:] {
			entry, err := s.Translated()
			if err != nil {
				return err
			}
			segment := engine.Segment{UUID: s.UUID, Metadata: entry}
			covered := snap.Covered(s)
			if behind[s.UUID] {
				segment.Rebuild = covered
				segment.Translate = translatable && slices.Contains(r.translate, s.UUID)
			}
			if len(covered) > 0 {
				segments = append(segments, segment)
			}
		}
		done, err := r.Engine.RebuildSegments(ctx, r.at(snap), segments)
		if err != nil {
			failures = append(failures, indexError(x.Name, err))
		}
		for _, id := range done.Segments {
			r.rebuilt[id] = true
		}
	}
	return errors.Join(failures...)
}

// drop removes the reuse index if every segment is caught up. Lance would also
// do so too early, and queries would then silently lose rows.
func (r *remapper) drop(ctx context.Context) error {
	snap, behind, err := r.read(ctx, 0)
	if err != nil {
		return err
	}
	for _, x := range snap.Indices {
		if slices.ContainsFunc(x.Segments, func(s table.Segment) bool { return behind[s.UUID] }) {
			return fmt.Errorf("%w: a segment of index %q may still hold old row addresses", errBehind, x.Name)
		}
	}
	done, err := r.Engine.DropReuse(ctx, r.at(snap), snap.SegmentIDs())
	if err != nil || done.Version == done.Checked+1 {
		return err
	}
	return r.mend(context.WithoutCancel(ctx), done.Version)
}

// mend covers the instant between the worker's check and its commit. Lance
// rebases the drop onto whatever landed then, which could be another program's
// index that was begun before the compaction.
func (r *remapper) mend(ctx context.Context, dropped uint64) error {
	_, behind, err := r.read(ctx, dropped-1)
	if err != nil || len(behind) == 0 {
		return err
	}
	latest, err := r.Table.Read(ctx)
	if err != nil {
		return err
	}
	return r.rebuild(ctx, latest, behind)
}
