package table

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/google/uuid"
)

// Stray is a commit that a job made at its table's place after the table had left.
type Stray struct {
	Version uint64
	// Files are its manifest and its transaction.
	Files []string
	// Buried is set if another program has committed on top of it.
	Buried bool
}

// Strays returns the job's commits in what is now at the table's place, newest
// first. Outputs are the files and directories that the job is known to have made.
func (a *Anchor) Strays(ctx context.Context, outputs []string) ([]Stray, error) {
	t := Open(a.store)
	versions, _, err := t.listVersions(ctx, VersionsDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	first, _ := FindVersion(versions, a.snap.Version+1)
	// A copy of the same table has the same commits, which are others' to keep.
	history := a.checkManifest(ctx)
	if !errors.Is(history, ErrReplaced) {
		whole, err := t.whole(ctx)
		if whole || err != nil {
			return nil, err
		}
	}
	var strays []Stray
	buried := false
	for _, v := range slices.Backward(versions[first:]) {
		m, err := t.readManifest(ctx, v.path, withFragments)
		if err != nil {
			return nil, err
		}
		transaction, err := t.readTransaction(ctx, m)
		if err != nil {
			return nil, err
		}
		carried := history != nil && a.sharesData(m) && a.couldBeOurs(transaction)
		if !carried && !addsOutput(transaction, outputs) {
			buried = true
			continue
		}
		stray := Stray{Version: v.Number, Files: []string{v.path}, Buried: buried}
		if m.transactionFile != "" {
			stray.Files = append(stray.Files, transactionsDir+"/"+m.transactionFile)
		}
		strays = append(strays, stray)
	}
	return strays, nil
}

// whole reports whether the latest version, if there is one, has all its files.
func (t *Table) whole(ctx context.Context) (whole bool, err error) {
	latest, err := t.Read(ctx)
	if errors.Is(err, ErrNoTable) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	faults, err := t.Faults(ctx, latest)
	return len(faults) == 0, err
}

// sharesData reports whether m has a fragment of the anchored table. Data files have random names.
func (a *Anchor) sharesData(m *Manifest) bool {
	ours := map[string]bool{}
	for _, f := range a.snap.Fragments {
		ours[string(f.raw)] = true
	}
	return slices.ContainsFunc(m.Fragments, func(f Fragment) bool { return ours[string(f.raw)] })
}

// couldBeOurs allows for the version that a compaction's own reservation adds.
func (a *Anchor) couldBeOurs(transaction []byte) bool {
	d := &decoder{}
	read := d.get(transaction, transactionReadVersion).n
	if read != a.snap.Version && read != a.snap.Version+1 {
		return false
	}
	for f := range d.fields(transaction) {
		switch f.num {
		case opReserveFragments, opRewrite, opCreateIndex:
			return true
		case opDelete:
			return read == a.snap.Version && d.text(f.b, deletePredicate) == sealPredicate
		}
	}
	return false
}

// addsOutput relies on a transaction holding the random name of each file or segment that it adds.
func addsOutput(transaction []byte, outputs []string) bool {
	return slices.ContainsFunc(outputs, func(output string) bool {
		name := []byte(path.Base(output))
		id, err := uuid.ParseBytes(name)
		if err == nil {
			name = id[:]
		}
		return bytes.Contains(transaction, name)
	})
}
