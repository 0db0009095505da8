package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

// console is a host whose daemon serves its API on a port of its own.
type console struct {
	*host
	address, token string
}

func newConsole(t *testing.T, text string) *console {
	c := &console{host: newHost(t), address: freeAddress(t)}
	c.configure(text)
	return c
}

func (c *console) configure(text string) { c.setPolicy("listen: " + c.address + "\n" + text) }

func (c *console) setToken(token string) {
	c.token = token
	must(c.t, os.WriteFile(filepath.Join(c.dir, "token"), []byte(token+"\n"), 0o600))
}

// request takes a route such as "GET /healthz", and headers as names and values.
func (c *console) request(route, body string, headers ...string) (int, string) {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, "http://"+c.address+path, strings.NewReader(body))
	must(c.t, err)
	request.Close = true
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	must(c.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(c.t, err)
	return response.StatusCode, string(text)
}

func (c *console) expect(want int, route, body string, headers ...string) string {
	c.t.Helper()
	got, text := c.request(route, body, headers...)
	if got != want {
		c.t.Errorf("%s %.80s %v: %d %s, want %d", route, body, headers, got, text, want)
	}
	return text
}

func (c *console) cli(args ...string) string {
	c.t.Helper()
	stdout, _ := c.run(0, append(args, "--config", c.policy)...)
	return stdout
}

func (c *console) awaitTable(path, what string, holds func(api.Detail) bool) (detail api.Detail) {
	c.t.Helper()
	eventually(c.t, path+" "+what, func() bool {
		detail, _ = api.Client{URL: "http://" + c.address, Token: c.token}.Detail(c.t.Context(), path)
		return !detail.Looked.IsZero() && holds(detail)
	})
	return detail
}

func (c *console) awaitState(path string, want api.State) api.Detail {
	c.t.Helper()
	return c.awaitTable(path, "is "+string(want), func(d api.Detail) bool { return d.State == want })
}

func order(uri string, action policy.Action) string {
	fields := map[string]string{"uri": uri}
	if action != "" {
		fields["action"] = string(action)
	}
	body, _ := json.Marshal(fields)
	return string(body)
}

func TestAPauseSurvivesARestartAndBindsOnce(t *testing.T) {
	c := newConsole(t, quickly)
	paused, other := c.create("paused.lance", small), c.create("other.lance", small)
	_, stderr := c.run(1, "status", "--config", c.policy)
	expectText(t, stderr, "no daemon answers at http://"+c.address)
	daemon := c.start()
	expectText(t, c.cli("pause", "tables/paused.lance"), "Paused "+paused.Path)
	expectText(t, c.cli("pause"), "Paused all")
	c.run(1, "pause", "tables/mistyped.lance", "--config", c.policy)
	daemon.stop()

	paused.Append(t, 10)
	other.Append(t, 10)
	before := fmt.Sprint(lancetest.Files(t, paused.Path))
	expectText(t, c.cli("once"), "paused")
	daemon = c.start()
	if d := c.awaitState(other.Path, api.Paused); d.UnindexedRows != 10 || d.Next == nil {
		t.Fatalf("while all are paused: %+v", d)
	}
	expectText(t, c.cli("status"), "2 tables: 2 paused", "All upkeep is paused", "optimize_indices after resume")
	expectText(t, c.expect(409, "POST /api/v1/run", order(other.Path, "")), "resume it first")

	expectText(t, c.cli("resume"), paused.Path+" has a pause of its own")
	c.awaitIndexed(other.Path)
	if c.awaitState(paused.Path, api.Paused); before != fmt.Sprint(lancetest.Files(t, paused.Path)) {
		t.Fatal("the paused table was written")
	}
	expectText(t, c.expect(200, "GET /api/v1/tables?limit=1", ""), paused.Path)
	completions, _ := c.run(0, "__complete", "resume", "--config", c.policy, c.root+"/p")
	expectText(t, completions, paused.Path+"\tpaused\n:")

	// Without an API, the command and the daemon meet in the state store.
	c.setPolicy(quickly)
	must(t, daemon.cmd.Process.Signal(syscall.SIGHUP))
	daemon.await("policy reloaded", 1)
	c.cli("resume", paused.Path)
	c.awaitIndexed(paused.Path)
	paused.Check(t)
}

