package table

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"lancekeeper/internal/store"
)

// ErrBase marks the error of a base path that leads to no single known place.
var ErrBase = errors.New("a base path does not resolve")

// base is another location that a manifest takes files from.
type base struct {
	named bool
	id    uint64
	path  string
	// isRoot tells a table's directory from one that holds the files directly.
	isRoot bool
}

// place is where a file or a directory really lies.
type place struct {
	// root is empty inside the table. Elsewhere it is "/" or a bucket.
	root string
	name string
}

// String is relative to the table, or else absolute.
func (p place) String() string {
	if p.root == "" {
		return p.name
	}
	return strings.TrimSuffix(p.root, "/") + "/" + p.name
}

func (p place) join(name string) place { return place{p.root, path.Join(p.name, name)} }

func (p place) parent() place {
	dir, _ := path.Split(p.name)
	return place{p.root, strings.TrimSuffix(dir, "/")}
}

func (t *Table) storeOf(p place) store.Store {
	if p.root == "" {
		return t.store
	}
	return t.store.At(p.root)
}

// locator gives every spelling of a directory one place. Symbolic links can
// change, so it serves for one task.
type locator struct {
	table string
	known map[string]place
}

func newLocator(table string) *locator { return &locator{table: table, known: map[string]place{}} }

func (t *Table) locator() *locator { return newLocator(t.store.URI()) }

// dir returns the directory that holds one kind of file, such as "data", for
// a base id. An absent id stands for the table itself.
func (l *locator) dir(m *Manifest, id field, kind string) (place, error) {
	if id.num == 0 {
		return l.follow(place{name: kind}), nil
	}
	i := slices.IndexFunc(m.bases, func(b base) bool { return b.id == id.n })
	if i < 0 {
		return place{}, fmt.Errorf("%w: version %d has files under base %d, and does not say where that is", ErrBase, m.Version, id.n)
	}
	dir, err := l.base(m.bases[i])
	if err != nil || !m.bases[i].isRoot {
		return dir, err
	}
	return l.follow(dir.join(kind)), nil
}

func (l *locator) base(b base) (place, error) {
	key := "base " + b.path
	found, ok := l.known[key]
	if ok {
		return found, nil
	}
	uri, err := store.Canonical(b.path, "")
	if err != nil && strings.Contains(b.path, "://") { // a URI may hold secrets
		return place{}, fmt.Errorf("%w: base %d: %w", ErrBase, b.id, err)
	}
	if err != nil {
		const mend = "copy its rows to a new table, or make it again with absolute paths"
		return place{}, fmt.Errorf("%w: %q depends on its writer's working directory; %s", ErrBase, b.path, mend)
	}
	l.known[key] = l.placeOf(uri)
	return l.known[key], nil
}

// follow resolves the symbolic links on the way to p.
func (l *locator) follow(p place) place {
	if store.Remote(p.root) || p.root == "" && store.Remote(l.table) {
		return p
	}
	spelled := p.String()
	found, ok := l.known[spelled]
	if ok {
		return found
	}
	found = p
	uri, err := store.Canonical(path.Join(cmp.Or(p.root, l.table), p.name), "")
	if err == nil {
		found = l.placeOf(uri)
	}
	l.known[spelled] = found
	return found
}

func (l *locator) placeOf(uri string) place {
	root := uri
	for store.Parent(root) != root {
		root = store.Parent(root)
	}
	name, inside := store.Within(l.table, uri)
	if inside {
		root = ""
	} else {
		name, _ = store.Within(root, uri)
	}
	if store.Remote(uri) {
		name = unescape(name)
	}
	return place{root, name}
}

func unescape(name string) string {
	plain, err := url.PathUnescape(name)
	if err != nil {
		return name
	}
	return plain
}

// holdsTable reports whether dir is the table's directory or lies above it.
func (l *locator) holdsTable(dir place) bool {
	_, above := store.Within(dir.String(), l.table)
	return dir == place{} || dir.root != "" && above
}
