// Lancekeeper is autovacuum for Lance tables.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"lancekeeper/policy"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// errReported is a failure that the command's output has already described.
var errReported = errors.New("some work failed")

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// app holds what all commands share.
type app struct {
	log        *zap.Logger
	configFile string
	daemonURL  string
	asJSON     bool
	// keep and allowShort override the policy.
	keep       string
	allowShort bool
}

func main() { os.Exit(execute()) }

func execute() int {
	crashBySignal()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends us at once

	a := &app{}
	cmd, err := a.rootCommand().ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if errors.Is(err, errReported) {
		return exitFailed
	}
	if problems, ok := errors.AsType[policy.Problems](err); ok {
		for _, problem := range problems {
			fmt.Fprintln(os.Stderr, plain(problem.String()))
		}
		return exitUsage
	}
	fmt.Fprintln(os.Stderr, "lancekeeper:", plainLines(err.Error()))
	// The logger is made once cobra has accepted the command line.
	_, bad := errors.AsType[usageError](err)
	if bad || a.log == nil {
		fmt.Fprintf(os.Stderr, "See \"%s --help\".\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailed
}

func (a *app) rootCommand() *cobra.Command {
	var level, format string
	root := &cobra.Command{
		Use:   "lancekeeper",
		Short: "Autovacuum for Lance tables",
		Long: `lancekeeper keeps Lance and LanceDB tables fast and small while other programs write to them.

Try "lancekeeper demo" first, then "lancekeeper plan DIRECTORY" on your own tables.`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			a.log, err = newLogger(level, format)
			return err
		},
	}
	root.PersistentFlags().StringVar(&level, "log-level", "info", "debug, info, warn or error")
	root.PersistentFlags().StringVar(&format, "log-format", "auto", "console, json, or auto for console on a terminal")
	root.AddCommand(a.runCommand(), a.onceCommand(), a.planCommand(), a.inspectCommand(), a.verifyCommand(), a.checkCommand(),
		a.adviseCommand(), a.restoreCommand(),
		a.statusCommand(), a.historyCommand(), a.pauseCommand(true), a.pauseCommand(false),
		a.notifyCommand(), a.engineCommand(), a.demoCommand(), a.versionCommand())
	root.AddCommand(a.actionCommands()...)
	a.addCompletions(root)
	return root
}
