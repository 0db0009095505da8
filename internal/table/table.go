// Package table reads Lance metadata in pure Go. It never writes.
package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"lancekeeper/internal/store"
)

// ErrNoTable means that a directory holds no committed version, or is not there.
var ErrNoTable = errors.New("not a Lance table: it has no manifest under _versions")

// DamagedError reports a manifest that is there but cannot be understood, or
// the file of a reuse index that is missing or cannot be understood.
type DamagedError struct {
	Path string
	Err  error
}

// IsManifest is false for the file of a reuse index, whose manifest is sound.
func (e *DamagedError) IsManifest() bool { return strings.HasSuffix(e.Path, ".manifest") }

func (e *DamagedError) Error() string {
	if !e.IsManifest() {
		return fmt.Sprintf("the reuse index's file %s is damaged: %v", e.Path, e.Err)
	}
	return fmt.Sprintf("manifest %s is damaged: %v", e.Path, e.Err)
}

func (e *DamagedError) Unwrap() error { return e.Err }

// A prune can remove a manifest between a listing and a read. Readers then
// start again, this many times in all.
const readAttempts = 5

// Table reads one table, and caches what cannot change. It is not safe for
// concurrent use.
type Table struct {
	store    store.Store
	identity string
	versions []Version
	commits  map[string]*Commit
	// pruned is set if a cached commit may have gone since ForgetPruned.
	pruned bool
	staged string
	// sidecars are those of the version that was read last.
	sidecars map[place]sidecar
	managed  managedBlobs
	// deadShares has the part of each measured file that its dead columns take.
	deadShares map[string]float64
	// oldData has the time of each local data file that was too old for the last search for a backfill.
	oldData map[string]time.Time
}

// Open returns a reader for the table in s. It touches nothing.
func Open(s store.Store) *Table { return &Table{store: s} }

// Store returns the table's files.
func (t *Table) Store() store.Store { return t.store }

// Stamp changes whenever a look at the table could come out differently. It is
// empty when that cannot be promised.
func (t *Table) Stamp(ctx context.Context) string {
	if b, remote := store.AsBucket(t.store); remote {
		return t.bucketStamp(ctx, b)
	}
	return t.store.Stamp(ctx, VersionsDir, indicesDir, tagsDir, branchesDir, HoldFile)
}

// Read returns the latest version.
func (t *Table) Read(ctx context.Context) (*Snapshot, error) { return t.ReadAt(ctx, 0) }

// ReadAt returns the given version, or the latest for 0.
func (t *Table) ReadAt(ctx context.Context, version uint64) (s *Snapshot, err error) {
	for range readAttempts {
		s, err = t.read(ctx, version)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return s, err
}

func (t *Table) read(ctx context.Context, version uint64) (*Snapshot, error) {
	s, err := t.readVersions(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoTable
	}
	if err != nil {
		return nil, err
	}
	if version != 0 {
		i, found := FindVersion(s.Versions, version)
		if !found {
			return nil, fmt.Errorf("version %d: %w", version, fs.ErrNotExist)
		}
		s.Versions = s.Versions[:i+1]
	}
	m, err := t.readVersion(ctx, s.Versions[len(s.Versions)-1], withFragments)
	if err != nil {
		return nil, err
	}
	s.Manifest = *m
	s.Reuse, err = t.readReuse(ctx, m)
	if err != nil {
		return nil, err
	}
	s.Indices = m.indices(s.Reuse)
	s.emptied, err = t.findEmptied(ctx, s)
	if err != nil {
		return nil, err
	}
	s.flaw = s.findFlaw()
	s.baseInside = t.findBaseInside(m)
	err = t.size(ctx, s)
	if err != nil {
		return nil, err
	}
	t.measureDeadColumns(ctx, s)
	s.markPlaced()
	err = t.readRefs(ctx, s)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// readVersions starts a snapshot with the table's identity and its versions.
func (t *Table) readVersions(ctx context.Context) (*Snapshot, error) {
	identity, err := t.store.Identity(ctx, VersionsDir)
	if err != nil {
		return nil, err
	}
	if identity != t.identity {
		*t = Table{store: t.store, identity: identity}
	}
	detached, err := t.relist(ctx)
	if err != nil {
		return nil, err
	}
	versions := slices.Clip(t.versions)
	for _, v := range versions {
		if v.tag != "" && t.cached(v) == nil {
			delete(t.commits, v.path)
		}
	}
	if len(versions) == 0 {
		return nil, ErrNoTable
	}
	return &Snapshot{URI: t.store.URI(), Identity: identity, Versions: versions, Detached: detached}, nil
}

func (t *Table) readVersion(ctx context.Context, v Version, depth parseDepth) (*Manifest, error) {
	m, err := t.readManifest(ctx, v.path, depth)
	if err == nil && m.Version != v.Number {
		return nil, &DamagedError{v.path, fmt.Errorf("it holds version %d", m.Version)}
	}
	return m, err
}

func (t *Table) readManifest(ctx context.Context, path string, depth parseDepth) (*Manifest, error) {
	file, err := t.store.Read(ctx, path, MaxManifestSize)
	if err != nil {
		return nil, err
	}
	m, err := parseManifest(file, depth)
	if err != nil {
		return nil, &DamagedError{path, err}
	}
	m.path = path
	return m, nil
}

// eachManifest visits versions in the given order, without their parsed
// fragments. It passes on the error of one that it could not read.
func (t *Table) eachManifest(ctx context.Context, versions []Version, visit func(*Manifest, error) error) error {
	together := 1
	if store.Remote(t.store.URI()) {
		together = store.Parallel
	}
	for batch := range slices.Chunk(versions, together) {
		manifests := make([]*Manifest, len(batch))
		errs := make([]error, len(batch))
		var reads errgroup.Group
		for i, v := range batch {
			reads.Go(func() error {
				manifests[i], errs[i] = t.readVersion(ctx, v, withoutFragments)
				return nil
			})
		}
		_ = reads.Wait() // each version's error is for visit to judge
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for i := range batch {
			err := visit(manifests[i], errs[i])
			if err != nil {
				return err
			}
		}
	}
	return nil
}
