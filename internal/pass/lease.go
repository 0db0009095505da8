package pass

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// Cluster keeps replicas off each other's tables.
type Cluster interface {
	// Claim returns store.ErrLocked while the table is another's.
	Claim(ctx context.Context, uri string) (store.Lease, error)
	// Disagreement says why nothing may be deleted, or is nil.
	Disagreement() error
}

// takeLease is enough for a look. Whatever goes further needs claim too.
func (p *pass) takeLease(ctx context.Context) (err error) {
	p.lease, err = p.reader.Store().Lease(ctx, table.VersionsDir)
	if errors.Is(err, fs.ErrNotExist) {
		return table.ErrNoTable
	}
	return err
}

func (p *pass) releaseLease() { p.lease.Release() }

// takeWholeLease is for the commands that do more than look.
func (p *pass) takeWholeLease(ctx context.Context) error {
	err := p.takeLease(ctx)
	if err != nil {
		return err
	}
	err = p.claim(ctx)
	if err != nil {
		p.releaseLease()
	}
	return err
}

// claimedLease is a store's own lease together with the cluster's.
type claimedLease struct {
	store.Lease
	claim store.Lease
}

func (l claimedLease) Check(ctx context.Context) error {
	return errors.Join(l.Lease.Check(ctx), l.claim.Check(ctx))
}

func (l claimedLease) Lost() <-chan struct{} { return l.claim.Lost() }

func (l claimedLease) Release() {
	l.claim.Release()
	l.Lease.Release()
}

// claim gives store.ErrLocked also if another has worked on the table since this pass read it.
func (p *pass) claim(ctx context.Context) error {
	_, claimed := p.lease.(claimedLease)
	if claimed && lost(p.lease) {
		return store.ErrLocked
	}
	if claimed || p.Cluster == nil {
		return nil
	}
	claim, err := p.Cluster.Claim(ctx, p.reader.Store().URI())
	if err != nil {
		return err
	}
	p.lease = claimedLease{p.lease, claim}
	if p.revision == nil {
		return nil
	}
	_, revision, err := p.State.History(ctx, p.snap.URI, p.snap.Identity)
	if err != nil {
		return fmt.Errorf("reading the state store: %w", err)
	}
	if *revision != *p.revision {
		return store.ErrLocked
	}
	return nil
}

func lost(lease store.Lease) bool {
	select {
	case <-lease.Lost():
		return true
	default:
		return false
	}
}

func (p *pass) disagreement() error {
	if p.Cluster == nil {
		return nil
	}
	return p.Cluster.Disagreement()
}
