package table

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"sync"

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
	m, err := Open(a.store).readManifest(ctx, a.snap.path, withoutFragments)
	if err != nil {
		return err
	}
	if !bytes.Equal(m.body, a.snap.body) {
		return ErrReplaced
	}
	a.seen = entry
	return nil
}
