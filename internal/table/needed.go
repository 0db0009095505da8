package table

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
)

// FileSet is the files that some versions need. It is not safe for concurrent use.
type FileSet struct {
	locator *locator
	// named has files, and directories that are needed as a whole.
	named map[place]claim
	// managed is set if some version has managed blobs.
	managed *claim
	// ownBase is set if a base leads into the table.
	ownBase bool

	// Most fragments recur unchanged in every version, and are passed over while the bases stay the same.
	fragments map[uint64][]byte
	bases     []base
}

// claim is a version's hold on a file or a directory.
type claim struct {
	rank int
	// size is 0 unless the manifest records it.
	size int64
}

// newFileSet makes room for about so many fragments.
func newFileSet(l *locator, fragments int) *FileSet {
	return &FileSet{locator: l, named: make(map[place]claim, fragments), fragments: make(map[uint64][]byte, fragments)}
}

// Needed returns all that the given versions of the main branch name. It fails
// unless it has understood them all.
func (t *Table) Needed(ctx context.Context, versions []Version) (*FileSet, error) {
	set := newFileSet(t.locator(), 0)
	err := t.eachManifest(ctx, versions, func(m *Manifest, err error) error {
		if err != nil {
			return err
		}
		why := m.unknownFeature()
		if why != "" {
			return fmt.Errorf("manifest %s: %s", m.path, why)
		}
		return set.add(m, 0)
	})
	if err != nil {
		return nil, err
	}
	return set, nil
}

// Has reports whether a file, named relative to the table, is or may be needed.
// See OnlyRowsTell for managed blobs, all of which it counts.
func (s *FileSet) Has(name string) bool {
	return slices.ContainsFunc(s.spellings(name), func(p place) bool {
		_, held := s.of(p)
		return held
	})
}

// OnlyRowsTell reports whether Has holds a file only because it could be a
// managed blob. Those are named by rows and not by manifests. Lance's cleanup
// reads the rows, so its word on such a file is the only one there is.
func (s *FileSet) OnlyRowsTell(name string) bool {
	if s.ownBase { // Lance may not see that a path through a base is one of its own
		return false
	}
	named := slices.ContainsFunc(s.spellings(name), func(p place) bool {
		_, held := s.byManifest(p)
		return held
	})
	return !named && s.Has(name)
}

// spellings adds where a name leads, as Lance's cleanup follows symbolic links.
func (s *FileSet) spellings(name string) []place {
	p := place{name: path.Clean(name)}
	return []place{p, s.locator.follow(p.parent()).join(path.Base(name))}
}

func (s *FileSet) of(p place) (c claim, needed bool) {
	c, held := s.byManifest(p)
	// A compaction turns sidecars into managed blobs where they lie.
	couldBeManaged := strings.HasSuffix(p.name, ".blob") && !strings.HasPrefix(p.name, branchesTree+"/")
	if s.managed != nil && couldBeManaged && (!held || s.managed.rank < c.rank) {
		return *s.managed, true
	}
	return c, held
}

func (s *FileSet) byManifest(p place) (c claim, needed bool) {
	c, held := s.named[place{p.root, p.parent().name + ".lance"}] // the data file of a sidecar
	for ; !held && p.name != ""; p = p.parent() {
		c, held = s.named[p]
	}
	return c, held
}

// add takes versions in the order of their ranks. It adds what it can even when it fails.
func (s *FileSet) add(m *Manifest, rank int) error {
	if !slices.Equal(s.bases, m.bases) {
		s.bases = m.bases
		clear(s.fragments)
	}
	list := s.locator.list(m)
	for f := range list.fields(m.body) {
		if f.num != manifestFragment {
			continue
		}
		id := list.get(f.b, fragmentID).n
		if !bytes.Equal(s.fragments[id], f.b) {
			s.fragments[id] = bytes.Clone(f.b) // or it would keep the whole manifest in memory
			list.addFragment(f.b)
		}
	}
	for _, e := range m.entries {
		list.add(e.base, indicesDir, e.UUID.String(), namedFile{kind: wholeDir})
	}
	if m.transactionFile != "" {
		list.add(field{}, transactionsDir, m.transactionFile, namedFile{})
	}
	s.hold(place{name: m.path}, claim{rank: rank})
	for _, f := range list.files {
		s.hold(f.place, claim{rank, f.size})
		if f.viaBase { // it may be a link to a file of the table
			s.hold(s.locator.follow(f.place), claim{rank, f.size})
		}
	}
	return cmp.Or(list.failure(), s.addBlobs(m, rank))
}

// addBlobs holds the payloads that only rows name.
func (s *FileSet) addBlobs(m *Manifest, rank int) error {
	if !m.blobColumns {
		return nil
	}
	if m.managedBlobs() && s.managed == nil {
		s.managed = &claim{rank: rank}
	}
	for _, b := range m.bases {
		if b.isRoot && !m.managedBlobs() {
			continue
		}
		dir, err := s.locator.base(b)
		if err != nil {
			return err
		}
		s.ownBase = s.ownBase || dir.root == ""
		if !b.isRoot && !s.locator.holdsTable(dir) { // any file in it may be an external blob
			s.hold(dir, claim{rank: rank})
		}
	}
	return nil
}

func (s *FileSet) hold(p place, c claim) {
	_, taken := s.named[p]
	if !taken {
		s.named[p] = c
	}
}
