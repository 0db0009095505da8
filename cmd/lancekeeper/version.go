package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"lancekeeper/internal/engine"
)

// release is set by the Makefile at link time.
var release string

func version() string {
	info, ok := debug.ReadBuildInfo()
	if ok && release == "" {
		return info.Main.Version
	}
	return release
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if a.asJSON {
				return printJSON(map[string]string{"version": version(), "go": runtime.Version(), "pinned_lance": engine.Pinned})
			}
			fmt.Printf("lancekeeper %s (%s, pinned to pylance %s)\n", version(), runtime.Version(), engine.Pinned)
			return nil
		},
	}
	a.jsonFlag(cmd)
	return cmd
}
