package pass

import (
	"context"
	"fmt"
	"slices"
	"time"

	"lancekeeper/internal/plan"
	"lancekeeper/internal/plan/tuning"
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
	Kept int64 `json:"kept"`
	// Snapshots is the part of Kept that only our snapshots hold.
	Snapshots int64                    `json:"snapshots,omitempty"`
	Withheld  map[policy.Action]string `json:"withheld,omitempty"`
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
	err := p.recall(ctx)
	if err != nil {
		return Outlook{}, err
	}
	// Without an engine or a readable history, the forecast errs towards keeping.
	_ = p.observe(ctx)
	p.history.Observe(p.snap, p.progress, p.now())
	in, err := p.forecastInput(ctx)
	if err != nil {
		return Outlook{}, err
	}
	use, found, err := p.reclaimable(ctx, plan.Foresee(p.withProof(ctx, in)))
	if use.Uncommitted > 0 { // the search goes through every file again
		p.gatherLeftovers(ctx, &in)
	}
	if len(in.ExpiredLeftovers()) > 0 {
		use, found, err = p.reclaimable(ctx, plan.Foresee(p.withProof(ctx, in)))
	}
	return Outlook{Disk: use, Reclaimable: found, Clients: plan.ClientsOf(p.input())}, err
}

func (p *pass) reclaimable(ctx context.Context, forecast plan.Forecast) (table.DiskUse, Reclaimable, error) {
	use, byFate, err := p.reader.RankedDiskUse(ctx, p.snap, func(version uint64) int {
		if version == p.snap.Version {
			return 0
		}
		return int(max(forecast.Versions[version], plan.Stays))
	})
	found := Reclaimable{
		Now: byFate[int(plan.GoesNow)] + forecast.DirsDue, Later: byFate[int(plan.GoesLater)] + forecast.DirsLater,
		From: forecast.First, Until: forecast.Last, Inherited: byFate[int(plan.Inherited)], Withheld: forecast.Withheld,
	}
	found.Snapshots = byFate[int(plan.InSnapshot)]
	found.Kept = max(use.OldVersions+use.DeadIndices-found.Now-found.Later-found.Inherited, 0)
	found.Now += forecast.LeftoversDue
	return use, found, err
}

// forecastInput gathers all the index directories that a sweep could ever ask for.
func (p *pass) forecastInput(ctx context.Context) (plan.Input, error) {
	in := p.input()
	err := p.gatherGarbage(ctx, &in, in.Now.AddDate(1, 0, 0))
	if err != nil {
		return in, err
	}
	if in.Proof != nil {
		return in, fmt.Errorf("listing index directories: %s", in.Proof.Unsafe)
	}
	return in, nil
}

// withProof reads the history only if something could go now, under the shortest keep on offer.
func (p *pass) withProof(ctx context.Context, in plan.Input) plan.Input {
	if plan.Foresee(in.WithKeep(slices.Min(tuning.ShorterKeeps))).Due || plan.Foresee(in).Due {
		in.Proof = p.proof(ctx, in.AwaitsCopies())
	} else {
		commits, _ := p.commits(ctx) // without them, witnesses count as due later
		in.Proof = &plan.Proof{Commits: commits}
	}
	return in
}
