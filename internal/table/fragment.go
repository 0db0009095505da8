package table

import (
	"fmt"
	"slices"
)

// Fragment is a horizontal slice of a table.
type Fragment struct {
	ID uint32
	// Rows counts deleted rows too.
	Rows    int64
	Deleted int64
	// Bytes is the size of its data files and overlays, wherever they lie, and of Payloads.
	Bytes int64
	// Payloads is the size of the blobs in its sidecar directories. Managed and
	// external blobs belong to no fragment, and a compaction does not copy them.
	Payloads int64
	// DeadColumns estimates how much of Bytes is in columns that were dropped or, if Replaced is set, written anew.
	DeadColumns int64
	Replaced    bool
	// Placed is set if its writer chose another base path for a data file.
	Placed bool

	raw       []byte
	uncounted bool
	unsized   bool
	// severalFiles is set if its columns are spread over data files.
	severalFiles bool
	// legacyFiles and newFiles tell which generations of the file format it has.
	legacyFiles bool
	newFiles    bool
	// repeatsColumn is set if two of its data files claim one column.
	repeatsColumn bool
}

// Live returns the rows that a scan gives.
func (f Fragment) Live() int64 { return f.Rows - f.Deleted }

// LiveBytes estimates the size of the fragment without its deleted rows and dead columns.
func (f Fragment) LiveBytes() int64 {
	bytes := f.Bytes - f.DeadColumns
	if f.Deleted == 0 || f.Rows == 0 {
		return bytes
	}
	return int64(float64(bytes) * float64(f.Live()) / float64(f.Rows))
}

func (f Fragment) elsewhere() bool {
	d := &decoder{}
	return slices.ContainsFunc(d.all(f.raw, fragmentDataFile), func(file field) bool { return d.get(file.b, dataFileBase).num != 0 })
}

func parseFragment(d *decoder, msg []byte) Fragment {
	frag := Fragment{raw: msg}
	dataFiles := 0
	for f := range d.fields(msg) {
		switch f.num {
		case fragmentID:
			frag.ID = uint32(f.n)
		case fragmentDataFile:
			frag.add(parseDataFile(d, f.b))
			dataFiles++
		case fragmentOverlay:
			frag.add(parseDataFile(d, d.get(f.b, overlayDataFile).b))
		case fragmentDeletions:
			frag.Deleted = int64(d.get(f.b, deletionsRows).n)
			frag.uncounted = frag.Deleted == 0
		case fragmentRows:
			frag.Rows = int64(f.n)
		}
	}
	frag.severalFiles = dataFiles > 1
	frag.repeatsColumn = frag.severalFiles && repeatsColumn(d, msg)
	if frag.Rows < 0 || frag.Deleted < 0 || frag.Bytes < 0 || frag.Rows > 0 && frag.Deleted > frag.Rows {
		d.fail(fmt.Errorf("fragment %d has impossible counts", frag.ID))
	}
	return frag
}

func (f *Fragment) add(file dataFile) {
	f.Bytes += file.size
	f.unsized = f.unsized || file.size == 0
	f.legacyFiles = f.legacyFiles || file.legacy
	f.newFiles = f.newFiles || !file.legacy
}

type dataFile struct {
	path []byte
	// size is 0 where it is not recorded.
	size   int64
	base   field
	legacy bool
}

func parseDataFile(d *decoder, msg []byte) dataFile {
	var file dataFile
	var major, minor uint64
	for f := range d.fields(msg) {
		switch f.num {
		case dataFilePath:
			file.path = f.b
		case dataFileMajor:
			major = f.n
		case dataFileMinor:
			minor = f.n
		case dataFileSize:
			file.size = int64(f.n)
		case dataFileBase:
			file.base = f
		}
	}
	file.legacy = major == 0 && minor < 3 // format 2.0 was first written as 0.3
	return file
}

func repeatsColumn(d *decoder, fragment []byte) bool {
	var ids []int32
	for file := range d.fields(fragment) {
		if file.num != fragmentDataFile {
			continue
		}
		for f := range d.fields(file.b) {
			if f.num != dataFileColumns {
				continue
			}
			for _, id := range d.varints(f) {
				if int32(id) >= 0 { // the others mark dropped and hidden columns
					ids = append(ids, int32(id))
				}
			}
		}
	}
	return repeats(ids)
}

// repeats sorts ids, and reports whether one occurs twice.
func repeats[T int32 | uint32](ids []T) bool {
	slices.Sort(ids)
	return len(slices.Compact(ids)) < len(ids)
}
