package table

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"lancekeeper/internal/store"
)

const (
	tagsDir     = "_refs/tags"
	branchesDir = "_refs/branches"
	maxRefSize  = 1 << 20
)

// Ref is the version that a tag names, or that a branch forked from.
type Ref struct {
	// Branch is empty for the main branch.
	Branch  string `json:"branch,omitempty"`
	Version uint64 `json:"version"`
}

// readRefs fills in the snapshot's tags, branches and bad refs.
func (t *Table) readRefs(ctx context.Context, s *Snapshot) (err error) {
	s.Tags, err = t.readRefDir(ctx, s, tagsDir)
	if err != nil {
		return err
	}
	s.Branches, err = t.readRefDir(ctx, s, branchesDir)
	slices.Sort(s.BadRefs)
	return err
}

func (t *Table) readRefDir(ctx context.Context, s *Snapshot, dir string) (map[string]Ref, error) {
	var files []string
	err := t.store.List(ctx, dir, func(e store.Entry) {
		if strings.HasSuffix(e.Name, ".json") {
			files = append(files, e.Name)
		}
	})
	if outage(ctx, err) {
		return nil, err
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.BadRefs = append(s.BadRefs, fmt.Sprintf("%s cannot be listed (%v); make it readable", dir, err))
	}
	refs := make(map[string]Ref, len(files))
	for _, file := range files {
		path := dir + "/" + file
		data, err := t.store.Read(ctx, path, maxRefSize)
		if outage(ctx, err) {
			return nil, err
		}
		if errors.Is(err, fs.ErrNotExist) {
			// Unless it is a link to nowhere, it was just deleted, and the read starts again.
			_, gone := t.store.Stat(ctx, path)
			if gone != nil {
				return nil, gone
			}
		}
		if err != nil {
			s.BadRefs = append(s.BadRefs, fmt.Sprintf("%s cannot be read (%v); make it readable, or remove that file", path, err))
			continue
		}
		ref, err := parseRef(dir, data)
		if err != nil {
			s.BadRefs = append(s.BadRefs, fmt.Sprintf("%s is malformed (%v); restore that file from a backup, or remove it", path, err))
			continue
		}
		refs[unescape(strings.TrimSuffix(file, ".json"))] = ref
	}
	return refs, nil
}

// outage tells a failure of the store or the process from one of a single file.
func outage(ctx context.Context, err error) bool {
	if err == nil {
		return false
	}
	return ctx.Err() != nil || errors.Is(err, store.ErrUnreachable) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

func parseRef(dir string, data []byte) (Ref, error) {
	var stored struct {
		Ref
		ParentBranch  string `json:"parentBranch"`
		ParentVersion uint64 `json:"parentVersion"`
	}
	err := json.Unmarshal(data, &stored)
	if err != nil {
		return Ref{}, err
	}
	ref := stored.Ref
	if dir == branchesDir {
		ref = Ref{stored.ParentBranch, stored.ParentVersion}
	}
	if ref.Version == 0 {
		return Ref{}, errors.New("it names no version")
	}
	return ref, nil
}
