// Package lance says what each Lance release reads, writes and gets wrong.
package lance

import (
	"strconv"
	"strings"
)

// Newest is the latest major release that this table describes.
const Newest = 15

// Feature is something that releases have from one of them on.
type Feature int

// The features.
const (
	// SecondTextFormat reads full-text format 2.
	SecondTextFormat Feature = iota
	// LongStopWords has a built-in English list of over 150 words, in place of 33.
	LongStopWords
	// CompactsBlobs keeps every blob in a compaction. Earlier releases fail, or empty those that follow an empty one.
	CompactsBlobs
	// RevisedStemmer has other stems for English words such as "international", "evening" and "added".
	RevisedStemmer
	// SafeReuse applies the reuse index rightly when it reads.
	SafeReuse
	// NestedOnStableIDs notices that an upsert has changed an indexed field of a struct, on stable row ids.
	NestedOnStableIDs
	// ThirdTextFormat reads full-text format 3, and has the icu/split tokenizer.
	ThirdTextFormat
	// RewritesAlone takes a task for one fragment that has no deleted row.
	RewritesAlone
	// NewStableFormats writes scalar indices on stable row ids in formats that older releases ignore.
	NewStableFormats
	// RevisedStopWords has other built-in lists in every language.
	RevisedStopWords
	// RowAddressIndices gives those indices a form after which no older release can write to the table.
	RowAddressIndices
	// StableDeltas shows no stale row from an older segment after an update on stable row ids.
	StableDeltas
	// RebuildsSegments can build one segment anew, which finishing a deferred remap takes.
	RebuildsSegments
	// CarriesDeletes can commit a rewrite of ours, with a deletion file and an entry in the reuse index.
	CarriesDeletes
	// ReusesGraphs can search an HNSW index whose deleted rows a deferred compaction has dropped.
	ReusesGraphs
	// RefusesUnsafeCompaction does not move rows that await a remap, which would take them out of indexed queries.
	RefusesUnsafeCompaction
	// PrunesAroundBranches spares the files that branches need.
	PrunesAroundBranches
	// SeesPrunedWrites finds a write's conflicts with rows even where the versions in between are gone.
	SeesPrunedWrites
	// NewZoneMaps writes zonemaps in a format that older releases ignore.
	NewZoneMaps
	// GraphRQ has the index type ivf_hnsw_rq.
	GraphRQ
	// FiltersRQ finds the nearest rows of an IVF_RQ index under a prefilter, and beside deleted rows.
	FiltersRQ
)

// since has the first major release with each feature.
var since = map[Feature]int{
	SecondTextFormat:        8,
	FiltersRQ:               8,
	LongStopWords:           9,
	CompactsBlobs:           10,
	RevisedStemmer:          11,
	SafeReuse:               11,
	NestedOnStableIDs:       12,
	ThirdTextFormat:         13,
	RewritesAlone:           13,
	NewStableFormats:        14,
	RevisedStopWords:        14,
	RowAddressIndices:       15,
	StableDeltas:            15,
	RebuildsSegments:        15,
	CarriesDeletes:          15,
	ReusesGraphs:            15,
	RefusesUnsafeCompaction: 15,
	PrunesAroundBranches:    15,
	SeesPrunedWrites:        15,
	NewZoneMaps:             15,
	GraphRQ:                 15,
}

// NewestFormat is the highest index version of each type that the Newest release writes. Old writers gave no type.
var NewestFormat = map[string]int{
	BTree: 1, Bitmap: 1, LabelList: 2, NGram: 1, BloomFilter: 0, ZoneMap: 1, FullText: 3, Vector: 3,
	"rtree": 1, "json": 1, "fm": 10, "minhashlsh": 1, "": 1,
}

// ShortStopWords is the English list of the releases without LongStopWords.
var ShortStopWords = strings.Fields(`a an and are as at be but by for if in into is it no not of on or such
	that the their then there these they this to was will with`)

// Since returns the first major release that has the feature.
func (f Feature) Since() int { return since[f] }

// Release is a version of the Lance library, such as "13.0.0".
type Release string

// Major returns the first number of the release, and 0 if there is none.
func (r Release) Major() int {
	first, _, _ := strings.Cut(string(r), ".")
	major, _ := strconv.Atoi(first)
	return major
}

// Has reports whether the release has a feature.
func (r Release) Has(f Feature) bool { return r.Major() >= f.Since() }
