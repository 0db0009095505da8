package table

import (
	"bytes"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// A write of some columns can replace them in place. The fragment then leaves the
// indices of those columns, but its former values stay in their files.

// Replaced reports whether some index may hold former values of a fragment.
func (s *Snapshot) Replaced(fragment uint32) bool {
	return slices.ContainsFunc(s.Indices, func(x Index) bool { return slices.Contains(x.Replaced, fragment) })
}

// findReplaced goes by the layout: such a fragment has the column in a file that was added later.
func (m *Manifest) findReplaced(x Index) (fragments []uint32) {
	if !slices.ContainsFunc(x.Segments, func(s Segment) bool { return !s.Fragments.IsEmpty() }) {
		return nil
	}
	d := &decoder{}
	indexed := func(id int32) bool { return slices.Contains(x.ColumnIDs, id) }
	holdsColumn := func(file field) bool { return slices.ContainsFunc(columnIDs(d, file.b, dataFileColumns), indexed) }
	for _, f := range m.Fragments {
		if f.severalFiles && x.SegmentOf(f.ID) < 0 && slices.ContainsFunc(d.all(f.raw, fragmentDataFile)[1:], holdsColumn) {
			fragments = append(fragments, f.ID)
		}
	}
	return fragments
}

// Overtook reports whether x lacked fragments of an earlier version, and each has since gone or
// had columns written anew. Lance then drops a segment that was built for them.
func (s *Snapshot) Overtook(earlier *Snapshot, x Index) bool {
	lacked := map[uint32]Fragment{}
	for _, f := range earlier.Fragments {
		if x.SegmentOf(f.ID) < 0 {
			lacked[f.ID] = f
		}
	}
	d := &decoder{}
	same := func(a, b field) bool { return bytes.Equal(a.b, b.b) }
	return len(lacked) > 0 && !slices.ContainsFunc(s.Fragments, func(f Fragment) bool {
		was, found := lacked[f.ID]
		return found && slices.EqualFunc(d.all(was.raw, fragmentDataFile), d.all(f.raw, fragmentDataFile), same)
	})
}

// subtree returns the ids of a column and of those below it. A data file may list only the leaves.
func (m *Manifest) subtree(path string) (ids []int32) {
	for _, c := range m.Columns {
		if c.Path == path || strings.HasPrefix(c.Path, path+".") {
			ids = append(ids, c.id)
		}
	}
	return ids
}

func columnIDs(d *decoder, msg []byte, num protowire.Number) (ids []int32) {
	for _, list := range d.all(msg, num) {
		for _, id := range d.varints(list) {
			ids = append(ids, int32(id))
		}
	}
	return ids
}
