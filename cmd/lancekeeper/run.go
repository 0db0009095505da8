package main

import (
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"lancekeeper/daemon"
	"lancekeeper/policy"
)

// heapFloor is never touched, so it takes no memory itself. Without it, a small heap is collected at nearly every look at a busy table.
const heapFloor = 24 << 20

func (a *app) runCommand() *cobra.Command {
	var only actionList
	cmd := &cobra.Command{
		Use:   "run [ROOT...]",
		Short: "Keep tables healthy until stopped",
		Long: `Watches the tables under each ROOT, and those of the policy file, and does what falls due.
SIGHUP reloads the policy. SIGTERM stops after the step under way.`,
		RunE: func(cmd *cobra.Command, roots []string) error {
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(50) // the daemon is mostly idle, and shares its host's memory
				defer runtime.KeepAlive(make([]byte, heapFloor))
			}
			reload := make(chan os.Signal, 1)
			signal.Notify(reload, syscall.SIGHUP)
			actions, err := only.parse()
			if err != nil {
				return err
			}
			load := func() (*policy.Config, error) { return a.loadPolicy(roots) }
			config, err := load()
			if err != nil {
				return err
			}
			d, err := daemon.Start(cmd.Context(),
				daemon.Options{Config: config, Load: load, Reload: reload, Only: actions, Log: a.log, Version: version()})
			if err == nil {
				d.Run(cmd.Context())
			}
			return err
		},
	}
	a.configFlag(cmd)
	a.keepFlags(cmd)
	only.flag(cmd)
	return cmd
}