func TestCommitRunNowAndCancelByHTTP(t *testing.T) {
	c := newConsole(t, "triggers: {filesystem: false, rescan: off}\n"+
		"defaults: {cooldown: 1h, optimize_indices: {min_unindexed_rows: 1}, prune: {enabled: false}}")
	daemon := c.start()
	c.expect(200, "GET /readyz", "")
	tb := c.create("t.lance", small)
	commit := func(indexed bool) {
		t.Helper()
		tb.Append(t, 10)
		c.expect(202, "POST /api/v1/commits", order("file://"+tb.Path, ""))
		c.awaitTable(tb.Path, "has its rows", func(d api.Detail) bool {
			return d.Rows == int64(tb.Rows()) && d.Running == nil && (d.UnindexedRows == 0) == indexed
		})
	}
	commit(true)
	commit(false)
	expectText(t, c.cli("status"), "1 table: 1 waiting", "optimize_indices ok", "cooling down for 1h")
	expectText(t, c.cli("status", tb.Path), "is waiting", "prune", "disabled")
	c.expect(202, "POST /api/v1/run", order(tb.Path, ""))
	c.awaitState(tb.Path, api.OK)
	c.expect(202, "POST /api/v1/run", order(tb.Path, policy.Remap))
	declined := c.awaitTable(tb.Path, "has no remap to do", func(d api.Detail) bool { return d.Declined != nil }).Declined
	expectText(t, declined.Reason, "no compaction awaits a remap")

	commit(false)
	c.expect(409, "POST /api/v1/cancel", order(tb.Path, ""))
	worker := daemon.workers()[0]
	must(t, syscall.Kill(worker, syscall.SIGSTOP))
	c.expect(202, "POST /api/v1/run", order(tb.Path, policy.OptimizeIndices))
	expectText(t, string(c.awaitState(tb.Path, api.Working).Running.Action), "optimize_indices")
	c.expect(202, "POST /api/v1/cancel", order(tb.Path, ""))
	c.awaitTable(tb.Path, "is cancelled", func(d api.Detail) bool { return d.Running == nil && d.Last.Outcome == state.Cancelled })
	if syscall.Kill(worker, 0) == nil {
		t.Error("the cancelled worker lives on")
	}
	tb.Check(t)
	expectText(t, c.cli("history", "--url", c.address), "10 → 0", "cancelled")

	for _, bad := range []struct {
		status            int
		route, body, says string
	}{
		{409, "POST /api/v1/run", order(tb.Path, policy.Prune), "switched off"},
		{400, "POST /api/v1/run", order(tb.Path, "vacuum"), "unknown action"},
		{404, "POST /api/v1/run", order(c.dir, ""), "not a table of this daemon"},
		{400, "POST /api/v1/run", "", "empty"},
		{400, "POST /api/v1/pause", `{"table": "/t"}`, "unknown field"},
		{400, "POST /api/v1/pause", `{"uri": ""}`, "empty"},
		{400, "POST /api/v1/pause", `{"uri": null}`, "empty"},
		{400, "POST /api/v1/pause?uri=/t", "", "JSON body"},
		{405, "GET /api/v1/pause", "", ""},
		{404, "POST /api/v1/commits", order(c.dir, ""), "no table"},
		{400, "POST /api/v1/commits", "{", "not JSON"},
		{413, "POST /api/v1/commits", strings.Repeat(" ", 70_000), "over"},
		{400, "GET /api/v1/tables?limit=-1", "", "whole number"},
		{400, "GET /api/v1/tables?state=sad", "", "unknown state"},
		{200, "GET /api/v1/tables?offset=9", "", `"paused":false`},
	} {
		expectText(t, c.expect(bad.status, bad.route, bad.body), bad.says)
	}
	expectText(t, c.expect(200, "GET /metrics", ""), `events_total{result="accepted"} 3`, `events_total{result="dropped"} 1`,
		`runs_total{action="optimize_indices",outcome="ok"} 2`, `runs_total{action="optimize_indices",outcome="cancelled"} 1`)
}

