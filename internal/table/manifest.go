package table

import (
	"encoding/binary"
	"errors"
	"time"

	"lancekeeper/internal/lance"
)

// MaxManifestSize bounds what a manifest may make us read into memory.
const MaxManifestSize = 512 << 20

const footerSize = 16

// Manifest is what one version of a table says about itself.
type Manifest struct {
	Version   uint64
	Time      time.Time
	Writer    Release
	Fragments []Fragment
	Columns   []Column
	Config    map[string]string
	// BasePaths are other locations whose files this table uses, as their
	// writer spelled them.
	BasePaths []string
	// Flags joins the reader and the writer feature flags.
	Flags uint64

	path string
	// body is the manifest's own message.
	body            []byte
	bases           []base
	entries         []indexEntry
	transaction     []byte
	transactionFile string
	library         string
	dataFormat      string
	// blobColumns is set if a column may keep payloads outside the data files.
	blobColumns bool
	// largeBlobs is set if a column has the older encoding of blobs.
	largeBlobs   bool
	blobDataset  bool
	fragmentTree bool
}

// Column is one field of the schema.
type Column struct {
	// Path names nested fields with dots.
	Path string
	// Type is Lance's logical type, such as "string" or "fixed_size_list:float:8".
	Type string
	// PrimaryKey marks a part of the key that the schema declares.
	PrimaryKey bool
	id         int32
}

// Release is a version of the Lance library.
type Release = lance.Release

// parseDepth says whether a manifest's fragments, the bulk of it, are parsed.
type parseDepth int

const (
	withoutFragments parseDepth = iota
	withFragments
)

// parseManifest reads a manifest file. Fragments are by far its largest part,
// so callers that do not need them leave them out.
func parseManifest(file []byte, depth parseDepth) (*Manifest, error) {
	if len(file) < footerSize || string(file[len(file)-4:]) != "LANC" {
		return nil, errors.New("it is cut short or is not a Lance manifest")
	}
	d := &decoder{}
	offset := binary.LittleEndian.Uint64(file[len(file)-footerSize:])
	m := &Manifest{Config: map[string]string{}, body: d.section(file, offset)}
	for f := range d.fields(m.body) {
		switch f.num {
		case manifestColumn:
			m.addColumn(d, f.b)
		case manifestFragment:
			if depth == withFragments {
				m.Fragments = append(m.Fragments, parseFragment(d, f.b))
			}
		case manifestVersion:
			m.Version = f.n
		case manifestIndexSection:
			for entry := range d.fields(d.section(file, f.n)) {
				if entry.num == sectionIndex {
					m.entries = append(m.entries, parseIndexEntry(d, entry.b))
				}
			}
		case manifestTime:
			m.Time = time.Unix(int64(d.get(f.b, timeSeconds).n), int64(d.get(f.b, timeNanos).n))
		case manifestReaderFlags, manifestWriterFlags:
			m.Flags |= f.n
		case manifestTransactionFile:
			m.transactionFile = string(f.b)
		case manifestWriter:
			m.library = d.text(f.b, writerLibrary)
			m.Writer = Release(d.text(f.b, writerVersion))
		case manifestDataFormat:
			m.dataFormat = d.text(f.b, dataFormatVersion)
		case manifestConfig:
			m.Config[d.text(f.b, mapKey)] = d.text(f.b, mapValue)
		case manifestBlobDataset:
			m.blobDataset = f.n != 0
		case manifestBase:
			b := base{id: d.get(f.b, baseID).n, path: d.text(f.b, basePath), isRoot: d.get(f.b, baseIsRoot).n != 0}
			b.named = d.text(f.b, baseName) != ""
			m.bases = append(m.bases, b)
			m.BasePaths = append(m.BasePaths, b.path)
		case manifestOldTransaction, manifestTransaction:
			m.transaction = d.section(file, f.n)
		case manifestFragmentTree:
			m.fragmentTree = true
		}
	}
	if m.Version == 0 {
		d.fail(errors.New("it has no version number"))
	}
	return m, d.err
}

// addColumn relies on parents coming before their children.
func (m *Manifest) addColumn(d *decoder, msg []byte) {
	var c Column
	var parent int32
	var extension string
	for f := range d.fields(msg) {
		switch f.num {
		case columnName:
			c.Path = string(f.b)
		case columnID:
			c.id = int32(f.n)
		case columnParent:
			parent = int32(f.n)
		case columnType:
			c.Type = string(f.b)
		case columnPrimaryKey:
			c.PrimaryKey = f.n != 0
		case columnExtension:
			extension = string(f.b)
		case columnMetadata:
			if d.text(f.b, mapKey) == "ARROW:extension:name" {
				extension = d.text(f.b, mapValue)
			}
			m.largeBlobs = m.largeBlobs || d.text(f.b, mapKey) == "lance-encoding:blob"
		}
	}
	if extension == "lance.blob.v2" {
		m.blobColumns = true
	}
	if parent >= 0 {
		above := m.columnPath(parent)
		if above != "" && len(above) < maxColumnPath {
			c.Path = above + "." + c.Path
		}
	}
	m.Columns = append(m.Columns, c)
}

// HasBlobs reports whether a column holds blobs, in either encoding.
func (m *Manifest) HasBlobs() bool { return m.blobColumns || m.largeBlobs }

// maxColumnPath keeps a damaged schema from growing paths without bound.
const maxColumnPath = 4096

func (m *Manifest) columnPath(id int32) string {
	for i := len(m.Columns) - 1; i >= 0; i-- {
		if m.Columns[i].id == id {
			return m.Columns[i].Path
		}
	}
	return ""
}
