package triggers

import (
	"os"
	"path/filepath"

	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// tree keeps the watches in step with the directories on disk. An event says
// only where to look again, so late and repeated ones do no harm.
type tree struct {
	on      FilesystemHandlers
	watches *watches
	roots   map[string]bool
	// above holds every ancestor of a root.
	above map[string]bool
	// anchors holds each root's nearest existing parent, which sees it come and go.
	anchors map[string]bool
	nodes   map[string]*node
}

// node is a table, watched through its _versions alone, or a directory that may
// come to be or to hold one.
type node struct {
	isTable  bool
	versions fileID
	entered  bool
	// children leaves out roots, which are walked in their own right.
	children map[string]bool
}

func newTree(roots []string, on FilesystemHandlers, w *watches) *tree {
	t := &tree{on: on, watches: w, roots: map[string]bool{}, above: map[string]bool{}, nodes: map[string]*node{}}
	for _, root := range roots {
		t.roots[root] = true
		for dir := filepath.Dir(root); !t.above[dir]; dir = filepath.Dir(dir) {
			t.above[dir] = true
		}
	}
	return t
}

func (t *tree) walk() {
	t.watches.removeDead()
	t.anchor()
	for root := range t.roots {
		t.visit(root, false)
	}
}

func (t *tree) anchor() {
	old := t.anchors
	t.anchors = map[string]bool{}
	for root := range t.roots {
		// Look again after adding the watch: a deeper parent may have appeared first.
		for dir := nearestParent(root); !t.anchors[dir]; dir = nearestParent(root) {
			t.anchors[dir] = t.watches.add(dir) || dir == "/"
		}
	}
	for dir := range old {
		t.release(dir)
	}
}

func nearestParent(path string) string {
	for {
		path = filepath.Dir(path)
		_, exists := directoryID(path)
		if exists || path == "/" {
			return path
		}
	}
}

// changed handles the creation, removal or renaming of path.
func (t *tree) changed(path string, created bool) {
	dir := filepath.Dir(path)
	name := filepath.Base(path)
	parent := t.nodes[dir]
	switch {
	case t.above[path]:
		t.changedAbove(path)
	case t.roots[path]:
		t.renew(path)
	case filepath.Base(dir) == table.VersionsDir:
		uri := filepath.Dir(dir)
		_, isManifest := table.ManifestVersion(name)
		if isManifest && created && t.nodes[uri] != nil {
			t.on.Look(uri)
		}
	case parent != nil && name == table.VersionsDir:
		t.changed(dir, false)
	case parent != nil && parent.entered:
		t.renew(path)
	}
}

// changedAbove handles a change to an ancestor of some roots.
func (t *tree) changedAbove(path string) {
	below := func(dir string) bool {
		_, within := store.Within(path, dir)
		return within
	}
	for dir := range t.watches.ids {
		if below(dir) {
			t.watches.remove(dir)
		}
	}
	t.anchor()
	parent := t.nodes[filepath.Dir(path)]
	if parent != nil && parent.entered && !t.roots[path] {
		t.visit(path, true)
	}
	// The others too: moving their anchors may have cost them events.
	for root := range t.roots {
		t.visit(root, below(root))
	}
}

// renew trusts no watch at or below path: a directory that is deleted and made
// again often gets the same inode number.
func (t *tree) renew(path string) {
	t.unwatch(path)
	t.visit(path, true)
}

func (t *tree) unwatch(path string) {
	n := t.nodes[path]
	if n != nil {
		t.watches.remove(path)
		t.watches.remove(filepath.Join(path, table.VersionsDir))
		for child := range n.children {
			t.unwatch(child)
		}
	}
}

// revisitDisplaced stands in for the events that displaced watches lost.
func (t *tree) revisitDisplaced() {
	for w := t.watches; len(w.displaced) > 0; {
		path := w.displaced[0]
		w.displaced = w.displaced[1:]
		t.changed(path, false)
	}
}

// visit brings path and everything below it up to date. With touched, tables
// count as changed even if they look the same.
func (t *tree) visit(path string, touched bool) {
	_, exists := directoryID(path)
	if !exists {
		t.forget(path)
		return
	}
	t.visitFound(path, touched)
}

// visitFound is visit for what has just been seen to be a directory.
func (t *tree) visitFound(path string, touched bool) {
	name := filepath.Base(path)
	if name == "__manifest" || name == "lost+found" {
		t.forget(path)
		return
	}
	if !t.visitTable(path, touched) {
		t.visitDirectory(path, touched)
	}
}

// visitTable reports whether path is a table, ours or not.
func (t *tree) visitTable(path string, touched bool) bool {
	versions := filepath.Join(path, table.VersionsDir)
	id, isTable := directoryID(versions)
	if !isTable {
		return false
	}
	if !t.on.Wanted(path) {
		t.forget(path)
		return true
	}
	n := t.node(path, true)
	if t.watches.ids[versions] != id && !t.watches.add(versions) {
		return false
	}
	if touched || n.versions != id {
		n.versions = id
		t.on.Look(path)
	}
	return true
}

func (t *tree) visitDirectory(path string, touched bool) {
	enter := t.on.Enter(path)
	if !enter && !t.on.Wanted(path) {
		t.forget(path)
		return
	}
	n := t.node(path, false)
	n.entered = enter
	if !t.watches.add(path) {
		t.forget(path)
		return
	}
	if _, isTable := directoryID(filepath.Join(path, table.VersionsDir)); isTable {
		t.visit(path, touched) // it became one before the watch was in place
		return
	}
	present := map[string]bool{}
	if enter {
		entries, _ := os.ReadDir(path) // adding the watch has reported an unreadable directory
		for _, entry := range entries {
			child := filepath.Join(path, entry.Name())
			if entry.IsDir() && entry.Name() != table.VersionsDir && !t.roots[child] {
				present[child] = true
			}
		}
	}
	for child := range n.children {
		if !present[child] {
			t.forget(child)
		}
	}
	for child := range present {
		t.visitFound(child, touched)
	}
}

// node returns the node at path, first dropping one of the other kind.
func (t *tree) node(path string, isTable bool) *node {
	n := t.nodes[path]
	if n != nil && n.isTable == isTable {
		return n
	}
	t.forget(path)
	n = &node{isTable: isTable}
	if !isTable {
		n.children = map[string]bool{}
	}
	t.nodes[path] = n
	parent := t.nodes[filepath.Dir(path)]
	if parent != nil && !t.roots[path] {
		parent.children[path] = true
	}
	return n
}

func (t *tree) forget(path string) {
	n := t.nodes[path]
	if n == nil {
		return
	}
	for child := range n.children {
		t.forget(child)
	}
	delete(t.nodes, path)
	parent := t.nodes[filepath.Dir(path)]
	if parent != nil {
		delete(parent.children, path)
	}
	if n.isTable {
		t.watches.remove(filepath.Join(path, table.VersionsDir))
		t.on.Look(path)
	} else {
		t.release(path)
	}
}

// release removes the watch on dir unless an anchor or a node still needs it.
func (t *tree) release(dir string) {
	n := t.nodes[dir]
	if !t.anchors[dir] && (n == nil || n.isTable) {
		t.watches.remove(dir)
	}
}
