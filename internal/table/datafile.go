package table

import (
	"context"
	"encoding/binary"
	"errors"

	"lancekeeper/internal/store"
)

// A data file ends in a footer, which points to a list of its columns and to one of its buffers.
// Each entry of those is a position and a size. The first buffer describes the file.
const (
	dataFooterSize    = 40
	footerColumnList  = 8
	footerBufferList  = 16
	footerColumnCount = 28
	listEntrySize     = 16
	maxDataFilePart   = 64 << 20

	descriptorSchema = 1
	schemaField      = 1

	columnPage        = 2
	columnBufferSizes = 4
	pageBufferSizes   = 2
)

// dataReader reads the end of a data file, and keeps the first error.
type dataReader struct {
	decoder
	files  store.Store
	name   string
	footer []byte
}

func openDataFile(ctx context.Context, files store.Store, name string, size int64) *dataReader {
	r := &dataReader{files: files, name: name}
	r.footer = r.read(ctx, uint64(size-dataFooterSize), dataFooterSize)
	if r.err == nil && string(r.footer[dataFooterSize-4:]) != "LANC" {
		r.fail(errors.New("it has no footer"))
	}
	return r
}

func (r *dataReader) read(ctx context.Context, offset, size uint64) []byte {
	if size > maxDataFilePart || int64(offset) < 0 {
		r.fail(errors.New("its footer points nowhere"))
	}
	if r.err != nil {
		return nil
	}
	part, err := r.files.ReadRange(ctx, r.name, int64(offset), int64(size))
	if err != nil {
		r.fail(err)
		return nil
	}
	return part
}

// listed returns what the nth entry of one of the footer's lists points to.
func (r *dataReader) listed(ctx context.Context, list int, n uint64) []byte {
	if r.err != nil {
		return nil
	}
	entry := r.read(ctx, binary.LittleEndian.Uint64(r.footer[list:])+n*listEntrySize, listEntrySize)
	if r.err != nil {
		return nil
	}
	return r.read(ctx, binary.LittleEndian.Uint64(entry), binary.LittleEndian.Uint64(entry[8:]))
}

// schema returns no column for a file that is unfinished, or in Lance's first format.
func (r *dataReader) schema(ctx context.Context) []Column {
	var schema Manifest
	for _, f := range r.all(r.get(r.listed(ctx, footerBufferList, 0), descriptorSchema).b, schemaField) {
		schema.addColumn(&r.decoder, f.b)
	}
	if r.err != nil {
		return nil
	}
	return schema.Columns
}

// columnBytes returns the size of the file's nth column.
func (r *dataReader) columnBytes(ctx context.Context, n uint64) (bytes int64) {
	if r.err != nil || n >= uint64(binary.LittleEndian.Uint32(r.footer[footerColumnCount:])) {
		return 0
	}
	column := r.listed(ctx, footerColumnList, n)
	sizes := r.all(column, columnBufferSizes)
	for _, page := range r.all(column, columnPage) {
		sizes = append(sizes, r.all(page.b, pageBufferSizes)...)
	}
	for _, packed := range sizes {
		for _, size := range r.varints(packed) {
			bytes += int64(size)
		}
	}
	return bytes
}
