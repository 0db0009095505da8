package table

import (
	"context"
	"errors"
	"io/fs"
	"time"
)

const (
	appendFragments = 1
	updateAdded     = 3
)

// Write is what one of the application's commits did to rows.
type Write struct {
	Version uint64
	Time    time.Time
	// Added counts the rows in its new fragments. Moves is set if some of them replace older ones.
	Added int64
	Moves bool
	// Predicate is that of a delete, as its writer gave it.
	Predicate string
}

// Writes returns the appends, updates and deletes among the last so many versions, oldest first.
func (t *Table) Writes(ctx context.Context, s *Snapshot, versions int) ([]Write, error) {
	var writes []Write
	err := t.eachManifest(ctx, s.Versions[max(0, len(s.Versions)-versions):], func(m *Manifest, err error) error {
		var transaction []byte
		if err == nil {
			transaction, err = t.readTransaction(ctx, m)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		w := parseWrite(transaction)
		if w != (Write{}) {
			w.Version = m.Version
			w.Time = m.Time
			writes = append(writes, w)
		}
		return nil
	})
	return writes, err
}

func parseWrite(transaction []byte) (w Write) {
	d := &decoder{}
	update := d.get(transaction, opUpdate).b
	for _, f := range append(d.all(d.get(transaction, opAppend).b, appendFragments), d.all(update, updateAdded)...) {
		w.Added += int64(d.get(f.b, fragmentRows).n)
	}
	w.Moves = w.Added > 0 && (d.get(update, updateChanged).num != 0 || d.get(update, updateRemoved).num != 0)
	w.Predicate = d.text(d.get(transaction, opDelete).b, deletePredicate)
	if w.Predicate == sealPredicate {
		w.Predicate = ""
	}
	return w
}
