package matrix

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
)

// daemon is a running lancekeeper. Without defaults, its policy leaves every rule as it is built in.
type daemon struct {
	t    *testing.T
	root string
	api  api.Client
}

func startDaemon(t *testing.T, defaults string) *daemon {
	dir := lancetest.TempDir(t)
	root := filepath.Join(dir, "tables")
	must(t, os.Mkdir(root, 0o755))
	address := freeAddress(t)
	policy := filepath.Join(dir, "policy.yaml")
	text := fmt.Sprintf("tables: [{path: tables}]\nlisten: %s\ndefaults: {%s}\n", address, defaults)
	must(t, os.WriteFile(policy, []byte(text), 0o600))
	cache, err := engine.CacheDir()
	must(t, err)

	cmd := exec.Command(*binary, "run", "--config", policy)
	cmd.Env = append(os.Environ(), "LANCEKEEPER_CACHE_DIR="+cache, "STATE_DIRECTORY="+filepath.Join(dir, "state"), "NOTIFY_SOCKET=")
	cmd.Stderr = logFile(t, "daemon.log")
	must(t, cmd.Start())
	t.Cleanup(func() {
		must(t, cmd.Process.Signal(syscall.SIGTERM))
		must(t, cmd.Wait())
	})
	d := &daemon{t: t, root: root, api: api.Client{URL: "http://" + address}}
	eventually(t, "the daemon is ready", d.ready)
	return d
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (d *daemon) ready() bool {
	response, err := http.Get(d.api.URL + "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// settle waits until the daemon is idle after a look at the latest version, which ended later than since.
func (d *daemon) settle(uri string, since time.Time) {
	eventually(d.t, "the daemon has looked at "+uri, func() bool {
		detail, err := d.api.Detail(d.t.Context(), uri)
		if err != nil { // it has yet to find the table
			return false
		}
		return detail.Running == nil && detail.Looked.After(since) && detail.Version == latest(d.t, uri).Version
	})
}

// requestRun asks for what is due but for a cooldown. Thresholds still hold.
func (d *daemon) requestRun(uri string) {
	body, err := json.Marshal(map[string]string{"uri": uri})
	must(d.t, err)
	response, err := http.Post(d.api.URL+"/api/v1/run", "application/json", bytes.NewReader(body))
	must(d.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		d.t.Fatalf("the run request for %s: %s", uri, response.Status)
	}
}

func (d *daemon) round(uri string) {
	d.settle(uri, time.Time{})
	asked := time.Now()
	d.requestRun(uri)
	eventually(d.t, "the daemon has taken up the run request for "+uri, func() bool {
		detail, err := d.api.Detail(d.t.Context(), uri)
		must(d.t, err)
		return detail.Last != nil && detail.Last.Time.After(asked) || detail.Declined != nil && detail.Declined.Time.After(asked)
	})
	d.settle(uri, asked)
}

// decisions says why the daemon does what it does with a table.
func (d *daemon) decisions(uri string) string {
	detail, err := d.api.Detail(d.t.Context(), uri)
	must(d.t, err)
	text := fmt.Sprintf("%s %q", detail.State, detail.Problems)
	for _, decision := range detail.Decisions {
		text += fmt.Sprintf("\n%s: %s", decision.Action, decision.Reason)
	}
	return text
}

// checkRuns fails for each step that failed or held the table. To lose a race with the client is no fault.
func (d *daemon) checkRuns(uri string) {
	runs, err := d.api.History(d.t.Context(), uri, 500)
	must(d.t, err)
	for _, run := range runs {
		if run.Outcome != state.Succeeded && run.Outcome != state.Conflict {
			d.t.Errorf("the daemon's %s ended %s: %s", run.Action, run.Outcome, run.Error)
		}
	}
}
