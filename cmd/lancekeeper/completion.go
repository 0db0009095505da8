package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lancekeeper/daemon/api"
	"lancekeeper/policy"
)

// addCompletions teaches cobra's "completion" command our arguments and flags.
func (a *app) addCompletions(root *cobra.Command) {
	fixed := func(cmd *cobra.Command, flag string, values ...string) {
		// Not every command has the flag.
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	}
	fixed(root, "log-level", "debug", "info", "warn", "error")
	fixed(root, "log-format", "auto", "console", "json")
	for _, cmd := range root.Commands() {
		fixed(cmd, "state", choices("", api.States)...)
		_ = cmd.RegisterFlagCompletionFunc("only", func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return choices(typed[:strings.LastIndex(typed, ",")+1], policy.Actions), cobra.ShellCompDirectiveNoFileComp
		})
		switch {
		case cmd.ValidArgsFunction != nil:
		case cmd.Flags().Lookup("url") != nil:
			cmd.ValidArgsFunction = a.completeTable
		case strings.Contains(cmd.Use, "TABLE") || strings.Contains(cmd.Use, "ROOT") || strings.Contains(cmd.Use, "URI"):
			cmd.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		case !cmd.HasSubCommands():
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
}

func choices[T ~string](prefix string, values []T) (words []string) {
	for _, value := range values {
		words = append(words, prefix+string(value))
	}
	return words
}

// completeTable offers the daemon's tables, or else directories.
func (a *app) completeTable(cmd *cobra.Command, args []string, typed string) (uris []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	var status api.Status
	if config, err := policy.Load(a.configFile, nil); err == nil {
		if client, err := a.connect(ctx, config); err == nil {
			status, _ = client.Status(ctx, api.Filter{Search: typed, Limit: 1000})
		}
	}
	for _, t := range status.Tables {
		if strings.HasPrefix(t.URI, typed) && plain(t.URI) == t.URI {
			uris = append(uris, cobra.CompletionWithDesc(t.URI, string(t.State)))
		}
	}
	if len(uris) == 0 {
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	return uris, cobra.ShellCompDirectiveNoFileComp
}
