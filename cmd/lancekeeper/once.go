package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"lancekeeper/internal/pass"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

// result is what a command has to say about one table.
type result struct {
	pass.Report
	Error string `json:"error,omitempty"`
}

func newResult(report pass.Report, err error) result {
	if err != nil {
		return result{report, err.Error()}
	}
	return result{Report: report}
}

func (r result) failed() bool {
	for _, run := range r.Runs {
		if run.Outcome != state.Succeeded {
			return true
		}
	}
	return r.Error != "" || r.Refused != "" || r.Held != "" || len(r.Problems) > 0
}

// tablesCommand makes once or plan, which differ only in whether they act.
func (a *app) tablesCommand(name, short string, dryRun bool) *cobra.Command {
	var only actionList
	var ignoreCooldown, verbose bool
	cmd := &cobra.Command{
		Use:   name + " [ROOT...]",
		Short: short,
		RunE: func(cmd *cobra.Command, roots []string) error {
			return a.overTables(cmd.Context(), roots, only, dryRun, ignoreCooldown, verbose)
		},
	}
	a.configFlag(cmd)
	a.jsonFlag(cmd)
	a.keepFlags(cmd)
	only.flag(cmd)
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "also say why the idle actions have nothing to do")
	cmd.Flags().BoolVar(&ignoreCooldown, "ignore-cooldown", false, "pass over cooldowns and the backoff after failures")
	return cmd
}

func (a *app) onceCommand() *cobra.Command {
	return a.tablesCommand("once", "Do what is due, then exit", false)
}

func (a *app) planCommand() *cobra.Command {
	return a.tablesCommand("plan", "Say what would be done and why, without writing anything", true)
}

// overTables visits each table of the policy, and prints the results in order.
func (a *app) overTables(ctx context.Context, roots []string, only actionList, dryRun, ignoreCooldown, verbose bool) error {
	actions, err := only.parse()
	if err != nil {
		return err
	}
	config, err := a.loadPolicy(roots)
	if err != nil {
		return err
	}
	runner, closeAll, err := a.newRunner(ctx, config, dryRun)
	if err != nil {
		return err
	}
	defer closeAll()
	pauses := &pauseWatch{store: runner.State}
	runner.Budget = &pass.Budget{}
	runner.Budget.SetRate(config.WriteRate)
	runner.Admit = func(ctx context.Context, uri string, step plan.Decision) bool {
		if step.Paced() {
			awaitBudget(ctx, runner.Budget)
		}
		return !pauses.stops(ctx, uri)
	}
	tables, warnings, discoverErr := config.Discover(ctx)
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "warning:", plain(warning))
	}

	results := make([]result, len(tables))
	var group errgroup.Group
	group.SetLimit(config.Workers)
	for i, uri := range tables {
		group.Go(func() error {
			rules := config.Rules(uri)
			rules.Only(actions...)
			if ignoreCooldown {
				rules.IgnoreCooldown()
			}
			paused := pauses.stops(ctx, uri)
			results[i] = visit(ctx, runner, uri, rules, dryRun || paused)
			pauses.explain(uri, &results[i])
			runner.Forget(uri)
			return nil
		})
	}
	_ = group.Wait()

	total := sum(results)
	switch {
	case a.asJSON && dryRun:
		err = printJSON(map[string]any{"tables": results, "total": total})
	case a.asJSON:
		err = printJSON(map[string]any{"tables": results})
	case dryRun:
		total.print()
	default:
		defer printOutcome(results)
	}
	for _, r := range results {
		if !a.asJSON {
			printResult(r, dryRun, verbose)
		}
		if r.failed() && err == nil {
			err = errReported
		}
	}
	if discoverErr != nil {
		return fmt.Errorf("looking for tables: %w", discoverErr)
	}
	return err
}

func awaitBudget(ctx context.Context, budget *pass.Budget) {
	for budget.Wait() > 0 && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(budget.Wait()):
		}
	}
}

func visit(ctx context.Context, runner *pass.Runner, uri string, rules *policy.Rules, dryRun bool) result {
	if dryRun {
		return newResult(runner.Plan(ctx, uri, rules))
	}
	return newResult(retryWhileLocked(ctx, func() (pass.Report, error) { return runner.Run(ctx, uri, rules) }))
}