func TestHealthFollowsOutcomesAcrossARestart(t *testing.T) {
	c := newConsole(t, "defaults: {cooldown: 1s, optimize_indices: {min_unindexed_rows: 1}}")
	c.create("a-good.lance", small)
	tb := c.create("broken.lance", small)
	tb.Append(t, 10)
	// The manifests are sound, so only an outcome can tell.
	data := filepath.Join(tb.Path, "data")
	must(t, os.Rename(data, data+".away"))
	daemon := c.start()
	c.awaitTable(tb.Path, "has failed for too long", func(d api.Detail) bool {
		return strings.Contains(fmt.Sprint(d.Problems), "has not succeeded")
	})
	daemon.stop()

	c.start()
	if d := c.awaitState(tb.Path, api.Unhealthy); d.Last == nil || d.Last.Outcome != state.Failed {
		t.Errorf("after a restart: %+v", d)
	}
	expectText(t, c.expect(503, "GET /healthz", ""), tb.Path, "has not succeeded")
	c.expect(200, "GET /readyz", "")
	expectText(t, c.expect(200, "GET /metrics", ""), `lancekeeper_table_state{state="unhealthy",table="`+tb.Path+`"} 1`)
	if status := c.cli("status"); !regexp.MustCompile(`NEXT\nunhealthy +broken `).MatchString(status) {
		t.Errorf("the worst is not first:\n%s", status)
	}

	must(t, os.Rename(data+".away", data))
	c.expect(202, "POST /api/v1/run", order(tb.Path, ""))
	c.awaitState(tb.Path, api.OK)
	c.expect(200, "GET /healthz", "")
	tb.Check(t)
}

func TestTheAPIIsGuardedAndFollowsAReload(t *testing.T) {
	c := newConsole(t, "")
	broken := filepath.Join(c.root, "secret-name.lance")
	must(t, os.MkdirAll(filepath.Join(broken, "_versions"), 0o755))
	must(t, os.WriteFile(filepath.Join(broken, "_versions", "1.manifest"), []byte("junk"), 0o600))
	daemon := c.start()
	c.awaitTable(broken, "is in trouble", func(d api.Detail) bool { return d.State.Bad() })
	for _, headers := range [][]string{
		{"Host", "tables.example"}, {"Host", "localhost.example"}, {"Origin", "http://tables.example"}, {"Origin", "null"},
		{"Origin", "http://127.0.0.1:1"}, {"Sec-Fetch-Site", "same-site"}, {"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate"},
	} {
		c.expect(403, "POST /api/v1/pause", "", headers...)
		c.expect(403, "GET /healthz", "", headers...)
	}
	c.expect(200, "GET /", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate")
	expectText(t, c.expect(200, "GET /api/v1/tables", "", "Host", "localhost:1", "Origin", "http://localhost:1"), `"paused":false`)

	_, stderr := c.run(1, "run", "--config", c.policy)
	expectText(t, stderr, c.address+" is taken", "set listen")

	reload := func(text, message string) {
		t.Helper()
		times := daemon.count(message)
		c.configure(text)
		must(t, daemon.cmd.Process.Signal(syscall.SIGHUP))
		daemon.await(message, times+1)
	}
	c.setToken("first-token")
	reload("token_file: token", "policy reloaded")
	for _, route := range []string{
		"GET /metrics", "GET /api/v1/tables", "GET /api/v1/history", "POST /api/v1/pause", "POST /api/v1/commits",
	} {
		c.expect(401, route, "", "Authorization", "")
	}
	c.expect(200, "GET /readyz", "", "Authorization", "")
	if text := c.expect(503, "GET /healthz", "", "Authorization", ""); strings.Contains(text, "secret-name") {
		t.Errorf("a probe without the token got %s", text)
	}
	expectText(t, c.cli("status"), broken)
	_, stderr = c.run(1, "status", "--url", c.address)
	expectText(t, stderr, "LANCEKEEPER_TOKEN")

	// A reload that fails, early or late, leaves both the address and the token.
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	first, second := c.address, freeAddress(t)
	for _, bad := range []struct{ address, token, more string }{
		{taken.Addr().String(), "second-token", ""},
		{first, "", ""},
		{second, "second-token", `triggers: {nats: {embedded: true, url: "nats://` + taken.Addr().String() + `"}}`},
	} {
		c.address = bad.address
		c.setToken(bad.token)
		reload("token_file: token\n"+bad.more, "reload failed")
		c.address, c.token = first, "first-token"
		expectText(t, c.expect(200, "GET /metrics", ""), "lancekeeper_policy_loaded 0")
	}
	c.address = second
	c.setToken("second-token")
	reload("token_file: token", "policy reloaded")
	c.expect(200, "GET /metrics", "")
	c.expect(401, "GET /metrics", "", "Authorization", "Bearer first-token")
	if freed, err := net.Listen("tcp", first); err != nil {
		t.Errorf("the old address is still held: %v", err)
	} else {
		freed.Close()
	}
	if strings.Contains(daemon.log(), "-token") {
		t.Error("a token is in the log")
	}
}
