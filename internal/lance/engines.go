package lance

import (
	"maps"
	"math"
	"slices"
	"strings"
)

// StandIns has, for a major without a pylance, the one that keeps its tables. Lance 6 reads what 4 writes and
// writes what 4 reads, in the same index formats and with the same analyser, and so also what lies between.
var StandIns = map[int]int{5: 6}

// What a release may be trusted to do to its own tables. "make test-engines" holds every release to this file.

// never stands for a release that is yet to be seen.
const never = math.MaxInt

// family has the first major release that does each thing rightly with one type of index.
type family struct {
	// Before writes, an index that is built or updated over a gap in the fragments' ids loses rows.
	writes int
	// Before segments, an index of several makes upserts duplicate rows, optimize() fail, or a filtered text search lose rows.
	// A remap by Lance 0.39 gives one vector segment other partitions than the rest, and their merge then loses rows.
	segments int
	// A merge_insert of some columns rewrites them in place. Before inPlaceDelta a new segment then leaves the
	// former values in the index, and before inPlaceMerge a whole merge does too.
	inPlaceDelta, inPlaceMerge int
	// The rest are about tables with stable row ids. Before stableBuild the index gives wrong rows,
	// at once or after an upsert.
	stableBuild int
	// Before stableCompaction, queries through the index fail once rows have moved, or a search comes short
	// of its limit by the deleted rows that the index still has.
	stableCompaction int
	// Before stableUpdate, even a whole merge keeps what an upsert has replaced, or makes queries fail.
	stableUpdate int
}

var families = map[string]family{
	BTree:       {segments: 8, inPlaceDelta: 15, inPlaceMerge: 3, stableBuild: 7, stableCompaction: 4, stableUpdate: 9},
	Bitmap:      {segments: 8, inPlaceDelta: 15, inPlaceMerge: 9, stableBuild: 7, stableCompaction: 4, stableUpdate: 9},
	LabelList:   {segments: 8, inPlaceDelta: 15, inPlaceMerge: 13, stableBuild: 7, stableCompaction: 4, stableUpdate: 13},
	FullText:    {segments: 11, inPlaceDelta: never, inPlaceMerge: 7, stableBuild: 7, stableCompaction: 15, stableUpdate: 9},
	Vector:      {segments: 1, inPlaceDelta: 15, inPlaceMerge: 11, stableBuild: 7, stableCompaction: 15, stableUpdate: 11},
	NGram:       {segments: 8, stableBuild: 7, stableCompaction: 4, stableUpdate: 9},
	ZoneMap:     {writes: 2, segments: 8, inPlaceDelta: 15, inPlaceMerge: 15, stableBuild: 11, stableCompaction: 11, stableUpdate: 11},
	BloomFilter: {writes: 2, segments: 8, inPlaceDelta: 15, inPlaceMerge: 15, stableBuild: 11, stableCompaction: 11, stableUpdate: 11},
}

// Families returns the types of index that have been tried on every release.
func Families() []string { return slices.Sorted(maps.Keys(families)) }

// familyOf gives the other types the latest figures of those above.
func familyOf(name string) family {
	known, ok := families[name]
	if ok {
		return known
	}
	other := family{segments: 11, inPlaceDelta: 15, stableBuild: 11, stableCompaction: 15, stableUpdate: 13}
	if name == JSON {
		other.writes = 11 // before, a merge fails, and a new segment can leave the table's indices unreadable
	}
	return other
}

// Update is a way of adding rows to an index. Each costs more than the one before, and is right in more cases.
type Update int

// The ways.
const (
	AnySegments Update = iota
	WholeMerge
	Rebuild
	// NoUpdate is for a type that the release must not write.
	NoUpdate
)

// Writes reports whether the release may build or update such an index at all.
func (r Release) Writes(family string) bool { return r.Major() >= familyOf(family).writes }

