package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"lancekeeper/policy"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check --config FILE",
		Short: "Validate a policy file",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.configFile == "" {
				return usagef("name the policy file with --config")
			}
			report := struct {
				Valid    bool            `json:"valid"`
				Problems policy.Problems `json:"problems,omitempty"`
				Warnings []string        `json:"warnings,omitempty"`
				Tables   []string        `json:"tables,omitempty"`
			}{}
			config, err := policy.Load(a.configFile, nil)
			report.Valid = err == nil
			if report.Valid {
				var unreadable error
				report.Tables, report.Warnings, unreadable = config.Discover(cmd.Context())
				if unreadable != nil {
					report.Warnings = append(report.Warnings, unreadable.Error())
				}
			}
			if a.asJSON {
				report.Problems, _ = errors.AsType[policy.Problems](err)
				return errors.Join(err, printJSON(report))
			}
			for _, warning := range report.Warnings {
				fmt.Fprintln(os.Stderr, "warning:", plain(warning))
			}
			if report.Valid {
				fmt.Printf("The policy is valid and covers %s.\n", english.Plural(len(report.Tables), "table", ""))
			}
			return err
		},
	}
	a.configFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}
