package table

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"lancekeeper/internal/store"
)

// DiskUse splits a table's bytes by what keeps them.
type DiskUse struct {
	Total int64 `json:"total"`
	// Live is what the versions that stay need.
	Live int64 `json:"live"`
	// DeadColumns is what dropped and replaced columns take of the latest version's files. It is no part of Live.
	DeadColumns int64 `json:"dead_columns,omitempty"`
	// OldVersions is what only the other versions need.
	OldVersions int64 `json:"old_versions"`
	// DeadIndices are index directories that no manifest names.
	DeadIndices int64 `json:"dead_index_directories"`
	// Uncommitted are data files and staged manifests that no version names:
	// writes under way, and what failed ones left.
	Uncommitted int64 `json:"uncommitted"`
	// Other is branches, refs and whatever else lies in the table's directory.
	Other int64 `json:"other"`
	// Elsewhere is what the latest version takes from other base paths. It is no part of Total.
	Elsewhere int64 `json:"elsewhere,omitempty"`
}

// DiskUse reads every manifest and lists every file. The versions from first on
// count as live.
func (t *Table) DiskUse(ctx context.Context, s *Snapshot, first uint64) (DiskUse, error) {
	use, _, err := t.RankedDiskUse(ctx, s, func(version uint64) int {
		if version < first {
			return 1
		}
		return 0
	})
	return use, err
}

// RankedDiskUse also counts each file under the least rank among the versions
// that name it. Rank 0 is live.
func (t *Table) RankedDiskUse(ctx context.Context, s *Snapshot, rank func(version uint64) int) (DiskUse, map[int]int64, error) {
	var use DiskUse
	byRank := map[int]int64{}
	claims, err := t.claims(ctx, s, rank)
	if err != nil {
		return use, nil, err
	}
	named, err := t.NamedSegments(ctx)
	if err != nil {
		return use, nil, err
	}
	err = t.walk(ctx, "", claims, func(name string, bytes int64) {
		use.Total += bytes
		top, rest, _ := strings.Cut(name, "/")
		owner, _, _ := strings.Cut(rest, "/")
		id, notSegment := uuid.Parse(owner)
		staged := top == VersionsDir && strings.Contains(owner, ".manifest") && !isDetached(owner)
		c, held := claims.of(place{name: name})
		switch {
		case held && c.rank == 0:
			use.Live += bytes
		case held:
			use.OldVersions += bytes
			byRank[c.rank] += bytes
		case top == indicesDir && notSegment == nil && !named[id]:
			use.DeadIndices += bytes
		case top == dataDir || top == deletionsDir || staged:
			use.Uncommitted += bytes
		default:
			use.Other += bytes
		}
	})
	if err != nil {
		return use, nil, err
	}
	for _, f := range s.Fragments {
		if len(s.bases) == 0 || !f.elsewhere() {
			use.DeadColumns += f.DeadColumns
		}
	}
	use.Live -= use.DeadColumns
	use.Elsewhere = t.bytesElsewhere(s)
	return use, byRank, nil
}

// claims passes over versions that vanish and bases that cannot be found, so
// it serves for figures and never for deletion.
func (t *Table) claims(ctx context.Context, s *Snapshot, rank func(version uint64) int) (*FileSet, error) {
	set := newFileSet(t.locator(), len(s.Fragments))
	versions := slices.SortedFunc(slices.Values(s.Versions), func(a, b Version) int { return rank(a.Number) - rank(b.Number) })
	err := t.eachManifest(ctx, versions, func(m *Manifest, err error) error {
		if err == nil {
			err = set.add(m, rank(m.Version))
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrBase) {
			return nil
		}
		return err
	})
	return set, err
}

// bytesElsewhere goes by recorded sizes and by what Read measured.
func (t *Table) bytesElsewhere(s *Snapshot) (bytes int64) {
	if len(s.bases) == 0 {
		return 0
	}
	bytes = s.payloadsElsewhere
	files, _ := t.locator().files(&s.Manifest)
	for _, f := range files {
		if f.root != "" {
			bytes += f.size
		}
	}
	return bytes
}

// walk takes a recorded size on trust, and passes over what vanishes meanwhile.
func (t *Table) walk(ctx context.Context, dir string, claims *FileSet, visit func(name string, bytes int64)) error {
	if b, remote := store.AsBucket(t.store); remote {
		return b.Walk(ctx, dir, 0, func(e store.Entry) { visit(path.Join(dir, e.Name), e.Size) })
	}
	var entries []store.Entry
	err := t.store.List(ctx, dir, func(e store.Entry) { entries = append(entries, e) })
	if err != nil {
		return err
	}
	for _, e := range entries {
		name := path.Join(dir, e.Name)
		recorded := claims.named[place{name: name}].size
		switch {
		case e.IsDir:
			err = t.walk(ctx, name, claims, visit)
		case recorded > 0:
			visit(name, recorded)
		default:
			e, err = t.store.Stat(ctx, name)
			if err == nil {
				visit(name, e.Size)
			}
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
