package matrix

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// answer is what a client made of a step.
type answer struct {
	Values []string
	Error  string
}

// driver is a client's process, which runs one of the programs in drivers/.
type driver struct {
	t       *testing.T
	cmd     *exec.Cmd
	steps   *json.Encoder
	answers *json.Decoder
}

func startDriver(t *testing.T, cmd *exec.Cmd) *driver {
	// Reading the files makes "go test" forget a cached result when one changes.
	must(t, os.CopyFS(t.TempDir(), os.DirFS("drivers")))
	cmd.Env = append(cmd.Environ(), "PYTHONDONTWRITEBYTECODE=1", "PYTHONWARNINGS=ignore", "LANCE_LOG=error", "LANCEDB_LOG=error")
	cmd.Env = append(cmd.Env, "DO_NOT_TRACK=1", "OTEL_SDK_DISABLED=true", "HF_HUB_OFFLINE=1", "AWS_EC2_METADATA_DISABLED=true")
	cmd.Stderr = logFile(t, "client.log")
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return &driver{t: t, cmd: cmd, steps: json.NewEncoder(stdin), answers: json.NewDecoder(stdout)}
}

// run returns the values in order, and an error without the database's path.
func (d *driver) run(dir string, s step) answer {
	d.t.Helper()
	watchdog := time.AfterFunc(patience, func() { _ = d.cmd.Process.Kill() })
	defer watchdog.Stop()
	s.Dir = dir
	must(d.t, d.steps.Encode(s))
	var a answer
	err := d.answers.Decode(&a)
	if err != nil {
		d.t.Fatalf("the client died or hung in %q on %s: %v", s, dir, err)
	}
	slices.Sort(a.Values)
	a.Error = strings.ReplaceAll(a.Error, strings.TrimPrefix(dir, "/"), "DB")
	return a
}
