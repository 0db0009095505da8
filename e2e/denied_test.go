package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

func TestWhatNATSDeniesShowsInHealthUntilItIsAllowed(t *testing.T) {
	options := func(password string, denySubscribe, denyPublish []string) *server.Options {
		keeper := &server.User{Username: "keeper", Password: password, Permissions: &server.Permissions{
			Subscribe: &server.SubjectPermission{Deny: denySubscribe}, Publish: &server.SubjectPermission{Deny: denyPublish},
		}}
		users := []*server.User{keeper, {Username: "app", Password: "app"}}
		return &server.Options{Host: "127.0.0.1", Port: -1, NoSigs: true, NoLog: true, Users: users}
	}
	broker, err := server.NewServer(options("hunter2", []string{"lance.>"}, nil))
	must(t, err)
	broker.Start()
	defer broker.Shutdown()
	eventually(t, "NATS is up", func() bool { return broker.ReadyForConnections(time.Second) })
	app, err := nats.Connect(broker.ClientURL(), nats.UserInfo("app", "app"))
	must(t, err)
	defer app.Close()
	outcomes, err := app.SubscribeSync("lance.maintenance.>")
	must(t, err)

	c := newConsole(t, quickly+fmt.Sprintf(
		"triggers: {filesystem: false, rescan: off, nats: {url: %q, user: keeper, password: hunter2}}", broker.ClientURL()))
	tb := c.create("t.lance", small)
	tb.Append(t, 10)
	daemon := c.start()
	await := func(status int, named string) {
		t.Helper()
		connected := map[int]string{200: "1", 503: "0"}[status]
		eventually(t, fmt.Sprint("/healthz gives ", status, " and ", named), func() bool {
			got, body := c.request("GET /healthz", "")
			_, metrics := c.request("GET /metrics", "")
			return got == status && strings.Contains(body, named) && strings.Contains(metrics, "\nlancekeeper_nats_connected "+connected)
		})
	}
	expectText(t, c.expect(503, "GET /healthz", ""), "denies the subscription to lance.commits")
	await(503, "allow this user to subscribe")
	status, _ := c.command("status", "--config", c.policy).CombinedOutput()
	expectText(t, string(status), "denies the subscription")
	_, err = outcomes.NextMsg(patience) // these do not need the subscription
	must(t, err)

	// Only the rescan after the denial can tell of this commit.
	c.awaitIndexed(tb.Path)
	tb.Append(t, 10)
	must(t, broker.ReloadOptions(options("hunter2", nil, []string{"lance.>"})))
	await(200, "")
	c.awaitIndexed(tb.Path)
	for range 2 { // the second follows an outcome that was denied
		tb.Append(t, 10)
		must(t, app.Publish("lance.commits", fmt.Appendf(nil, `{"uri": %q}`, tb.Path)))
		c.awaitIndexed(tb.Path)
	}
	c.expect(200, "GET /healthz", "")

	must(t, broker.ReloadOptions(options("hunter2", []string{"lance.commits.>"}, nil)))
	await(503, "denies the subscription to lance.commits.")
	must(t, broker.ReloadOptions(options("another", nil, nil)))
	await(503, "check the token, user and password")
	must(t, broker.ReloadOptions(options("hunter2", nil, nil)))
	await(200, "")
	if strings.Contains(daemon.log(), "hunter2") {
		t.Error("the password is in the log")
	}
}
