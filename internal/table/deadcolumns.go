package table

import (
	"context"
	"fmt"
	"slices"
)

// A column that is dropped, or replaced in place, stays in its data files until they are rewritten.

// replacedColumn stands in a data file's list for one that a later file holds.
const replacedColumn = -2

// deadFiles are the data files that hold the same columns, of which some are dead.
type deadFiles struct {
	// columns are the positions of the dead ones in each file.
	columns  []uint64
	replaced bool
	owners   []*Fragment
	sizes    []int64
	// largest is the entry of the file that is measured for all.
	largest     []byte
	largestSize int64
}

// measureDeadColumns leaves a share that cannot be read at nothing. Faults reports a file that is missing.
func (t *Table) measureDeadColumns(ctx context.Context, s *Snapshot) {
	shares := map[string]float64{}
	for _, kind := range findDeadFiles(s) {
		list := t.locator().list(&s.Manifest)
		if kind.largest != nil {
			list.addDataFile(kind.largest)
		}
		if len(list.files) == 0 {
			continue
		}
		file := list.files[0]
		key := fmt.Sprint(file.place, kind.columns)
		share, known := t.deadShares[key]
		if !known {
			share, known = t.deadShare(ctx, file, kind.columns)
		}
		if known {
			shares[key] = share
		}
		for i, owner := range kind.owners {
			owner.DeadColumns += int64(share * float64(kind.sizes[i]))
			owner.Replaced = owner.Replaced || kind.replaced
		}
	}
	t.deadShares = shares
}

func (t *Table) deadShare(ctx context.Context, file namedFile, columns []uint64) (share float64, known bool) {
	reader := openDataFile(ctx, t.storeOf(file.place), file.name, file.size)
	var bytes int64
	for _, column := range columns {
		bytes += reader.columnBytes(ctx, column)
	}
	if reader.err != nil || bytes < 0 || bytes > file.size {
		return 0, false
	}
	return float64(bytes) / float64(file.size), true
}

// findDeadFiles groups the data files by their columns. The groups that have no dead one stay empty.
func findDeadFiles(s *Snapshot) map[string]*deadFiles {
	kinds := map[string]*deadFiles{}
	d := &decoder{}
	for i := range s.Fragments {
		for entry := range d.fields(s.Fragments[i].raw) {
			if entry.num != fragmentDataFile {
				continue
			}
			ids := d.get(entry.b, dataFileColumns)
			kind := kinds[string(ids.b)]
			if kind == nil {
				kind = s.deadColumns(d.varints(ids), d.varints(d.get(entry.b, dataFilePositions)))
				kinds[string(ids.b)] = kind
			}
			if len(kind.columns) > 0 {
				kind.add(&s.Fragments[i], entry.b, parseDataFile(d, entry.b))
			}
		}
	}
	return kinds
}

func (s *Snapshot) deadColumns(ids, positions []uint64) *deadFiles {
	kind := &deadFiles{}
	for i := range min(len(ids), len(positions)) {
		id := int32(ids[i])
		dead := id == replacedColumn || id >= 0 && s.lacksColumn(Column{id: id})
		// A struct has no column of its own.
		if dead && int32(positions[i]) >= 0 && !slices.Contains(kind.columns, positions[i]) {
			kind.columns = append(kind.columns, positions[i])
			kind.replaced = kind.replaced || id == replacedColumn
		}
	}
	return kind
}

func (k *deadFiles) add(owner *Fragment, entry []byte, file dataFile) {
	if file.legacy {
		return
	}
	k.owners = append(k.owners, owner)
	k.sizes = append(k.sizes, file.size)
	if file.size > k.largestSize {
		k.largest = entry
		k.largestSize = file.size
	}
}
