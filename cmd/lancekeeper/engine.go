package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"lancekeeper/internal/engine"
	"lancekeeper/policy"
)

func (a *app) engineCommand() *cobra.Command {
	info := &cobra.Command{
		Use:   "info",
		Short: "Show the default engine, and the others that are installed",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.showEngine(cmd) },
	}
	a.configFlag(info)
	a.jsonFlag(info)
	cmd := &cobra.Command{
		Use:   "engine",
		Short: "Manage the pylance environment that does the rewriting",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.engineInstallCommand(), a.engineBundleCommand(), info)
	return cmd
}

func (a *app) engineInstallCommand() *cobra.Command {
	var how engine.Installation
	var bundle string
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install pylance and make it the default engine, or add it beside that",
		Long: `Installs pylance into the cache directory, which otherwise happens on first need.
Run it as the user that runs lancekeeper. A running daemon takes it up by itself.`,
		Args: cobra.NoArgs,
	}
	packages := packageFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		switch {
		case !cmd.Flags().Changed("from"):
			err = how.FromIndex(cmd.Context(), packages(), a.log)
		case slices.ContainsFunc([]string{"lance-version", "ray", "ray-version"}, cmd.Flags().Changed):
			err = errors.New(`a bundle brings its own releases; choose them with "lancekeeper engine bundle"`)
		default:
			err = how.FromBundle(cmd.Context(), bundle, a.log)
		}
		if err != nil {
			return installError(err)
		}
		return a.showEngine(cmd)
	}
	cmd.Flags().BoolVar(&how.Add, "add", false, "use it for tables of its own Lance release, and leave the default engine as it is")
	cmd.Flags().BoolVar(&how.Force, "force", false, "build the environment anew even if it is there")
	cmd.Flags().StringVar(&bundle, "from", "", "use no network, but this `file` from \"engine bundle\"")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) engineBundleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bundle FILE",
		Short: "Download the engine into a file, for a host with no network",
		Long: `Downloads the engine's packages into FILE, for "lancekeeper engine install --from FILE".
The other host needs the same platform and the same Python release as this one.`,
		Args: cobra.ExactArgs(1),
	}
	packages := packageFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := engine.Bundle(cmd.Context(), args[0], packages(), a.log)
		if err != nil {
			return installError(err)
		}
		fmt.Println("wrote", plain(args[0]))
		return nil
	}
	return cmd
}

// packageFlags returns the function that reads them.
func packageFlags(cmd *cobra.Command) func() engine.Packages {
	lance := cmd.Flags().String("lance-version", engine.Pinned, "pylance `release`, or only its major")
	withRay := cmd.Flags().Bool("ray", false, "add Ray, which engine.ray.address needs")
	ray := cmd.Flags().String("ray-version", engine.PinnedRay, "add this `release` of Ray; it must be the cluster's")
	return func() engine.Packages {
		if *withRay || cmd.Flags().Changed("ray-version") {
			return engine.Packages{Lance: *lance, Ray: *ray}
		}
		return engine.Packages{Lance: *lance}
	}
}

// installError takes what failed before any package was fetched for bad usage.
func installError(err error) error {
	if errors.Is(err, engine.ErrUnavailable) {
		return err
	}
	return usageError{err}
}

func (a *app) showEngine(cmd *cobra.Command) error {
	config, err := policy.Load(a.configFile, nil)
	if err != nil {
		return err
	}
	e := engine.New(engine.Options(config.Engine), a.log)
	defer e.Close()
	info, err := e.Info(cmd.Context())
	if err == nil && info.Installed {
		err = e.Check(cmd.Context())
	}
	if err != nil {
		return err
	}
	installed, err := e.List(cmd.Context())
	if err != nil {
		return err
	}
	if a.asJSON {
		return printJSON(struct {
			engine.Info
			Engines []engine.Info `json:"engines"`
		}{info, installed})
	}
	printEngines(info, installed)
	return nil
}

func printEngines(info engine.Info, installed []engine.Info) {
	status := "installed and working"
	if !info.Installed {
		status = `not installed yet; that happens on first need, or with "lancekeeper engine install"`
	}
	fmt.Println("pylance ", info.Lance)
	if info.Ray != "" {
		fmt.Println("ray     ", info.Ray)
	}
	fmt.Println("python  ", plain(info.Python))
	fmt.Println("status  ", status)
	for _, other := range installed {
		if !other.Default {
			fmt.Printf("also     pylance %-7s %s\n", other.Lance, plain(other.Python))
		}
	}
}
