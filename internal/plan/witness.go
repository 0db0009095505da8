package plan

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/table"
)

// Lance looks for a write's conflicts only among the versions that still exist.
// A handle on a version that stays, below others that go, would so miss what
// those changed: its delete deletes nothing, or brings rows back. A witness is
// an expired version that stays because it is the last to tell of some change.
//
// A witness is itself a version that a handle may be on, so the compaction of its
// fragments is a witness too, and so on for ever. A seal ends that chain: it is
// one commit that changes no row, and names the fragments that they all tell of.

// witnesses are the expired versions that must stay.
type witnesses struct {
	// lasting tell of schema and index changes, which no seal can.
	lasting []uint64
	// sealable may go once a seal has named fragments.
	sealable  []uint64
	fragments []uint32
}

// testimony is what one version is the last to tell.
type testimony struct {
	// fragments is nil for none.
	fragments *roaring.Bitmap
	// rows is set for the last change of any rows, which a stale add_columns must meet.
	rows    bool
	lasting bool
}

// testimonies has one entry for each commit.
func testimonies(commits []*table.Commit) []testimony {
	all := make([]testimony, len(commits))
	later := map[table.Scope]bool{}
	laterFragments := roaring.New()
	laterIndices := map[string]bool{}
	for i, commit := range slices.Backward(commits) {
		if later[table.WholeTable] {
			break
		}
		change := commit.Change
		switch change.Scope {
		case table.WholeTable, table.AllFragments, table.ColumnList:
			all[i].lasting = !later[change.Scope]
		case table.SomeIndices:
			for _, name := range change.Indices {
				all[i].lasting = all[i].lasting || !laterIndices[name]
				laterIndices[name] = true
			}
		case table.SomeRows:
			if later[table.AllFragments] {
				break
			}
			all[i].rows = !later[table.SomeRows]
			for _, id := range change.Fragments {
				if laterFragments.CheckedAdd(id) {
					all[i].add(id)
				}
			}
		case table.Settings:
		}
		later[change.Scope] = true
	}
	return all
}

func (t *testimony) add(fragment uint32) {
	if t.fragments == nil {
		t.fragments = roaring.New()
	}
	t.fragments.Add(fragment)
}

// upTo returns the fragments that a version could have had, given the highest id that it knew.
func (t testimony) upTo(last int64) []uint32 {
	if t.fragments == nil {
		return nil
	}
	return slices.DeleteFunc(t.fragments.ToArray(), func(id uint32) bool { return int64(id) > last })
}

// witnesses finds none without the Proof.
func (p *planner) witnesses(expired []uint64) witnesses {
	var found witnesses
	if p.Proof == nil {
		return found
	}
	// Lance 15 compares the fragments themselves, but it too misses a change of an index.
	blind := !p.clientsHave(lance.SeesPrunedWrites)
	// These are the highest fragment ids of the versions that stay so far, with and without a seal.
	sealed := int64(-1)
	unsealed := int64(-1)
	for i, told := range testimonies(p.Proof.Commits) {
		version := p.Table.Versions[i].Number
		last := int64(p.Proof.Commits[i].LastFragment)
		_, expires := slices.BinarySearch(expired, version)
		switch {
		case !expires:
			sealed = max(sealed, last)
		case unsealed < 0:
			continue
		case told.lasting:
			found.lasting = append(found.lasting, version)
			sealed = max(sealed, last)
		case told.rows || blind && len(told.upTo(unsealed)) > 0:
			found.sealable = append(found.sealable, version)
			found.fragments = append(found.fragments, told.upTo(sealed)...)
		default:
			continue
		}
		unsealed = max(unsealed, last)
	}
	return found
}

// without returns the versions that are in none of the lists. All are in order.
func without(versions []uint64, lists ...[]uint64) []uint64 {
	return slices.DeleteFunc(slices.Clone(versions), func(version uint64) bool {
		return slices.ContainsFunc(lists, func(list []uint64) bool {
			_, listed := slices.BinarySearch(list, version)
			return listed
		})
	})
}
