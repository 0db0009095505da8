package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

func hyphens(name string) string { return strings.ReplaceAll(name, "_", "-") }

func (a *app) actionCommands() []*cobra.Command {
	var commands []*cobra.Command
	for _, action := range policy.Actions {
		var dryRun bool
		adjust := func(*policy.Rules) error { return nil }
		cmd := &cobra.Command{
			Use:   hyphens(string(action)) + " TABLE",
			Short: action.Summary(),
			Long:  action.Summary() + ", now.\nThresholds, cooldowns and windows are skipped. No safety rule is.",
			Args:  oneTableAndModes,
			RunE: func(cmd *cobra.Command, args []string) error {
				return a.act(cmd.Context(), action, args[0], dryRun, func(rules *policy.Rules) error {
					if err := rules.Now(action, givenFlags(cmd, policy.Options(action))); err != nil {
						return err
					}
					return adjust(rules)
				})
			},
		}
		keyFlags(cmd, policy.Options(action))
		if action == policy.CreateIndex {
			adjust = indexFlags(cmd)
		}
		a.configFlag(cmd)
		a.jsonFlag(cmd)
		cmd.Flags().BoolVar(&dryRun, "dry-run", false, "make the same plan, and change nothing")
		commands = append(commands, cmd)
	}
	return commands
}

func keyFlags(cmd *cobra.Command, options []policy.Option) {
	for _, option := range options {
		cmd.Flags().VarPF(&keyFlag{kind: option.Kind}, hyphens(option.Name), "", option.Help).NoOptDefVal = bareValue(option.Kind)
	}
}

func givenFlags(cmd *cobra.Command, options []policy.Option) map[string]string {
	flags := map[string]string{}
	for _, option := range options {
		if flag := cmd.Flags().Lookup(hyphens(option.Name)); flag.Changed {
			flags[option.Name] = flag.Value.String()
		}
	}
	return flags
}

// keyFlag is a policy key given as a flag. The policy package reads the text.
type keyFlag struct{ kind, text string }

func (f *keyFlag) String() string { return f.text }
func (f *keyFlag) Type() string   { return f.kind }

func (f *keyFlag) Set(text string) error {
	if (f.kind == "names" || f.kind == "column") && f.text != "" {
		text = f.text + "," + text
	}
	f.text = text
	return nil
}

func bareValue(kind string) string {
	if kind == "boolean" || kind == "mode" {
		return "true"
	}
	return ""
}

// oneTableAndModes also lets "--defer-index-remap false" mean what it says,
// though a flag that may stand bare takes its value only after "=".
func oneTableAndModes(cmd *cobra.Command, args []string) error {
	for _, name := range []string{"defer-index-remap", "train"} {
		flag := cmd.Flags().Lookup(name)
		if flag == nil || !flag.Changed || len(args) != 2 {
			continue
		}
		for i, arg := range args {
			if arg == "true" || arg == "false" || arg == "auto" {
				args[0] = args[1-i]
				return flag.Value.Set(arg)
			}
		}
	}
	return cobra.ExactArgs(1)(cmd, args)
}

// actionResult adds the full list of a dry run's directories.
type actionResult struct {
	result
	Directories []string `json:"directories,omitempty"`
}

func (a *app) act(ctx context.Context, action policy.Action, location string, dryRun bool, narrow func(*policy.Rules) error) error {
	target, err := a.loadTables(ctx, location)
	if target.config == nil {
		return err
	}
	// A mistake in the flags comes before one in the table's name.
	rules := target.config.Rules(target.uri)
	flagErr := narrow(rules)
	if flagErr == nil && action == policy.Prune && a.configFile == "" && !rules.KeepIsSet() {
		flagErr = usagef("say how long replaced versions are kept, such as --keep 7d, or give a policy with --config")
	}
	if flagErr != nil || err != nil {
		return cmp.Or(flagErr, err)
	}
	runner, closeAll, err := a.newRunner(ctx, target.config, dryRun)
	if err != nil {
		return err
	}
	defer closeAll()
	return forEach(a, target, func(uri string) (actionResult, error) {
		rules := target.config.Rules(uri)
		err := cmp.Or(narrow(rules), mayChange(ctx, target.config, uri, dryRun))
		if err != nil {
			return actionResult{}, err
		}
		defer runner.Forget(uri)
		r := actionResult{result: visit(ctx, runner, uri, rules, dryRun)}
		for _, dir := range r.Garbage {
			r.Directories = append(r.Directories, table.IndexDir(dir.UUID))
		}
		if r.failed() || len(r.Alerts()) > 0 {
			return r, errReported
		}
		return r, nil
	}, func(r actionResult) error {
		printAction(r, dryRun)
		return nil
	})
}

func mayChange(ctx context.Context, config *policy.Config, uri string, dryRun bool) error {
	switch {
	case !table.Discoverable(ctx, config.Store(uri)):
		return fmt.Errorf("%s is a namespace catalogue or a part of another table, which lancekeeper leaves alone", uri)
	case !config.Covers(uri):
		return fmt.Errorf("the policy excludes %s; remove the exclusion or leave out --config", uri)
	case config.Rules(uri).ObserveOnly() && !dryRun:
		return fmt.Errorf("the policy has observe_only for %s; remove that or leave out --config", uri)
	}
	return nil
}

func printAction(r actionResult, dryRun bool) {
	printResult(r.result, dryRun, true)
	if step, due := r.Due(); due && len(step.Versions) > 0 {
		fmt.Println("would remove versions", strings.Trim(fmt.Sprint(step.Versions), "[]"))
	}
	for _, dir := range r.Directories {
		fmt.Println("would remove", dir)
	}
	for _, run := range r.Runs {
		for _, name := range run.Removed {
			fmt.Println("removed", name)
		}
		more := run.Figures["directories_removed"] - int64(len(run.Removed))
		if more > 0 {
			fmt.Println("and", more, "more")
		}
	}
}
