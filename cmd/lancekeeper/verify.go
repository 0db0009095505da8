package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"lancekeeper/internal/pass"
)

func (a *app) verifyCommand() *cobra.Command {
	var accept bool
	cmd := &cobra.Command{
		Use:   "verify TABLE",
		Short: "Check a table's rows and indices, and release it if it was held",
		Long: `Reads every row, and asks each index for sampled rows of every fragment. It changes nothing in the table.
A table that fails is held: nothing is deleted from it until it passes.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			files, config, err := a.loadTable(args[0])
			if err == nil {
				err = requireTable(ctx, files)
			}
			if err != nil {
				return err
			}
			runner, closeAll, err := a.newRunner(ctx, config, false)
			if err != nil {
				return err
			}
			defer closeAll()
			verdict, err := retryWhileLocked(ctx, func() (pass.Verdict, error) { return runner.Verify(ctx, files.URI(), accept) })
			if err != nil {
				return err
			}
			if a.asJSON {
				err = printJSON(verdict)
			} else {
				printVerdict(verdict)
			}
			if err == nil && verdict.Held != "" {
				return errReported
			}
			return err
		},
	}
	a.configFlag(cmd)
	a.jsonFlag(cmd)
	cmd.Flags().BoolVar(&accept, "accept", false, "take the rows as they now are, after a rewrite was found to have changed some")
	return cmd
}

func printVerdict(v pass.Verdict) {
	for _, problem := range v.Problems {
		fmt.Println("problem:", plain(problem))
	}
	if len(v.Problems) == 0 {
		fmt.Printf("Version %d is readable, and its indices agree with its rows.\n", v.Version)
	}
	if v.Held != "" {
		fmt.Println("held:", plain(v.Held))
	}
	if v.Released != "" {
		fmt.Println("released; it was held because", plain(v.Released))
	}
}
