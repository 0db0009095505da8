package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"lancekeeper/internal/store"
)

// Commit is the little that is worth remembering about a manifest.
type Commit struct {
	Writer Release
	// Time is by its writer's clock. Unlike the time of its file, no copy changes it.
	Time time.Time
	// LastFragment is the highest fragment id that the table had used.
	LastFragment uint32
	Change       Change
	// Compaction is true for the commit that swaps the fragments.
	Compaction bool
	// Segments are the index directories that the manifest keeps alive.
	Segments []uuid.UUID

	number           uint64
	unsupported, tag string
	transactionBytes int64
}

// Commit reads one version of the main branch, or recalls it.
func (t *Table) Commit(ctx context.Context, v Version) (*Commit, error) {
	if i, listed := FindVersion(t.versions, v.Number); listed {
		t.readCommits(ctx, t.versions[i:])
	}
	return t.commit(ctx, v, nil)
}

func (t *Table) commit(ctx context.Context, v Version, previous *Commit) (*Commit, error) {
	c := t.cached(v)
	if c != nil {
		return c, nil
	}
	c, err := t.readCommit(ctx, v)
	if err != nil {
		return nil, err
	}
	t.remember(v, c, previous)
	return c, nil
}

// cached compares tags, since a table made anew in a bucket has the same names.
func (t *Table) cached(v Version) *Commit {
	c := t.commits[v.path]
	if c != nil && c.tag == v.tag {
		return c
	}
	return nil
}

// remember shares memory with previous where they name the same segments, as
// nearly all neighbouring versions do.
func (t *Table) remember(v Version, c, previous *Commit) {
	if previous != nil && slices.Equal(previous.Segments, c.Segments) {
		c.Segments = previous.Segments
	}
	// A branch can be deleted and made again with the same file names, so only
	// the main branch is cached.
	if filepath.Dir(v.path) == VersionsDir {
		if t.commits == nil {
			t.commits = map[string]*Commit{}
		}
		t.commits[v.path] = c
		_, listed := FindVersion(t.versions, v.Number)
		t.pruned = t.pruned || !listed // no listing would show that it has gone
	}
}

func (t *Table) readCommit(ctx context.Context, v Version) (*Commit, error) {
	m, err := t.readManifest(ctx, v.path, withoutFragments)
	if err != nil {
		return nil, err
	}
	var transaction []byte
	if filepath.Dir(v.path) == VersionsDir {
		transaction, err = t.readTransaction(ctx, m)
		if err != nil {
			return nil, err
		}
	}
	c := &Commit{
		Writer: m.Writer, Time: m.Time, LastFragment: m.lastFragment(), Change: parseChange(transaction),
		Segments: m.SegmentIDs(), number: v.Number, unsupported: m.unknownFeature(), tag: v.tag, transactionBytes: int64(len(transaction)),
	}
	c.Compaction = new(decoder).get(transaction, opRewrite).num != 0
	return c, nil
}

// readTransaction returns nil if the version has none, as the file is optional.
func (t *Table) readTransaction(ctx context.Context, m *Manifest) ([]byte, error) {
	if m.transaction != nil || !filepath.IsLocal(m.transactionFile) {
		return m.transaction, nil
	}
	transaction, err := t.store.Read(ctx, transactionsDir+"/"+m.transactionFile, MaxManifestSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return transaction, err
}

// Commits returns the commit of each version of s.
func (t *Table) Commits(ctx context.Context, s *Snapshot) ([]*Commit, error) {
	commits := make([]*Commit, len(s.Versions))
	for i, v := range s.Versions {
		var err error
		commits[i], err = t.Commit(ctx, v)
		if err != nil {
			return nil, err
		}
	}
	return commits, nil
}

// ForgetChanged drops the cached commits if a local manifest is no longer the
// file that was read, as after a backup was copied over the table.
func (t *Table) ForgetChanged(ctx context.Context) {
	if store.Remote(t.store.URI()) { // tags tell at each listing
		return
	}
	changed := slices.ContainsFunc(t.versions, func(v Version) bool {
		entry, err := t.store.Stat(ctx, v.path)
		return err != nil || entry.Size != v.Size || !entry.ModTime.Equal(v.modified)
	})
	if changed {
		t.versions = nil
		t.commits = nil
	}
}

// ForgetPruned drops what is cached about versions that s no longer has.
func (t *Table) ForgetPruned(s *Snapshot) {
	if !t.pruned {
		return
	}
	t.pruned = false
	maps.DeleteFunc(t.commits, func(_ string, c *Commit) bool {
		_, retained := FindVersion(s.Versions, c.number)
		return !retained
	})
}

// NamedSegments returns every index directory that a retained manifest names:
// on the main branch, on other branches, or detached. It fails unless it has
// understood them all.
func (t *Table) NamedSegments(ctx context.Context) (named map[uuid.UUID]bool, err error) {
	for range readAttempts {
		named, err = t.namedSegments(ctx)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return named, err
}

func (t *Table) namedSegments(ctx context.Context) (map[uuid.UUID]bool, error) {
	dirs, err := t.branchVersionDirs(ctx, "tree")
	if err != nil {
		return nil, err
	}
	named := map[uuid.UUID]bool{}
	for _, dir := range append(dirs, VersionsDir) {
		versions, detached, err := t.listVersions(ctx, dir)
		if err != nil {
			return nil, err
		}
		if dir == VersionsDir && len(versions) == 0 {
			return nil, ErrNoTable
		}
		for _, path := range detached {
			versions = append(versions, Version{path: path})
		}
		var c *Commit
		for i, v := range versions {
			if dir == VersionsDir {
				t.readCommits(ctx, versions[i:])
			}
			c, err = t.commit(ctx, v, c)
			if err != nil {
				return nil, err
			}
			if c.unsupported != "" {
				return nil, fmt.Errorf("manifest %s: %s", v.path, c.unsupported)
			}
			for _, id := range c.Segments {
				named[id] = true
			}
		}
	}
	return named, nil
}

// branchVersionDirs walks the tree instead of trusting _refs: a branch's
// manifests are written before its ref, and branch a/b lies inside branch a.
func (t *Table) branchVersionDirs(ctx context.Context, dir string) ([]string, error) {
	var found, below []string
	if b, remote := store.AsBucket(t.store); remote {
		err := b.Walk(ctx, dir, 0, func(e store.Entry) {
			parent := dir + "/" + filepath.Dir(e.Name)
			if filepath.Base(parent) == VersionsDir && !slices.Contains(found, parent) {
				found = append(found, parent)
			}
		})
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return found, err
	}
	err := t.store.List(ctx, dir, func(e store.Entry) {
		switch {
		case e.Name == VersionsDir:
			found = append(found, dir+"/"+e.Name)
		case e.IsDir:
			below = append(below, dir+"/"+e.Name)
		}
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, sub := range below {
		more, err := t.branchVersionDirs(ctx, sub)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}
