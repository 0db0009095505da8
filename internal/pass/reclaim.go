package pass

import (
	"context"
	"fmt"
	"time"

	"lancekeeper/internal/plan"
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

// Outlook is what Inspect finds.
type Outlook struct {
	Disk        table.DiskUse
	Reclaimable Reclaimable
	Clients     policy.Clients
}

// Inspect measures a table's files, and says what can be reclaimed and who uses the table. It changes nothing.
func (r *Runner) Inspect(ctx context.Context, reader *table.Table, snap *table.Snapshot, rules *policy.Rules) (Outlook, error) {
	p := &pass{Runner: r, rules: rules, dryRun: true, reader: reader, snap: snap}
	forecast, err := p.foresee(ctx)
	if err != nil {
		return Outlook{}, err
	}
	use, byFate, err := reader.RankedDiskUse(ctx, snap, func(version uint64) int {
		if version == snap.Version {
			return 0
		}
		return int(max(forecast.Versions[version], plan.Stays))
	})
	found := Reclaimable{
		Now: byFate[int(plan.GoesNow)] + forecast.DirsDue, Later: byFate[int(plan.GoesLater)] + forecast.DirsLater,
		From: forecast.First, Until: forecast.Last, Inherited: byFate[int(plan.Inherited)], Withheld: forecast.Withheld,
	}
	found.Kept = max(use.OldVersions+use.DeadIndices-found.Now-found.Later-found.Inherited, 0)
	found.Now += forecast.LeftoversDue
	return Outlook{Disk: use, Reclaimable: found, Clients: plan.Decide(p.input()).Clients}, err
}

func (p *pass) foresee(ctx context.Context) (plan.Forecast, error) {
	err := p.recall(ctx)
	if err != nil {
		return plan.Forecast{}, err
	}
	// Without an engine or a readable history, the forecast errs towards keeping.
	_ = p.observe(ctx)
	p.history.Observe(p.snap, p.progress, p.now())
	in := p.input()
	err = p.gatherGarbage(ctx, &in, in.Now.AddDate(1, 0, 0))
	if err != nil {
		return plan.Forecast{}, err
	}
	if in.Proof != nil {
		return plan.Forecast{}, fmt.Errorf("listing index directories: %s", in.Proof.Unsafe)
	}
	p.gatherLeftovers(ctx, &in)
	if plan.Foresee(in).Due {
		in.Proof = p.proof(ctx, true)
	} else {
		commits, _ := p.commits(ctx) // without them, witnesses count as due later
		in.Proof = &plan.Proof{Commits: commits}
	}
	return plan.Foresee(in), nil
}
