package table

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"lancekeeper/internal/lance"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protowire"
)

// Index types, as the policy file and reports spell them.
const (
	BTree       = lance.BTree
	Bitmap      = lance.Bitmap
	LabelList   = lance.LabelList
	NGram       = lance.NGram
	BloomFilter = lance.BloomFilter
	ZoneMap     = lance.ZoneMap
	FullText    = lance.FullText
	Vector      = lance.Vector
)

// Index is all the segments that share a name.
type Index struct {
	Name    string
	Type    string
	Columns []string
	// ColumnIDs take in the columns below those.
	ColumnIDs []int32
	// Replaced are the fragments that have left it, and whose former values it may still hold.
	Replaced []uint32
	// Segments are in manifest order. Lance merges from the end.
	Segments []Segment
}

// Segment is one directory under _indices.
type Segment struct {
	UUID uuid.UUID
	// Fragments is the true coverage, translated through the reuse index. It
	// may hold fragments that no longer exist.
	Fragments *roaring.Bitmap
	// Built is the table version that the oldest part of the segment was built from.
	Built  uint64
	Format int
	// Bytes is 0 when the writer did not record it.
	Bytes int64
	// Auxiliary is set if it lists the file that vector indices have had since their third layout.
	Auxiliary bool
	// Metadata is the segment's entry in the manifest, for handing back to Lance.
	Metadata []byte
}

// Translated returns Metadata with the true coverage. The manifest has the former one until the commit after a deferred compaction.
func (s Segment) Translated() ([]byte, error) {
	bitmap, err := s.Fragments.ToBytes()
	// Of two fields with one number, the later counts.
	entry := protowire.AppendTag(slices.Clone(s.Metadata), indexFragments, protowire.BytesType)
	return protowire.AppendBytes(entry, bitmap), err
}

// SegmentOf returns the position of the segment that covers a fragment, or -1.
func (x Index) SegmentOf(fragment uint32) int {
	return slices.IndexFunc(x.Segments, func(s Segment) bool { return s.Fragments.Contains(fragment) })
}

// indexEntry is one entry of the index section: a segment or a system record.
type indexEntry struct {
	Segment
	name     string
	kind     string
	fieldIDs []uint64
	details  []byte
	files    []segmentFile
	base     field
}

type segmentFile struct {
	path string
	size int64
}

func (e indexEntry) system() bool { return strings.HasPrefix(e.name, "__lance_") }

func parseIndexEntry(d *decoder, msg []byte) indexEntry {
	e := indexEntry{Segment: Segment{Metadata: msg}}
	for f := range d.fields(msg) {
		switch f.num {
		case indexUUID:
			e.UUID, _ = uuid.FromBytes(d.get(f.b, uuidBytes).b)
		case indexColumns:
			e.fieldIDs = append(e.fieldIDs, d.varints(f)...)
		case indexName:
			e.name = string(f.b)
		case indexBuilt:
			e.Built = f.n
		case indexFragments:
			e.Fragments = parseBitmap(d, f.b)
		case indexDetails:
			e.kind = indexType(d.text(f.b, anyTypeURL))
			e.details = d.get(f.b, anyValue).b
		case indexFormat:
			e.Format = int(int32(f.n))
		case indexBase:
			e.base = f
		case indexFile:
			file := segmentFile{path: d.text(f.b, indexFilePath), size: int64(d.get(f.b, indexFileSize).n)}
			e.files = append(e.files, file)
			e.Bytes += file.size
			e.Auxiliary = e.Auxiliary || file.path == "auxiliary.idx"
		}
	}
	if e.UUID == uuid.Nil && !e.system() {
		d.fail(errors.New("an index segment has no UUID"))
	}
	return e
}

func parseBitmap(d *decoder, data []byte) *roaring.Bitmap {
	if len(data) == 0 {
		return nil
	}
	read := roaring.New()
	err := read.UnmarshalBinary(data)
	if err == nil {
		err = read.Validate()
	}
	if err != nil {
		d.fail(fmt.Errorf("an index's fragment bitmap is damaged: %w", err))
		return nil
	}
	return read
}

func indexType(typeURL string) string {
	name := strings.ToLower(typeURL[strings.LastIndexByte(typeURL, '.')+1:])
	name = strings.TrimSuffix(name, "indexdetails")
	switch name {
	case "inverted":
		return FullText
	case "labellist":
		return LabelList
	}
	return name
}

// indices groups the user's segments by name.
func (m *Manifest) indices(reuse *Reuse) []Index {
	var all []Index
	for _, e := range m.entries {
		if e.system() {
			continue
		}
		i := slices.IndexFunc(all, func(x Index) bool { return x.Name == e.name })
		if i < 0 {
			x := Index{Name: e.name, Type: e.kind}
			for _, id := range e.fieldIDs {
				path := m.columnPath(int32(id))
				x.Columns = append(x.Columns, path)
				x.ColumnIDs = append(x.ColumnIDs, m.subtree(path)...)
			}
			i = len(all)
			all = append(all, x)
		}
		if e.Fragments == nil {
			e.Fragments = roaring.New()
		}
		e.Fragments = reuse.translate(e.Fragments)
		all[i].Segments = append(all[i].Segments, e.Segment)
	}
	for i, x := range all {
		all[i].Replaced = m.findReplaced(x)
	}
	return all
}

// SegmentIDs returns the UUID of every index entry, system ones included.
func (m *Manifest) SegmentIDs() []uuid.UUID {
	ids := make([]uuid.UUID, len(m.entries))
	for i, e := range m.entries {
		ids[i] = e.UUID
	}
	return ids
}

// TypeURL names the message that holds the segment's details. The oldest writers record none.
func (s Segment) TypeURL() string {
	d := &decoder{}
	return d.text(d.get(s.Metadata, indexDetails).b, anyTypeURL)
}
