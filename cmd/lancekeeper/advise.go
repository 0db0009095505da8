package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"lancekeeper/internal/advise"
)

func (a *app) adviseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "advise [ROOT...]",
		Short: "Print policy lines that suit how the tables are used, without writing anything",
		RunE:  func(cmd *cobra.Command, roots []string) error { return a.advise(cmd.Context(), roots) },
	}
	a.configFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) advise(ctx context.Context, roots []string) error {
	config, err := a.loadPolicy(roots)
	if err != nil {
		return err
	}
	runner, closeAll, err := a.newRunner(ctx, config, true)
	if err != nil {
		return err
	}
	defer closeAll()
	tables, warnings, failure := config.Discover(ctx)
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "warning:", plain(warning))
	}
	var byTable [][]advise.Advice
	for _, uri := range tables {
		found, err := runner.Advise(ctx, uri, config.Rules(uri))
		if err != nil {
			fmt.Fprintf(os.Stderr, "lancekeeper: %s: %s\n", plain(uri), plainLines(err.Error()))
			failure = cmp.Or(failure, errReported)
		}
		if len(found) > 0 {
			byTable = append(byTable, found)
		}
	}
	if a.asJSON {
		return cmp.Or(printJSON(map[string]any{"advice": append([]advise.Advice{}, slices.Concat(byTable...)...)}), failure)
	}
	if len(byTable) == 0 {
		fmt.Println("# There is nothing to advise.")
		return failure
	}
	fmt.Println("# Add these entries to the end of your policy's tables, or save all this as a policy.\ntables:")
	for _, found := range byTable {
		fmt.Print(plainLines(advise.Text(found)))
	}
	return failure
}
