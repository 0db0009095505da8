package table

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
)

const branchesTree = "tree"

// BasePaths returns the other locations that retained versions take files from,
// as their writers spelled them.
//
// A commit hands its bases on to the next, and only a restore drops one. A
// clone has its source from its first version on. So the ends of each branch
// and the tagged versions are read, and all versions only if a base was
// dropped. That misses a base that was both added and dropped in between.
func (t *Table) BasePaths(ctx context.Context) (paths []string, err error) {
	for range readAttempts {
		paths, err = t.basePaths(ctx)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return paths, err
}

func (t *Table) basePaths(ctx context.Context) ([]string, error) {
	refs := &Snapshot{}
	tags, err := t.readRefDir(ctx, refs, tagsDir)
	if err != nil {
		return nil, err
	}
	tagged := map[uint64]bool{}
	for _, tag := range tags {
		tagged[tag.Version] = true
	}
	branches, err := t.branchVersionDirs(ctx, branchesTree)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, dir := range append(branches, VersionsDir) {
		found, err := t.branchBases(ctx, dir, func(v Version) bool { return tagged[v.Number] || len(refs.BadRefs) > 0 })
		if err != nil {
			return nil, err
		}
		paths = append(paths, found...)
	}
	slices.Sort(paths)
	// Each branch has the table itself for a base.
	l := t.locator()
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		dir, err := l.base(base{path: path})
		return err == nil && dir.root == ""
	}), nil
}

func (t *Table) branchBases(ctx context.Context, dir string, tagged func(Version) bool) ([]string, error) {
	versions, _, err := t.listVersions(ctx, dir)
	if err != nil {
		return nil, err
	}
	var sample []Version
	for i, v := range versions {
		if i == 0 || i == len(versions)-1 || tagged(v) {
			sample = append(sample, v)
		}
	}
	var paths []string
	var dropped bool
	collect := func(m *Manifest, err error) error {
		if err != nil {
			return err
		}
		for _, path := range m.BasePaths {
			if !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
		dropped = dropped || len(paths) > len(m.BasePaths)
		return nil
	}
	err = t.eachManifest(ctx, sample, collect)
	if err == nil && dropped {
		err = t.eachManifest(ctx, versions, collect)
	}
	return paths, err
}

// BaseInside returns a directory below those that Lance's cleanup clears, from
// which s takes files by a base path. The cleanup does not see that they are in use.
func (s *Snapshot) BaseInside() string { return s.baseInside }

func (t *Table) findBaseInside(m *Manifest) string {
	l := t.locator()
	for _, b := range m.bases {
		dir, err := l.base(b)
		top, _, nested := strings.Cut(dir.name, "/")
		cleared := top == dataDir || top == deletionsDir || top == indicesDir || top == blobsDir
		if err == nil && dir.root == "" && cleared && (nested || b.isRoot) {
			return dir.name
		}
	}
	return ""
}

// markPlaced passes over the source of a shallow clone, which is a whole table and has no name.
func (s *Snapshot) markPlaced() {
	if len(s.bases) == 0 {
		return
	}
	d := &decoder{}
	for i := range s.Fragments {
		for _, file := range d.all(s.Fragments[i].raw, fragmentDataFile) {
			id := d.get(file.b, dataFileBase)
			chosen := func(b base) bool { return b.id == id.n && (b.named || !b.isRoot) }
			if id.num != 0 && slices.ContainsFunc(s.bases, chosen) {
				s.Fragments[i].Placed = true
			}
		}
	}
}
