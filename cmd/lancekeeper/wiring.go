package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"lancekeeper/internal/cluster"
	"lancekeeper/internal/engine"
	"lancekeeper/internal/pass"
	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
	"lancekeeper/policy"
	"lancekeeper/triggers"
)

func (a *app) configFlag(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&a.configFile, "config", "c", "", "policy `file`")
	_ = cmd.MarkFlagFilename("config", "yaml", "yml")
}

func (a *app) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.asJSON, "json", false, "print JSON")
}

// actionList is the value of --only.
type actionList []string

func (l *actionList) flag(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar((*[]string)(l), "only", nil, "leave out all but these `actions`, such as sweep,prune")
}

func (l *actionList) parse() ([]policy.Action, error) {
	var actions []policy.Action
	for _, name := range *l {
		action, err := policy.ParseAction(name)
		if err != nil {
			return nil, usagef("--only: %w", err)
		}
		actions = append(actions, action)
	}
	return actions, nil
}

// loadPolicy is for the commands that take roots.
func (a *app) loadPolicy(roots []string) (*policy.Config, error) {
	if a.configFile == "" && len(roots) == 0 {
		return nil, usagef("name a directory of tables, or a policy file with --config")
	}
	config, err := policy.Load(a.configFile, byDirectory(roots))
	if err != nil {
		return nil, err
	}
	return config, config.SetKeep(a.keep, a.allowShort)
}

func (a *app) keepFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.keep, "keep", "",
		"keep a version for this `duration` after it was replaced, also one from before lancekeeper came")
	cmd.Flags().BoolVar(&a.allowShort, "allow-short-retention", false,
		"allow a keep under 10 minutes, and do not wait for files that were just copied in")
}

func canonical(location string) (string, error) {
	workDir, _ := os.Getwd()
	uri, err := store.Canonical(location, workDir)
	if err != nil {
		return "", usageError{err}
	}
	return uri, nil
}

// newRunner wires up a pass. With dryRun nothing is created on disk.
func (a *app) newRunner(ctx context.Context, config *policy.Config, dryRun bool) (runner *pass.Runner, closeAll func(), err error) {
	runner = &pass.Runner{Config: config, Log: a.log}
	closeState, err := a.openState(ctx, runner, dryRun)
	if err != nil {
		return nil, nil, err
	}
	runner.Engine = engine.New(engine.Options(config.Engine), a.log)
	return runner, func() {
		runner.Engine.Close()
		closeState()
	}, nil
}

// openState gives a runner its state store, and has it take part in the policy's cluster.
func (a *app) openState(ctx context.Context, runner *pass.Runner, readOnly bool) (closeAll func(), err error) {
	config := runner.Config
	open := state.Open
	if readOnly {
		open = state.OpenReadOnly
	}
	runner.State, err = open(ctx, config.StateDir)
	if err != nil {
		return nil, err
	}
	if config.Cluster.Name == "" {
		return func() { runner.State.Close() }, nil
	}
	member := cluster.New(cluster.Options{
		Name: config.Cluster.Name, Lease: config.Cluster.Lease, Prefix: config.NATS.Prefix, Log: a.log,
		Connect: func() (*nats.Conn, error) { return triggers.Connect(triggers.NATSOptions(config.NATS)) },
	})
	member.Start(ctx)
	runner.State.Share(member)
	runner.Cluster = member
	closeAll = func() {
		member.Leave()
		runner.State.Close()
	}
	err = member.Problem()
	if err != nil {
		closeAll()
	}
	return closeAll, err
}

// lockWait outlasts a daemon's look at a table, but not a long job.
const lockWait = 10 * time.Second

// retryWhileLocked repeats work for as long as the table is locked.
func retryWhileLocked[T any](ctx context.Context, work func() (T, error)) (T, error) {
	deadline := time.Now().Add(lockWait)
	for {
		result, err := work()
		if !errors.Is(err, store.ErrLocked) || ctx.Err() != nil {
			return result, err
		}
		if time.Now().After(deadline) {
			return result, fmt.Errorf("%w; try again when it has finished", err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
