package pass

import (
	"context"
	"fmt"
	"slices"

	"lancekeeper/internal/advise"
	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

const (
	// studiedVersions is how far back a table's use is read, and studiedUpserts how many of those are compared row by row.
	studiedVersions = 500
	studiedUpserts  = 3
)

// Advise says what to add to the policy for a table. It changes neither the table nor the state.
func (r *Runner) Advise(ctx context.Context, uri string, rules *policy.Rules) ([]advise.Advice, error) {
	p := &pass{Runner: r, rules: rules, dryRun: true, reader: table.Open(r.Config.Store(uri)), advice: &advice{}}
	err := p.look(ctx)
	if err != nil {
		return nil, err
	}
	if p.plan.Refused != "" {
		return nil, fmt.Errorf("refused: %s", p.plan.Refused)
	}
	in := advise.Input{
		Table: p.snap, Rules: rules, Engine: lance.Release(p.engines.commits.Lance), Now: p.now(),
		AppOptimizes: len(p.history.Compactions) > 1, Trials: map[string]advise.Trial{},
	}
	estimate, inherited := p.estimate(ctx)
	if estimate != nil {
		in.Inherited = inherited
		in.FreeWithKeep = estimate.FreeWithKeep
	}
	if advise.Large(p.snap) {
		err = p.study(ctx, &in)
	}
	return advise.Advise(in), err
}

// study only reads, so the newest engine may do it.
func (p *pass) study(ctx context.Context, in *advise.Input) (err error) {
	in.Writes, err = p.reader.Writes(ctx, p.snap, studiedVersions)
	if err != nil {
		return err
	}
	at := p.at(p.snap).On(p.engines.pruner)
	upserts := slices.DeleteFunc(in.Upserts(), func(version uint64) bool {
		_, comparable := table.FindVersion(p.snap.Versions, version-1)
		return !comparable
	})
	if len(upserts) > 0 {
		// Columns may have changed since, which only loses this evidence.
		in.MergeKeys, _ = p.Engine.MergeKeys(ctx, at, upserts[max(0, len(upserts)-studiedUpserts):])
	}
	for _, lookup := range in.Lookups() {
		trial, err := p.Engine.TryIndex(ctx, at, plan.ScalarColumn(p.snap, lookup.Column))
		if err != nil {
			return fmt.Errorf("trying an index on %q: %w", lookup.Column, err)
		}
		in.Trials[lookup.Column] = advise.Trial{Type: trial.Type, Size: plan.IndexSize{Segment: trial.SegmentBytes, Row: trial.RowBytes}}
	}
	return nil
}
