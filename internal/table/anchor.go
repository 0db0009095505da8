package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"lancekeeper/internal/store"
)

var (
	// ErrReplaced means that a table has left its place, where another may now be. It matches ErrNoTable.
	ErrReplaced error = replacedError{}
	// ErrPruned means that a version is gone, so it cannot be told whether its table is the one still there.
	ErrPruned = errors.New("the version that the job was planned on is gone")
)

type replacedError struct{}

func (replacedError) Error() string        { return "the table was dropped, renamed or replaced meanwhile" }
func (replacedError) Is(target error) bool { return target == ErrNoTable }

// Anchor ties a job to the table that a snapshot was taken of. It is safe for concurrent use.
type Anchor struct {
	store store.Store
	snap  *Snapshot

	mu sync.Mutex
	// seen is the snapshot's manifest as it was when it last proved to be the same.
	seen store.Entry
}

// Anchor returns an anchor at s. It touches nothing.
func (t *Table) Anchor(s *Snapshot) *Anchor {
	return &Anchor{store: t.store, snap: s, seen: store.Entry{Tag: s.Versions[len(s.Versions)-1].tag}}
}

// Check returns nil only if the snapshot's directory and its very manifest are still in place.
func (a *Anchor) Check(ctx context.Context) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	identity, err := a.store.Identity(ctx, VersionsDir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && identity != a.snap.Identity {
		return ErrReplaced
	}
	if err == nil {
		err = a.checkManifest(ctx)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return a.explainAbsence(ctx)
}

// explainAbsence tells a pruned manifest from one that went with its table.
func (a *Anchor) explainAbsence(ctx context.Context) error {
	t := Open(a.store)
	latest, err := t.Read(ctx)
	if errors.Is(err, ErrNoTable) || err == nil && latest.Version < a.snap.Version {
		return ErrReplaced
	}
	if err != nil {
		return err
	}
	if a.snap.Identity != "" {
		return ErrPruned
	}
	// In a bucket, a commit of ours that came too late looks like a later version, but lacks its files.
	faults, err := t.Faults(ctx, latest)
	if err != nil {
		return err
	}
	if len(faults) > 0 {
		return ErrReplaced
	}
	return ErrPruned
}

func (a *Anchor) checkManifest(ctx context.Context) error {
	entry, err := a.store.Stat(ctx, a.snap.path)
	if err != nil || entry == a.seen || entry.Tag != "" && entry.Tag == a.seen.Tag {
		return err
	}
	m, err := Open(a.store).readManifest(ctx, a.snap.path, false)
	if err != nil {
		return err
	}
	if !bytes.Equal(m.body, a.snap.body) {
		return ErrReplaced
	}
	a.seen = entry
	return nil
}

// Stray is a commit that a job made at its table's place after the table had left.
type Stray struct {
	Version uint64
	// Files are its manifest and its transaction.
	Files []string
	// Buried is set if another program has committed on top of it.
	Buried bool
}

// Strays returns the job's commits in what is now at the table's place, newest
// first. Outputs are the files and directories that the job is known to have made.
func (a *Anchor) Strays(ctx context.Context, outputs []string) ([]Stray, error) {
	t := Open(a.store)
	versions, _, err := t.listVersions(ctx, VersionsDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	first, _ := FindVersion(versions, a.snap.Version+1)
	// A copy of the same table has the same commits, which are others' to keep.
	history := a.checkManifest(ctx)
	if !errors.Is(history, ErrReplaced) {
		whole, err := t.whole(ctx)
		if whole || err != nil {
			return nil, err
		}
	}
	var strays []Stray
	buried := false
	for _, v := range slices.Backward(versions[first:]) {
		m, err := t.readManifest(ctx, v.path, true)
		if err != nil {
			return nil, err
		}
		transaction, err := t.readTransaction(ctx, m)
		if err != nil {
			return nil, err
		}
		carried := history != nil && a.sharesData(m) && a.couldBeOurs(transaction)
		if !carried && !addsOutput(transaction, outputs) {
			buried = true
			continue
		}
		stray := Stray{Version: v.Number, Files: []string{v.path}, Buried: buried}
		if m.transactionFile != "" {
			stray.Files = append(stray.Files, transactionsDir+"/"+m.transactionFile)
		}
		strays = append(strays, stray)
	}
	return strays, nil
}

// whole reports whether the latest version, if there is one, has all its files.
func (t *Table) whole(ctx context.Context) (bool, error) {
	latest, err := t.Read(ctx)
	if errors.Is(err, ErrNoTable) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	faults, err := t.Faults(ctx, latest)
	return len(faults) == 0, err
}

// sharesData reports whether m has a fragment of the anchored table. Data files have random names.
func (a *Anchor) sharesData(m *Manifest) bool {
	ours := map[string]bool{}
	for _, f := range a.snap.Fragments {
		ours[string(f.raw)] = true
	}
	return slices.ContainsFunc(m.Fragments, func(f Fragment) bool { return ours[string(f.raw)] })
}

// couldBeOurs allows for the version that a compaction's own reservation adds.
func (a *Anchor) couldBeOurs(transaction []byte) bool {
	d := &decoder{}
	read := d.get(transaction, transactionReadVersion).n
	if read != a.snap.Version && read != a.snap.Version+1 {
		return false
	}
	for f := range d.fields(transaction) {
		switch f.num {
		case opReserveFragments, opRewrite, opCreateIndex:
			return true
		case opDelete:
			return read == a.snap.Version && d.text(f.b, deletePredicate) == "false" // a seal
		}
	}
	return false
}

// addsOutput relies on a transaction holding the random name of each file or segment that it adds.
func addsOutput(transaction []byte, outputs []string) bool {
	return slices.ContainsFunc(outputs, func(output string) bool {
		name := []byte(path.Base(output))
		id, err := uuid.ParseBytes(name)
		if err == nil {
			name = id[:]
		}
		return bytes.Contains(transaction, name)
	})
}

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

// Pinnable reports whether Lance may reach the table by another path than its
// own. Blobs, bases and branches have it record or compare that path.
func (s *Snapshot) Pinnable() bool {
	return !s.blobColumns && len(s.bases) == 0 && len(s.Branches) == 0
}

// HasPayloads reports whether rows may name files that no manifest does.
func (s *Snapshot) HasPayloads() bool { return s.blobColumns }