// HidesRows reports whether no query finds a row that such an index has, on a column of this logical type.
func (r Release) HidesRows(family, columnType string) bool {
	return family == ZoneMap && strings.HasPrefix(columnType, "fixed_size_binary:") && r.Major() >= 7 && r.Major() <= 10
}

// LeastUpdate returns the cheapest way in which the release adds rows to an index rightly.
// inPlace says that some of them were indexed before, and have had the column rewritten in place.
func (r Release) LeastUpdate(family string, inPlace bool) Update {
	since := familyOf(family)
	switch {
	case !r.Writes(family):
		return NoUpdate
	case family == FullText && r.Major() == 3:
		// Its update revives the rows of a fragment that is gone, and every search then fails.
		return Rebuild
	case family == FullText && r.Major() == 7:
		// After our merges the application's own optimize() crashed at times, once it had dropped deleted rows.
		return Rebuild
	case inPlace && r.Major() < since.inPlaceMerge:
		return Rebuild
	case inPlace && r.Major() < since.inPlaceDelta, !r.KeepsSegments(family):
		return WholeMerge
	}
	return AnySegments
}

// KeepsSegments reports whether the release reads and writes an index of several segments rightly.
// On stable row ids that also takes StableDeltas.
func (r Release) KeepsSegments(family string) bool { return r.Major() >= familyOf(family).segments }

// AddsNestedSegments reports whether the release can add a segment to such an index on a field of a struct.
// The others look for the field at the top of the schema, and fail.
func (r Release) AddsNestedSegments(family string) bool {
	return r.Major() >= 15 || family == FullText || family == Vector
}

// DropsDeletedRows reports whether the release may compact fragments with deleted rows under such an index.
func (r Release) DropsDeletedRows(family string) bool {
	switch family {
	case BTree:
		// Before Lance 2 the remap leaves the pages' bounds as they were, and lookups miss rows.
		return r.Major() >= 2
	case FullText:
		// Lance 7 miscounts the words, and the next merge crashes its process.
		return r.Major() != 7
	}
	return true
}

// BuildsOnStableIDs reports whether the release may create such an index on a table with stable row ids.
func (r Release) BuildsOnStableIDs(family string) bool {
	return r.Major() >= familyOf(family).stableBuild
}

// CompactsOnStableIDs reports whether the release may move rows under such an index on a table with stable row ids.
func (r Release) CompactsOnStableIDs(family string) bool {
	return r.Major() >= familyOf(family).stableCompaction
}

// UpdatesOnStableIDs reports whether the release may add rows to such an index on a table with stable row ids.
// If it may only build one, a rebuild is the way to bring it up to date.
func (r Release) UpdatesOnStableIDs(family string) bool {
	return r.Major() >= familyOf(family).stableUpdate
}

// formats has, for each index version from 1 on, the first major release that writes it unless told otherwise.
var formats = map[string]struct{ plain, stable []int }{
	BTree:     {stable: []int{14}},
	Bitmap:    {stable: []int{15}},
	NGram:     {stable: []int{15}},
	LabelList: {plain: []int{4}, stable: []int{4, 15}},
	FullText:  {plain: []int{0, 9}, stable: []int{0, 9}},
	Vector:    {plain: []int{0}, stable: []int{0}},
	ZoneMap:   {plain: []int{15}, stable: []int{15}},
}

// UsualFormat returns the index version that the release gives a new index with default parameters.
func (r Release) UsualFormat(family string, stableRowIDs bool) int {
	steps := formats[family].plain
	if stableRowIDs {
		steps = formats[family].stable
	}
	format := 0
	for _, since := range steps {
		if r.Major() >= since {
			format++
		}
	}
	return format
}

// SameAnalyser reports whether two releases make the same terms of a text, with the built-in stemmer and stop words.
func (r Release) SameAnalyser(other Release) bool {
	for _, change := range []Feature{LongStopWords, RevisedStemmer, RevisedStopWords} {
		if r.Has(change) != other.Has(change) {
			return false
		}
	}
	return true
}
