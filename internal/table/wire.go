package table

import (
	"encoding/binary"
	"errors"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// field is one protobuf field: a varint in n, or a length-delimited value in b.
type field struct {
	num protowire.Number
	n   uint64
	b   []byte
}

// decoder walks protobuf messages and keeps the first error, so that parsers
// check once at the end.
type decoder struct{ err error }

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) fields(msg []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(msg) > 0 && d.err == nil {
			num, typ, size := protowire.ConsumeTag(msg)
			f := field{num: num}
			if size > 0 {
				msg = msg[size:]
				switch typ {
				case protowire.VarintType:
					f.n, size = protowire.ConsumeVarint(msg)
				case protowire.BytesType:
					f.b, size = protowire.ConsumeBytes(msg)
				default:
					size = protowire.ConsumeFieldValue(num, typ, msg)
				}
			}
			if size < 0 {
				d.fail(protowire.ParseError(size))
				return
			}
			msg = msg[size:]
			if !yield(f) {
				return
			}
		}
	}
}

// get returns the last field with the given number, or a zero one.
func (d *decoder) get(msg []byte, num protowire.Number) field {
	var found field
	for f := range d.fields(msg) {
		if f.num == num {
			found = f
		}
	}
	return found
}

// text returns a string field, or "".
func (d *decoder) text(msg []byte, num protowire.Number) string { return string(d.get(msg, num).b) }

// varints reads a repeated integer field, packed or not.
func (d *decoder) varints(f field) []uint64 {
	if f.b == nil {
		return []uint64{f.n}
	}
	var values []uint64
	for b := f.b; len(b) > 0; {
		v, size := protowire.ConsumeVarint(b)
		if size < 0 {
			d.fail(protowire.ParseError(size))
			break
		}
		values = append(values, v)
		b = b[size:]
	}
	return values
}

// section returns the length-prefixed message at offset.
func (d *decoder) section(file []byte, offset uint64) []byte {
	size := uint64(len(file))
	if offset < size && size-offset >= 4 {
		body := file[offset+4:]
		n := binary.LittleEndian.Uint32(file[offset:])
		if uint64(n) <= uint64(len(body)) {
			return body[:n]
		}
	}
	d.fail(errors.New("a section reaches past the end of the file"))
	return nil
}
