package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lancekeeper/daemon/api"
	"lancekeeper/policy"
)

const tokenVariable = "LANCEKEEPER_TOKEN"

// daemonFlags are those of the commands that talk to a running daemon.
func (a *app) daemonFlags(cmd *cobra.Command) {
	a.configFlag(cmd)
	a.jsonFlag(cmd)
	cmd.Flags().StringVar(&a.daemonURL, "url", "", "the daemon's `address`, if not the policy's listen; a token goes in $"+tokenVariable)
}

// loadTarget reads the policy and an optional TABLE argument. The daemon's tables may be closed
// to this user, so what cannot be resolved is passed on as it is.
func (a *app) loadTarget(ctx context.Context, args []string) (t target, err error) {
	config, err := policy.Load(a.configFile, nil)
	if err != nil || len(args) == 0 {
		return target{config: config, tables: []string{""}}, err
	}
	t, err = a.loadTables(ctx, args[0])
	if t.config == nil {
		return t, err
	}
	if err != nil {
		t = target{uri: t.uri, tables: []string{t.uri}}
	}
	t.config = config
	return t, nil
}

// connect finds the daemon of a policy. Without one it gives api.ErrNoDaemon.
func (a *app) connect(ctx context.Context, config *policy.Config) (client api.Client, err error) {
	client.URL, err = a.address(config)
	if err != nil {
		return client, err
	}
	var tokenErr error
	client.Token = strings.TrimSpace(os.Getenv(tokenVariable))
	if client.Token == "" {
		client.Token, tokenErr = api.ReadToken(config.HTTP.TokenFile)
	}
	status, err := client.Status(ctx, api.Filter{})
	refusal, ok := errors.AsType[*api.Error](err)
	if ok && refusal.Status == http.StatusUnauthorized {
		return client, errors.Join(tokenErr,
			fmt.Errorf("the daemon at %s wants its token; pass its policy with --config, or set $%s", client.URL, tokenVariable))
	}
	if err != nil || a.daemonURL != "" || config.HTTP.Chosen {
		return client, err
	}
	// Whichever daemon started first has the built-in address.
	roots := config.Roots()
	if config.StateDirNamed() && status.StateDir != config.StateDir ||
		len(roots) > 0 && !slices.ContainsFunc(roots, func(root string) bool { return slices.Contains(status.Roots, root) }) {
		return client, fmt.Errorf("%w for this policy: the one at %s keeps %s, with its state in %s",
			api.ErrNoDaemon, client.URL, strings.Join(status.Roots, ", "), status.StateDir)
	}
	return client, nil
}

// mayActAlone reports whether a command that failed to connect may use the state store itself.
func (a *app) mayActAlone(err error) bool {
	return errors.Is(err, api.ErrNoDaemon) && a.daemonURL == ""
}

func (a *app) address(config *policy.Config) (string, error) {
	address := a.daemonURL
	if address != "" {
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
		u, err := url.Parse(address)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" ||
			u.Fragment != "" {
			return "", usagef("--url must look like http://127.0.0.1:9475; a token goes in $%s", tokenVariable)
		}
		return address, nil
	}
	if config.HTTP.Listen == "" {
		return "", fmt.Errorf("%w, since the policy has listen: off", api.ErrNoDaemon)
	}
	host, port, _ := net.SplitHostPort(config.HTTP.Listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port), nil
}
