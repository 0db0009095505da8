package pass

import (
	"context"
	"fmt"
	"time"

	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// Reclaimable splits the bytes of old versions and dead index directories by
// when prune and sweep may remove them, if nothing more is committed.
type Reclaimable struct {
	Now int64 `json:"now"`
	// Later expires from From on, and the last version at Until.
	Later int64     `json:"later"`
	From  time.Time `json:"from,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Inherited stays until the policy sets prune.keep.
	Inherited int64 `json:"inherited"`
	// Kept stays for tags, branches or keep_versions, or for a reason in Withheld.
	Kept     int64                    `json:"kept"`
	Withheld map[policy.Action]string `json:"withheld,omitempty"`
}

// Disk measures a table's files, and says what can be reclaimed. It changes nothing.
func (r *Runner) Disk(ctx context.Context, reader *table.Table, snap *table.Snapshot, rules *policy.Rules) (table.DiskUse, Reclaimable, error) {
	p := &pass{Runner: r, rules: rules, dryRun: true, reader: reader, snap: snap}
	forecast, err := p.foresee(ctx)
	if err != nil {
		return table.DiskUse{}, Reclaimable{}, err
	}
	use, byFate, err := reader.RankedDiskUse(ctx, snap, func(version uint64) int {
		if version == snap.Version {
			return 0
		}
		return int(max(forecast.Versions[version], policy.Kept))
	})
	found := Reclaimable{
		Now: byFate[int(policy.Due)] + forecast.DirsDue, Later: byFate[int(policy.Later)] + forecast.DirsLater,
		From: forecast.First, Until: forecast.Last, Inherited: byFate[int(policy.Inherited)], Withheld: forecast.Withheld,
	}
	found.Kept = max(use.OldVersions+use.DeadIndices-found.Now-found.Later-found.Inherited, 0)
	return use, found, err
}

func (p *pass) foresee(ctx context.Context) (policy.Forecast, error) {
	if err := p.recall(ctx); err != nil {
		return policy.Forecast{}, err
	}
	// Only a table with branches asks for the engine's release, and without one it waits.
	release, _ := p.Engine.Version(ctx)
	now := p.now()
	p.history.Engine = table.Release(release)
	p.history.Observe(p.snap, now)
	if err := p.reader.FindOrphans(ctx, p.snap, now.AddDate(1, 0, 0)); err != nil {
		return policy.Forecast{}, fmt.Errorf("listing index directories: %w", err)
	}
	if err := p.recallCommitted(ctx); err != nil {
		return policy.Forecast{}, err
	}
	forecast := policy.Foresee(p.snap, *p.history, p.rules, now)
	if !forecast.Due {
		_ = p.recallCommits(ctx) // without them, witnesses count as due later
	} else if unsafe := p.gate(ctx, true); unsafe != nil {
		p.history.Unsafe = unsafe.Error()
	}
	return policy.Foresee(p.snap, *p.history, p.rules, now), nil
}
