package plan

import (
	"slices"

	"lancekeeper/internal/table"
)

// Replacements remembers the columns that were written anew in place. A compaction
// by another program leaves no sign of that in the manifest, and the former values in the indices.
type Replacements struct {
	// Columns has the last version that did so, by column id.
	Columns map[int32]uint64 `json:"columns"`
	// Forgotten has, by index, the version on which an update last allowed for that.
	Forgotten map[string]uint64 `json:"forgotten,omitempty"`
}

func (r *Replacements) note(version uint64, columns []int32) {
	for _, id := range columns {
		if r.Columns == nil {
			r.Columns = map[int32]uint64{}
		}
		r.Columns[id] = version
	}
}

func (r *Replacements) forget(index string, version uint64) {
	if r.Forgotten == nil {
		r.Forgotten = map[string]uint64{}
	}
	r.Forgotten[index] = version
}

func (p *planner) holdsFormerValues(x table.Index) bool {
	r := p.History.Replacements
	var last uint64
	for _, id := range x.ColumnIDs {
		last = max(last, r.Columns[id])
	}
	older := func(s table.Segment) bool { return s.Built < last }
	return len(x.Replaced) > 0 || last > r.Forgotten[x.Name] && slices.ContainsFunc(x.Segments, older)
}
