package table

import (
	"context"
	"errors"
	"io/fs"
	"slices"
)

// Loans is what a table takes from other places.
type Loans struct {
	// Bases are the places, as their writers spelled them.
	Bases []string
	// DataFiles are the names of the data files that it takes from them, at its first and its latest readable version.
	DataFiles []string
}

// Loans fails unless it can tell. A torn manifest needs no file, so readable
// neighbours speak for it; a clone has its source from its first version on.
func (t *Table) Loans(ctx context.Context) (Loans, error) {
	bases, err := t.BasePaths(ctx)
	damaged := errors.As(err, new(*DamagedError))
	if err != nil && !damaged || err == nil && len(bases) == 0 {
		return Loans{}, err
	}
	versions, _, listErr := t.listVersions(ctx, VersionsDir)
	if listErr != nil {
		return Loans{}, listErr
	}
	loans := Loans{Bases: bases}
	for range 2 {
		m, readErr := t.firstReadable(ctx, versions)
		if readErr != nil {
			return Loans{}, readErr
		}
		if m == nil {
			return loans, err
		}
		loans.add(m)
		slices.Reverse(versions)
	}
	return loans, nil
}

func (t *Table) firstReadable(ctx context.Context, versions []Version) (*Manifest, error) {
	for _, v := range versions {
		m, err := t.readVersion(ctx, v, withFragments)
		if !errors.As(err, new(*DamagedError)) && !errors.Is(err, fs.ErrNotExist) {
			return m, err
		}
	}
	return nil, nil //nolint:nilnil // none is
}

func (l *Loans) add(m *Manifest) {
	l.Bases = append(l.Bases, m.BasePaths...)
	d := &decoder{}
	for _, fragment := range m.Fragments {
		for _, entry := range d.all(fragment.raw, fragmentDataFile) {
			file := parseDataFile(d, entry.b)
			if file.base.num != 0 {
				l.DataFiles = append(l.DataFiles, string(file.path))
			}
		}
	}
}

// Lends reports whether the table holds one of the borrowed files. Their names
// are random, so this tells a source by its content where no path does.
func (t *Table) Lends(ctx context.Context, l Loans) (lends bool, err error) {
	here, err := t.survey().names(ctx, place{name: dataDir})
	slices.Sort(here)
	return slices.ContainsFunc(l.DataFiles, func(name string) bool {
		_, found := slices.BinarySearch(here, name)
		return found
	}), err
}
