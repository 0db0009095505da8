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
			target, err := a.loadTables(ctx, args[0])
			if err != nil {
				return err
			}
			runner, closeAll, err := a.newRunner(ctx, target.config, false)
			if err != nil {
				return err
			}
			defer closeAll()
			return forEach(a, target, func(uri string) (pass.Verdict, error) {
				verdict, err := retryWhileLocked(ctx, func() (pass.Verdict, error) { return runner.Verify(ctx, uri, accept) })
				if err == nil && verdict.Held != "" {
					return verdict, errReported
				}
				return verdict, err
			}, func(v pass.Verdict) error {
				if target.directory {
					fmt.Println(heading(target.config.Name(v.URI), v.URI))
				}
				printVerdict(v)
				return nil
			})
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
