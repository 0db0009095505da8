package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"lancekeeper/internal/state"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

func (a *app) historyCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:   "history [TABLE]",
		Short: "List recent runs, with figures from before and after",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if limit < 1 {
				return usagef("--limit must be at least 1")
			}
			target, err := a.loadTarget(cmd.Context(), args)
			if err != nil {
				return err
			}
			runs, source, err := a.readAllRuns(cmd.Context(), target, limit)
			switch {
			case err != nil:
				return err
			case a.asJSON:
				return printJSON(map[string]any{"runs": runs})
			case len(runs) == 0:
				fmt.Println("No runs are recorded", plainLines(source))
				return nil
			}
			return printRuns(runs)
		},
	}
	a.daemonFlags(cmd)
	cmd.Flags().IntVar(&limit, "limit", 50, "show the last `n` runs")
	return cmd
}

func (a *app) readAllRuns(ctx context.Context, t target, limit int) (all []state.Run, source string, err error) {
	all = []state.Run{}
	for _, uri := range t.tables {
		var runs []state.Run
		runs, source, err = a.readRuns(ctx, t.config, uri, limit)
		if err != nil {
			return nil, "", err
		}
		all = append(all, runs...)
	}
	if len(t.tables) > 1 {
		slices.SortStableFunc(all, func(a, b state.Run) int { return a.End.Compare(b.End) })
	}
	return all[max(0, len(all)-limit):], source, nil
}

// readRuns returns them oldest first. It goes straight to a state directory that
// was named, and otherwise to the daemon, whose own may be closed to this user.
func (a *app) readRuns(ctx context.Context, config *policy.Config, uri string, limit int) (runs []state.Run, source string, err error) {
	memory, storeErr := state.OpenReadOnly(ctx, config.StateDir)
	if storeErr == nil {
		defer memory.Close()
	}
	if storeErr != nil || !config.StateDirNamed() || a.daemonURL != "" || config.Cluster.Name != "" {
		client, err := a.connect(ctx, config)
		if err == nil {
			runs, err = client.History(ctx, uri, limit)
			return runs, "by the daemon at " + client.URL + ".", err
		}
		if !a.mayActAlone(err) {
			return nil, "", err
		}
		if storeErr != nil {
			return nil, "", storeErr
		}
	}
	runs, err = memory.Runs(ctx, uri, limit)
	slices.Reverse(runs)
	return runs, "in " + config.StateDir + ". For a service's, pass its policy with --config.", err
}

func printRuns(runs []state.Run) error {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "ENDED\tTABLE\tACTION\tOUTCOME\tFRAGMENTS\tUNINDEXED\tVERSIONS\tGO BACK TO\tDETAIL")
	var last *state.Run
	for _, run := range runs {
		before := run.Before
		after := run.After
		back := "-"
		if !run.Action.Deletes() && after.Version != before.Version {
			back = fmt.Sprint(before.Version)
			last = &run
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%d → %d\t%d → %d\t%d → %d\t%s\t%s\n",
			run.End.Local().Format(time.DateTime), plain(run.URI), run.Action, run.Outcome,
			before.Fragments, after.Fragments, before.UnindexedRows, after.UnindexedRows, before.Versions, after.Versions,
			back, plain(describeRun(run)))
	}
	err := out.Flush()
	if last != nil {
		undo := words.Command("lancekeeper", "restore", last.URI, "--to", fmt.Sprint(last.Before.Version))
		fmt.Printf("\nTo undo the last %s, with all that came after it: %s\n", last.Action, plain(undo))
	}
	return err
}
