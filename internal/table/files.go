package table

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"lancekeeper/internal/store"
)

// This file is the one place that knows which files a manifest names.

const (
	dataDir         = "data"
	deletionsDir    = "_deletions"
	transactionsDir = "_transactions"
	blobsDir        = "_blobs"

	deletionsAsBitmap = 1
)

type fileKind int

const (
	// columnFile is a data file or an overlay. It may have a sidecar directory.
	columnFile fileKind = iota + 1
	// wholeDir is an index directory whose files an old writer did not list.
	wholeDir
)

// namedFile is something without which a version cannot be read.
type namedFile struct {
	place
	kind fileKind
	// size is 0 where it is not recorded.
	size int64
	// index is the name of the index that it belongs to.
	index   string
	viaBase bool
}

// sidecar returns the directory of a data file's blob payloads.
func (f namedFile) sidecar() place { return place{f.root, strings.TrimSuffix(f.name, ".lance")} }

// fileList gathers the files of one manifest. It leaves out those that it
// cannot place, and keeps the first reason.
type fileList struct {
	decoder
	locator  *locator
	manifest *Manifest
	files    []namedFile
	unplaced error
}

func (l *locator) list(m *Manifest) *fileList { return &fileList{locator: l, manifest: m} }

// files returns all that could be placed, even with an error.
func (l *locator) files(m *Manifest) ([]namedFile, error) {
	list := l.list(m)
	for _, f := range m.Fragments {
		list.addFragment(f.raw)
	}
	for _, e := range m.entries {
		list.addIndex(e)
	}
	return list.files, list.failure()
}

func (l *fileList) failure() error {
	if l.err != nil {
		return &DamagedError{l.manifest.path, l.err}
	}
	return l.unplaced
}

func (l *fileList) add(base field, dir, name string, file namedFile) {
	if !filepath.IsLocal(name) {
		err := fmt.Errorf("%w: version %d names %q, which leads out of its directory", ErrBase, l.manifest.Version, name)
		l.unplaced = cmp.Or(l.unplaced, err)
		return
	}
	holder, err := l.locator.dir(l.manifest, base, dir)
	if err != nil {
		l.unplaced = cmp.Or(l.unplaced, err)
		return
	}
	file.place = holder.join(name)
	file.viaBase = base.num != 0
	l.files = append(l.files, file)
}

func (l *fileList) addFragment(msg []byte) {
	for part := range l.fields(msg) {
		switch part.num {
		case fragmentDataFile: // spilled row lineage is a column of one of these
			l.addDataFile(part.b)
		case fragmentOverlay:
			l.addDataFile(l.get(part.b, overlayDataFile).b)
		case fragmentDeletions:
			l.addDeletions(l.get(msg, fragmentID).n, part.b)
		case fragmentExternalRowIDs, fragmentExternalUpdated, fragmentExternalCreated:
			l.add(field{}, "", l.text(part.b, externalPath), namedFile{})
		}
	}
}

func (l *fileList) addDataFile(msg []byte) {
	file := parseDataFile(&l.decoder, msg)
	l.add(file.base, dataDir, string(file.path), namedFile{kind: columnFile, size: file.size})
}

func (l *fileList) addDeletions(fragment uint64, msg []byte) {
	if l.get(msg, deletionsInline).num != 0 {
		return
	}
	explicit := l.text(msg, deletionsPath)
	if explicit != "" {
		l.add(l.get(msg, deletionsBase), deletionsDir, strings.TrimPrefix(explicit, deletionsDir+"/"), namedFile{})
		return
	}
	suffix := "arrow"
	if l.get(msg, deletionsType).n == deletionsAsBitmap {
		suffix = "bin"
	}
	name := fmt.Sprintf("%d-%d-%d.%s", fragment, l.get(msg, deletionsReadVersion).n, l.get(msg, deletionsID).n, suffix)
	l.add(l.get(msg, deletionsBase), deletionsDir, name, namedFile{})
}

func (l *fileList) addIndex(e indexEntry) {
	dir := e.UUID.String()
	for _, file := range e.files {
		l.add(e.base, indicesDir, dir+"/"+file.path, namedFile{size: file.size, index: e.name})
	}
	if len(e.files) > 0 {
		return
	}
	if e.name == reuseIndexName {
		external := l.get(e.details, reuseExternal)
		if external.num != 0 {
			l.add(e.base, indicesDir, dir+"/"+l.text(external.b, externalPath), namedFile{index: e.name})
		}
	}
	// An untrained index may have no directory.
	if !e.system() && e.Fragments != nil && !e.Fragments.IsEmpty() {
		l.add(e.base, indicesDir, dir, namedFile{kind: wholeDir, index: e.name})
	}
}

// Files names the snapshot's manifest and what it needs, for store.Sync: relative
// to the table, or absolute under another local base. A directory stands for all
// that is in it. What lies under a base that does not resolve is left out.
func (s *Snapshot) Files() []string {
	files, _ := newLocator(s.URI).files(&s.Manifest)
	places := slices.Clone(s.payloadDirs)
	for _, f := range files {
		places = append(places, f.place)
	}
	return append(outsideOtherBuckets(places), s.path)
}

func outsideOtherBuckets(places []place) []string {
	names := make([]string, 0, len(places)+1)
	for _, p := range places {
		if !store.Remote(p.root) {
			names = append(names, p.String())
		}
	}
	return names
}
