package table

import (
	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"
)

// Behind returns the segments that may still hold row addresses from before a
// deferred compaction. The reuse index must stay while there is one. Without
// DateReuse the answer is an estimate.
//
// A bitmap proves nothing, since any commit saves it translated. A segment is
// caught up only if it covers none of the moved rows, or was built after they
// moved. Old writers advance Built without translating; for them, set distrust.
func (s *Snapshot) Behind(distrust bool) map[uuid.UUID]bool {
	behind := map[uuid.UUID]bool{}
	if s.Reuse == nil {
		return behind
	}
	live := s.liveFragments()
	for i, version := range s.Reuse.Versions {
		moved := roaring.And(s.Reuse.destinations(i), live)
		for _, x := range s.Indices {
			for _, segment := range x.Segments {
				if segment.Fragments.Intersects(moved) && (distrust || segment.Built <= version.Before) {
					behind[segment.UUID] = true
				}
			}
		}
	}
	for _, id := range s.disturbed() {
		behind[id] = true
	}
	return behind
}

func (s *Snapshot) liveFragments() *roaring.Bitmap {
	live := roaring.New()
	for _, f := range s.Fragments {
		live.Add(f.ID)
	}
	return live
}

// Covered returns the live fragments that a segment covers.
func (s *Snapshot) Covered(segment Segment) []uint32 {
	return roaring.And(segment.Fragments, s.liveFragments()).ToArray()
}

// destinations returns every fragment that the rows moved by one reuse version
// have been in since.
func (r *Reuse) destinations(version int) *roaring.Bitmap {
	reached := roaring.New()
	for i, later := range r.Versions[version:] {
		for _, move := range later.Moves {
			if i == 0 || move.Old.Intersects(reached) {
				reached.Or(move.New)
			}
		}
	}
	return reached
}
