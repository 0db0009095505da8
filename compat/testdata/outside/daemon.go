package main

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"go.uber.org/zap"

	"lancekeeper/daemon"
	"lancekeeper/daemon/api"
	"lancekeeper/policy"
)

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

func useDaemon() {
	address := freeAddress()
	reload := func() (*policy.Config, error) {
		return load("{state_dir: state, tables: [ROOT], defaults: {observe_only: true}, listen: '" + address + "'}")
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var keeper *daemon.Daemon = must(daemon.Start(ctx, daemon.Options{
		Config: must(reload()), Load: reload, Reload: make(chan os.Signal),
		Only: []policy.Action{policy.Compact, policy.Prune}, Log: zap.NewNop(), Version: "outside",
	}))
	done := make(chan bool)
	go func() {
		keeper.Run(ctx)
		close(done)
	}()
	client := api.Client{URL: "http://" + address, Token: ""}
	useClient(ctx, client)
	say("daemon without nats", keeper.NATSURL() == "")
	stop()
	receive(done)
	_, err := client.Status(context.Background(), api.Filter{})
	say("stopped", errors.Is(err, api.ErrNoDaemon))
}

func awaitLook(ctx context.Context, client api.Client, uri string) api.Detail {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		detail, err := client.Detail(ctx, uri)
		if err == nil && !detail.Looked.IsZero() {
			return detail
		}
	}
	panic("the daemon did not look at " + uri)
}

func useClient(ctx context.Context, client api.Client) {
	uri := root + "/t.lance"
	detail := awaitLook(ctx, client, uri)
	say("table", detail.URI, detail.Version, detail.Rows, detail.DeletedRows, detail.Fragments, detail.Versions, detail.Bytes)
	say("table", detail.UnindexedRows, detail.Segments, detail.ReuseVersions, detail.Running, detail.Last, detail.Declined)
	for _, decision := range detail.Decisions {
		say("decision", decision.Action, decision.Enabled, decision.Reason != "")
	}
	say("history", len(must(client.History(ctx, uri, api.MostRuns))))

	var pauses api.Pauses = must(client.SetPaused(ctx, uri, true))
	say("pauses", pauses.All, pauses.Tables)
	var status api.Status = must(client.Status(ctx, api.Filter{State: api.Paused, Search: "T.LANCE", Offset: 0, Limit: 10}))
	say("status", status.Version, status.Roots, status.StateDir, status.Paused, status.Problems, status.Total, status.Counts[api.Paused])
	var first api.Table = status.Tables[0]
	say("status", first.URI, first.State, first.State.Bad(), first.Paused, first.Problems)
	for _, state := range api.States {
		say("state", state, state.Bad())
	}
	say("states", api.Held, api.Unhealthy, api.Paused, api.Working, api.Waiting, api.OK)

	_, err := client.Detail(ctx, "/elsewhere/t.lance")
	var refusal *api.Error
	say("refusal", errors.As(err, &refusal) && refusal.Message != "", refusal.Status)
}
