package e2e

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/lancetest"
)

// awaitVerdict waits until status, the health probe and the metrics agree on a table's state, and returns its problems.
func (c *console) awaitVerdict(uri string, want api.State) string {
	c.t.Helper()
	var detail api.Detail
	eventually(c.t, uri+" is "+string(want), func() bool {
		detail = api.Detail{}
		_, text := c.request("GET /api/v1/table?uri="+url.QueryEscape(uri), "")
		must(c.t, json.Unmarshal([]byte(text), &detail))
		health, _ := c.request("GET /healthz", "")
		_, metrics := c.request("GET /metrics", "")
		return detail.State == want && (health != http.StatusOK) == want.Bad() &&
			strings.Contains(metrics, `lancekeeper_tables{state="`+string(want)+`"} 1`)
	})
	return strings.Join(detail.Problems, "\n")
}

// idle waits until the daemon has a settled look at its table, which it then only confirms.
func (c *console) idle(p *process, uri string) {
	c.awaitVerdict(uri, api.OK)
	time.Sleep(1200 * time.Millisecond)
	p.await("looked", p.count("looked")+2)
}

func firstFile(t *testing.T, parts ...string) string {
	files, err := filepath.Glob(filepath.Join(parts...))
	must(t, err)
	return files[0]
}

func TestAnIdleTableThatLosesAFileIsNamedAtTheNextRescan(t *testing.T) {
	c := newConsole(t, `triggers: {rescan: "@every 1s"}`)
	tb := c.create("it's.lance", lancetest.Spec{Rows: 100, Indices: []string{"fts"}})
	p := c.start()
	data := firstFile(t, tb.Path, "data", "*")
	manifest := firstFile(t, tb.Path, "_versions", "*.manifest")
	for _, harm := range []struct {
		file  string
		do    func(string) error
		state api.State
		says  string
	}{
		{data, os.Remove, api.Unhealthy, "which is missing; put the file back"},
		{data, func(file string) error { return os.Truncate(file, 10) }, api.Unhealthy, "not of the size that was committed"},
		{manifest, func(file string) error { return os.Truncate(file, 10) }, api.Held, "is damaged"},
	} {
		c.idle(p, tb.Path)
		content, err := os.ReadFile(harm.file)
		must(t, err)
		must(t, harm.do(harm.file))
		expectText(t, c.awaitVerdict(tb.Path, harm.state), filepath.Base(harm.file), harm.says)
		must(t, os.WriteFile(harm.file, content, 0o644))
	}
	c.idle(p, tb.Path)
	if p.count("worker started") > 0 || p.count("table needs attention") < 3 {
		t.Fatalf("an idle table took a worker, or its problems were not logged")
	}

	// The mend is a command that works as it is printed.
	must(t, os.Remove(firstFile(t, tb.Path, "_indices", "*", "*")))
	_, mend, _ := strings.Cut(c.awaitVerdict(tb.Path, api.Unhealthy), "rebuild the index with `lancekeeper")
	mend, _, _ = strings.Cut(mend, "`")
	cmd := exec.Command("sh", "-c", c.binary+mend)
	cmd.Env = append(os.Environ(), c.env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", mend, err, output)
	}
	c.awaitVerdict(tb.Path, api.OK)
	tb.Check(t)
}

func TestStatusFollowsAHoldAndAReleaseByVerify(t *testing.T) {
	c := newConsole(t, "triggers: {rescan: off, filesystem: false}")
	tb := c.create("t.lance", lancetest.Spec{Rows: 100})
	c.start()
	c.awaitVerdict(tb.Path, api.OK)
	data := firstFile(t, tb.Path, "data", "*")
	content, err := os.ReadFile(data)
	must(t, err)
	must(t, os.WriteFile(data, make([]byte, len(content)), 0o644))
	c.run(1, "verify", tb.Path)
	expectText(t, c.awaitVerdict(tb.Path, api.Held), "fragment 0", "lancekeeper verify")
	must(t, os.WriteFile(data, content, 0o644))
	c.run(0, "verify", tb.Path)
	c.awaitVerdict(tb.Path, api.OK)
}

func TestAnEventByDynamoDBHasItsTableLeftAlone(t *testing.T) {
	s3 := lancetest.S3.Start(t)
	c := newConsole(t, "")
	tb := lancetest.Lance(t).Create(t, s3.URI("db/t.lance"), lancetest.Spec{Rows: 100})
	policy := "listen: " + c.address + "\ntables: [{path: " + s3.URI("db") + ", storage_options: " + s3.YAML() + "}]"
	must(t, os.WriteFile(c.policy, []byte(policy), 0o600))
	c.start()
	c.awaitVerdict(tb.Path, api.OK)
	event := `{"uri": "` + strings.Replace(tb.Path, "s3://", "s3+ddb://", 1) + `?ddbTableName=commits"}`
	c.request("POST /api/v1/commits", event, "Content-Type", "application/json")
	expectText(t, c.awaitVerdict(tb.Path, api.Unhealthy), "DynamoDB")
}
