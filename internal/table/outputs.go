package table

import (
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

// RemoveOutput removes a job's index directory, or a data file with its blob payloads.
func RemoveOutput(ctx context.Context, s store.Store, name string) error {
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
