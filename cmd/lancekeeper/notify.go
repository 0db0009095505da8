package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lancekeeper/events"
	"lancekeeper/policy"
	"lancekeeper/triggers"
)

func (a *app) notifyCommand() *cobra.Command {
	var server string
	var tableVersion uint64
	cmd := &cobra.Command{
		Use:   "notify URI",
		Short: "Publish a commit event",
		Long: `Tells the daemons that listen on NATS to look at a table.
The server is --nats, else that of --config, else $NATS_URL, else ` + policy.DefaultNATSURL + `.
Keep passwords off the command line: put them in the policy or in $NATS_URL.`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			config, err := policy.Load(a.configFile, nil)
			if err != nil {
				return err
			}
			uri := args[0]
			if !strings.Contains(uri, "://") {
				uri, err = canonical(uri)
				if err != nil {
					return err
				}
			}
			commit, err := events.NewCommit(uri, events.WithVersion(tableVersion))
			if err != nil {
				return usageError{err}
			}
			options := triggers.NATSOptions(config.NATS)
			options.URL = cmp.Or(server, options.URL, os.Getenv("NATS_URL"), policy.DefaultNATSURL)
			conn, err := triggers.Connect(options)
			if err != nil {
				return err
			}
			defer conn.Close()
			if err := events.NewPublisher(conn, events.WithPrefix(options.Prefix)).Publish(commit); err != nil {
				return err
			}
			if err := cmp.Or(conn.FlushTimeout(5*time.Second), conn.LastError()); err != nil {
				return fmt.Errorf("the NATS server did not take the event: %w", err)
			}
			return nil
		},
	}
	a.configFlag(cmd)
	cmd.Flags().StringVar(&server, "nats", "", "`URL` of the NATS server")
	cmd.Flags().Uint64Var(&tableVersion, "version", 0, "the table version that was committed")
	return cmd
}
