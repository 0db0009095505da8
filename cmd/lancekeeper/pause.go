package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/pass"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

// pauseCommand makes pause or resume.
func (a *app) pauseCommand(pause bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [TABLE]",
		Short: "Lift the pause of one table, or the overall one",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			target, err := a.loadTarget(cmd.Context(), args)
			if err != nil {
				return err
			}
			var pauses api.Pauses
			for _, uri := range target.tables {
				pauses, err = a.setPaused(cmd.Context(), target.config, uri, pause)
				if err != nil {
					return err
				}
				if !a.asJSON {
					printPauses(pauses, uri, pause)
				}
			}
			if a.asJSON {
				return printJSON(pauses)
			}
			return nil
		},
	}
	if pause {
		cmd.Use = "pause [TABLE]"
		cmd.Short = "Start no more upkeep on one table, or on all"
		cmd.Long = `Keeps "run" and "once" from starting any step until "lancekeeper resume", across restarts too.
A step under way is finished. Commands for a single action, such as "compact", still work.`
	}
	a.daemonFlags(cmd)
	return cmd
}

func (a *app) setPaused(ctx context.Context, config *policy.Config, uri string, pause bool) (api.Pauses, error) {
	client, err := a.connect(ctx, config)
	if err == nil {
		return client.SetPaused(ctx, uri, pause)
	}
	if a.mayActAlone(err) {
		return a.storePause(ctx, config, uri, pause, err)
	}
	return api.Pauses{}, err
}

// storePause serves "once", and a daemon that is stopped or has no API.
func (a *app) storePause(ctx context.Context, config *policy.Config, uri string, pause bool, noDaemon error) (api.Pauses, error) {
	// A pause in a store that nothing uses would only mislead.
	if config.Cluster.Name == "" && !config.StateDirNamed() && !state.Exists(config.StateDir) {
		return api.Pauses{}, fmt.Errorf("%w, and this user has no state store; start the daemon, or name its policy with --config",
			noDaemon)
	}
	runner := &pass.Runner{Config: config}
	closeState, err := a.openState(ctx, runner, false)
	if err != nil {
		return api.Pauses{}, err
	}
	defer closeState()
	memory := runner.State
	pauses, err := memory.Pauses(ctx)
	_, listed := pauses[uri]
	if err == nil && uri != "" && !listed {
		err = requireTable(ctx, config.Store(uri))
	}
	if err == nil {
		err = memory.SetPaused(ctx, uri, pause)
	}
	if err != nil {
		return api.Pauses{}, err
	}
	if config.Cluster.Name == "" {
		fmt.Fprintln(os.Stderr, plain(fmt.Sprintf("note: %v; this holds for whatever keeps its state in %s", noDaemon, config.StateDir)))
	}
	pauses, err = memory.Pauses(ctx)
	return api.ListPauses(pauses), err
}

func printPauses(pauses api.Pauses, uri string, paused bool) {
	switch {
	case paused && uri == "":
		fmt.Println("Paused all tables. A step under way is finished first.")
	case paused:
		fmt.Printf("Paused %s. A step under way is finished first.\n", plain(uri))
	case uri == "":
		fmt.Println("Resumed.")
		for _, uri := range pauses.Tables {
			fmt.Printf("%s has a pause of its own; name it to resume it.\n", plain(uri))
		}
	case pauses.All:
		fmt.Printf("%s has no pause of its own now, but all tables are paused until \"lancekeeper resume\".\n", plain(uri))
	default:
		fmt.Printf("Resumed %s.\n", plain(uri))
	}
}
