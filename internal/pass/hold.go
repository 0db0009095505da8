package pass

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"go.uber.org/zap"

	"lancekeeper/internal/plan"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// errHeld is the class of errors after which a person must look.
var errHeld = errors.New("the table is held")

const maxHoldSize = 1 << 20

// A hold is written into its table as well as the state store. There it outlasts
// the loss of that store, and binds every host and every pass under way.

func readHold(ctx context.Context, s store.Store) (*plan.Hold, error) {
	data, err := s.Read(ctx, table.HoldFile, maxHoldSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil //nolint:nilnil // the table is not held
	}
	if err != nil {
		return nil, fmt.Errorf("looking for a hold: %w", err)
	}
	hold := &plan.Hold{}
	err = json.Unmarshal(data, hold)
	if err != nil || hold.Problem == "" {
		hold = &plan.Hold{Problem: table.HoldFile + " records a hold, and cannot be understood", WrongRows: true, Unsearched: true}
	}
	hold.Written = true
	return hold, nil
}

func writeHold(ctx context.Context, s store.Store, hold *plan.Hold) error {
	data, err := json.Marshal(hold)
	if err != nil {
		return err
	}
	return s.Write(ctx, table.HoldFile, data)
}

// recallHold takes up a hold or a release by another process.
func (p *pass) recallHold(ctx context.Context) error {
	written, err := readHold(ctx, p.reader.Store())
	own := p.history.Hold
	switch {
	case err != nil:
		return err
	case own == nil || own.Written:
		p.history.Hold = written
	case written != nil:
		own.Join(written)
	}
	return nil
}

// recordHold writes a new hold into the table. Where that fails, the state store still has it.
func (p *pass) recordHold(ctx context.Context) {
	hold := p.history.Hold
	if hold == nil || hold.Written || p.rules.ObserveOnly() {
		return
	}
	err := p.reader.Anchor(p.snap).Check(ctx)
	if errors.Is(err, table.ErrReplaced) && !hold.Ours { // the check missed files because the table went
		p.history.Hold = nil
		return
	}
	if err == nil || errors.Is(err, table.ErrPruned) {
		err = writeHold(ctx, p.reader.Store(), hold)
	}
	hold.Written = err == nil
	if err != nil {
		p.Log.Warn("the hold is in the state store alone", zap.String("table", p.snap.URI), zap.Error(err))
	}
}

func (p *pass) hold(hold *plan.Hold) error {
	if p.history.Hold == nil {
		p.history.Hold = hold
	} else {
		p.history.Hold.Join(hold)
	}
	return fmt.Errorf("%w: %s", errHeld, hold)
}

func (p *pass) release(ctx context.Context) error {
	if p.history.Hold.Written {
		err := p.reader.Store().Remove(ctx, table.HoldFile)
		if err != nil {
			return fmt.Errorf("releasing the table: %w", err)
		}
	}
	p.history.Hold = nil
	return nil
}

// damage turns an error into a hold if it is about damaged metadata. Such a
// hold is not stored: it lasts as long as the damage does.
func (p *pass) damage(ctx context.Context, err error) *plan.Hold {
	damaged, ok := errors.AsType[*table.DamagedError](err)
	if !ok {
		return nil
	}
	hold := &plan.Hold{Problem: damaged.Error() + "; restore that file from a backup"}
	if damaged.IsManifest() {
		hold.Problem += ", or remove it if its version is not needed"
	}
	if p.snap != nil {
		hold.LastGood = p.snap.Version
		return hold
	}
	// A power cut can leave the last few manifests empty.
	const mostTried = 100
	versions, _ := p.reader.Numbers(ctx)
	for _, version := range slices.Backward(versions[max(0, len(versions)-mostTried):]) {
		_, err := p.reader.ReadAt(ctx, version)
		if err == nil {
			hold.LastGood = version
			break
		}
	}
	return hold
}
