package table

import (
	"cmp"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
)

// This file finds what old Lance releases wrote wrongly. Lance repairs some of
// it during any commit, and so pulls the ground from under a rewrite that it
// planned before.

const (
	// Not just any write: an append loses its own columns to the repair of field ids.
	emptyWrite = `repair it with delete("false") in a current Lance, before any other write`
	copyRows   = "restore an earlier version, or copy the rows to a new table"
)

func (s *Snapshot) findFlaw() string {
	return cmp.Or(s.fragmentFlaw(), s.columnFlaw(), s.formatFlaw(), s.indexFlaw())
}

func (s *Snapshot) fragmentFlaw() string {
	ids := make([]uint32, len(s.Fragments))
	for i, f := range s.Fragments {
		ids[i] = f.ID
		// Writers that did not give their release could leave deleted rows out of the count.
		if f.uncounted || f.Rows == 0 && s.Writer.Major() == 0 || s.Writer == "" {
			return fmt.Sprintf("the row counts of fragment %d are unknown, as its old writer cannot be trusted with them; %s", f.ID,
				emptyWrite)
		}
		if f.repeatsColumn {
			return fmt.Sprintf("two data files of fragment %d have the same field id, so queries may give a dropped column's values "+
				"and a compaction would lose columns; %s", f.ID, emptyWrite)
		}
	}
	if repeats(ids) {
		return "two fragments have the same id; " + copyRows
	}
	return ""
}

func (s *Snapshot) columnFlaw() string {
	if s.blobDataset {
		return "it keeps blobs in a second dataset, which Lance no longer reads; copy the rows to a new table with their writer"
	}
	ids := make([]int32, len(s.Columns))
	for i, c := range s.Columns {
		ids[i] = c.id
	}
	if repeats(ids) {
		return "two columns have the same field id; " + copyRows
	}
	return ""
}

func (s *Snapshot) formatFlaw() string {
	var legacyFiles, newFiles bool
	for _, f := range s.Fragments {
		legacyFiles = legacyFiles || f.legacyFiles
		newFiles = newFiles || f.newFiles
	}
	if legacyFiles && newFiles {
		return "it mixes data files of the legacy and the current format; " + copyRows
	}
	if newFiles && s.dataFormat == "0.1" {
		return "its manifest gives the legacy format for data files of the current one; " + emptyWrite
	}
	return ""
}

func (s *Snapshot) indexFlaw() string {
	covered := map[string]*roaring.Bitmap{}
	for _, e := range s.entries {
		if e.system() {
			continue
		}
		if e.Fragments == nil {
			return fmt.Sprintf("index %q does not record which fragments it covers; rebuild it", e.name)
		}
		if s.miscountsCoverage() {
			return fmt.Sprintf("index %q may record the wrong fragments, as Lance before 0.8.15 did; %s", e.name, emptyWrite)
		}
		earlier := cmp.Or(covered[e.name], roaring.New())
		if earlier.Intersects(e.Fragments) && roaring.And(earlier, e.Fragments).Intersects(s.liveFragments()) {
			return fmt.Sprintf("two segments of index %q claim the same fragment; rebuild it", e.name)
		}
		earlier.Or(e.Fragments)
		covered[e.name] = earlier
	}
	return ""
}

func (m *Manifest) miscountsCoverage() bool {
	var minor, patch int
	_, err := fmt.Sscanf(string(m.Writer), "0.%d.%d", &minor, &patch)
	return m.library == "lance" && err == nil && (minor < 8 || minor == 8 && patch < 15)
}
