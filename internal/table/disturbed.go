package table

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"
)

// Disturbed reports whether rows that await remap may have been through an
// ordinary compaction. That drops them from some indices without a trace.
func (s *Snapshot) Disturbed() bool { return len(s.disturbed()) > 0 }

// disturbed looks for a fragment that a deferred compaction made and that is
// gone from both the table and an index. Its rows would now be in a fragment
// with a higher id.
func (s *Snapshot) disturbed() []uuid.UUID {
	if s.Reuse == nil {
		return nil
	}
	live := s.liveFragments()
	lost := s.unexplained().ToArray()
	var suspects []uuid.UUID
	for _, x := range s.Indices {
		first := slices.IndexFunc(lost, func(id uint32) bool { return x.SegmentOf(id) < 0 })
		for _, segment := range x.Segments {
			if first >= 0 && roaring.And(segment.Fragments, live).IntersectsWithInterval(uint64(lost[first]), 1<<32) {
				suspects = append(suspects, segment.UUID)
			}
		}
	}
	return suspects
}

// unexplained returns the fragments that deferred compactions made, and that are gone for no known reason.
func (s *Snapshot) unexplained() *roaring.Bitmap {
	gone := roaring.New()
	for i := range s.Reuse.Versions {
		gone.Or(s.Reuse.destinations(i))
	}
	for _, version := range s.Reuse.Versions {
		for _, move := range version.Moves {
			gone.AndNot(move.Old)
		}
	}
	gone.AndNot(s.liveFragments())
	gone.AndNot(roaring.BitmapOf(s.emptied...))
	return gone
}

// findEmptied tells which of those a writer has emptied, which in a manifest looks just like a
// compaction. Where history no longer shows it, the doubt stays and costs a needless remap.
func (t *Table) findEmptied(ctx context.Context, s *Snapshot) ([]uint32, error) {
	if !s.Disturbed() {
		return nil, nil
	}
	var emptied []uint32
	open := s.unexplained()
	next := s.Version
	for i, v := range slices.Backward(s.Versions) {
		if open.IsEmpty() || v.Number != next || v.Number <= s.Reuse.Versions[0].Before {
			break
		}
		next--
		if t.cached(v) == nil {
			t.readCommits(ctx, s.Versions[max(i+1-readAhead, 0):i+1])
		}
		c, err := t.commit(ctx, v, nil)
		if errors.Is(err, fs.ErrNotExist) || errors.As(err, new(*DamagedError)) {
			break
		}
		if err != nil {
			return nil, err
		}
		if c.Change.Scope == WholeTable {
			break
		}
		for _, id := range c.Change.Fragments {
			if open.CheckedRemove(id) && !c.Compaction {
				emptied = append(emptied, id)
			}
		}
	}
	return emptied, nil
}
