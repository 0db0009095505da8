package table

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// The fields of a transaction, and of its operations.
const (
	transactionReadVersion = 1

	opAppend           = 100
	opDelete           = 101
	opCreateIndex      = 103
	opRewrite          = 104
	opMerge            = 105
	opReserveFragments = 107
	opUpdate           = 108
	opProject          = 109
	opUpdateConfig     = 110
	opDataReplacement  = 111
	opMemWAL           = 112
	opUpdateBases      = 114
	opOverlay          = 115

	deleteChanged       = 1
	deleteRemoved       = 2
	deletePredicate     = 3
	updateRemoved       = 1
	updateChanged       = 2
	updateColumns       = 4
	rewriteSources      = 1
	rewriteGroup        = 3
	rewriteGroupSources = 1
	replacementGroup    = 1
	replacementFile     = 2
	createIndexAdded    = 1
	createIndexRemoved  = 2

	manifestLastFragment = 11
)

const sealPredicate = "false"

// Scope is what a commit changed, as it bears on a write that began before it.
type Scope int

// The scopes.
const (
	// WholeTable is an overwrite, a restore, or a commit that cannot be made out.
	// Lance fails every earlier write that comes across one.
	WholeTable Scope = iota
	// AllFragments is an added or altered column.
	AllFragments
	// ColumnList is a dropped or renamed column.
	ColumnList
	// SomeRows is a write or a compaction.
	SomeRows
	// SomeIndices is an index build, update or drop.
	SomeIndices
	// Settings is a commit that no write depends on.
	Settings
)

// Change is what a commit's transaction says of it.
type Change struct {
	Scope Scope
	// Fragments are the existing ones that it changed or removed.
	Fragments []uint32
	// Replaced are the ids of the columns that it wrote anew in place.
	Replaced []int32
	// Indices are those that it changed, by name.
	Indices []string
	// Upkeep marks a commit that changes no row, of the kinds that we make too.
	Upkeep bool
	// Seal marks a delete that matches nothing by its very predicate.
	Seal bool
}

func parseChange(transaction []byte) Change {
	d := &decoder{}
	var c Change
	for op := range d.fields(transaction) {
		switch op.num {
		case opAppend, opOverlay:
			c.Scope = SomeRows
		case opDelete:
			c.addFragments(d, op.b, deleteChanged)
			c.addIDs(d, op.b, deleteRemoved)
			c.Seal = d.text(op.b, deletePredicate) == sealPredicate
			c.Upkeep = c.Seal && len(c.Fragments) > 0
		case opUpdate:
			c.addFragments(d, op.b, updateChanged)
			c.addIDs(d, op.b, updateRemoved)
			c.Replaced = columnIDs(d, op.b, updateColumns)
		case opDataReplacement: // a group has its fragment's id where a fragment does
			c.addFragments(d, op.b, replacementGroup)
			c.Replaced = columnIDs(d, d.get(d.get(op.b, replacementGroup).b, replacementFile).b, dataFileColumns)
		case opRewrite:
			c.Upkeep = true
			c.addFragments(d, op.b, rewriteSources)
			for _, group := range d.all(op.b, rewriteGroup) {
				c.addFragments(d, group.b, rewriteGroupSources)
			}
		case opCreateIndex:
			c.addIndices(d, op.b)
		case opMerge:
			c.Scope = AllFragments
		case opProject:
			c.Scope = ColumnList
		case opReserveFragments:
			c.Scope = Settings
			c.Upkeep = true
		case opUpdateConfig, opMemWAL, opUpdateBases:
			c.Scope = Settings
		}
	}
	if d.err != nil {
		return Change{Scope: WholeTable}
	}
	return c
}

func (c *Change) addIndices(d *decoder, msg []byte) {
	c.Scope = SomeIndices
	c.Upkeep = true
	for _, entry := range d.all(msg, createIndexAdded) {
		c.Indices = append(c.Indices, d.text(entry.b, indexName))
	}
	for _, entry := range d.all(msg, createIndexRemoved) {
		c.Indices = append(c.Indices, d.text(entry.b, indexName))
	}
}

func (c *Change) addFragments(d *decoder, msg []byte, num protowire.Number) {
	c.Scope = SomeRows
	for _, fragment := range d.all(msg, num) {
		c.Fragments = append(c.Fragments, uint32(d.get(fragment.b, fragmentID).n))
	}
}

func (c *Change) addIDs(d *decoder, msg []byte, num protowire.Number) {
	for _, ids := range d.all(msg, num) {
		for _, id := range d.varints(ids) {
			c.Fragments = append(c.Fragments, uint32(id))
		}
	}
}

// all returns each occurrence of a repeated field.
func (d *decoder) all(msg []byte, num protowire.Number) []field {
	var found []field
	for f := range d.fields(msg) {
		if f.num == num {
			found = append(found, f)
		}
	}
	return found
}

// lastFragment errs on the high side for the old writers that left it out.
func (m *Manifest) lastFragment() uint32 {
	d := &decoder{}
	last := d.get(m.body, manifestLastFragment)
	if last.num == 0 && d.get(m.body, manifestFragment).num != 0 {
		return math.MaxUint32
	}
	return uint32(last.n)
}
