package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"lancekeeper/internal/store"
)

// Unclaimed returns those of a job's outputs that no version names, of the anchored table or of what is now at its place.
func (a *Anchor) Unclaimed(ctx context.Context, outputs []string) ([]string, error) {
	t := Open(a.store)
	versions, _, err := t.listVersions(ctx, VersionsDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	needed, err := t.Needed(ctx, versions)
	if err == nil {
		err = needed.add(&a.snap.Manifest, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("reading what is now in the table's place: %w", err)
	}
	return slices.DeleteFunc(slices.Clone(outputs), needed.Has), nil
}

// NeverCommitted returns those of a job's outputs that no version from planned to latest names.
// It fails if one of these is gone, since a branch or a clone may have been made of it.
func (t *Table) NeverCommitted(ctx context.Context, planned, latest *Snapshot, outputs []string) ([]string, error) {
	ends := newFileSet(t.locator(), 0)
	err := cmp.Or(ends.add(&planned.Manifest, 0), ends.add(&latest.Manifest, 0))
	outputs = slices.DeleteFunc(slices.Clone(outputs), ends.Has)
	if err != nil || len(outputs) == 0 {
		return nil, err
	}
	first, _ := FindVersion(latest.Versions, planned.Version+1)
	between := latest.Versions[first:]
	if uint64(len(between)) != latest.Version-planned.Version {
		return nil, ErrPruned
	}
	// Only a commit of the job can have been the first to name them.
	var suspects []Version
	for _, v := range between {
		commit, err := t.Commit(ctx, v)
		if err != nil {
			return nil, err
		}
		if commit.Change.Upkeep || commit.Change.Scope == WholeTable {
			suspects = append(suspects, v)
		}
	}
	named, err := t.Needed(ctx, suspects)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(outputs, named.Has), nil
}

// RemoveOutput removes a job's index directory, a deletion file, or a data file with its blob payloads.
func RemoveOutput(ctx context.Context, s store.Store, name string) error {
	if strings.HasPrefix(name, deletionsDir+"/") {
		return s.Remove(ctx, name)
	}
	dir, isFile := strings.CutSuffix(name, ".lance")
	err := s.RemoveTree(ctx, dir)
	if isFile && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		err = s.Remove(ctx, name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
