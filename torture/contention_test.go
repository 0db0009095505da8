package torture

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
)

func TestNoMoreWritesFailWithTheDaemon(t *testing.T) {
	inParallelIfShort(t)
	for _, kind := range []string{"upsert", "delete-then-add"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			// A slow machine needs longer for upkeep to meet the writers at all.
			for seconds := 5; seconds <= 20; seconds *= 2 {
				failures, steps := contend(t, kind, seconds, true)
				if len(failures) > 0 { // or no run without the daemon could do better
					if alone, _ := contend(t, kind, seconds, false); len(failures) > len(alone) {
						t.Fatalf("%d writes failed with the daemon and %d without: %v", len(failures), len(alone), failures)
					}
				}
				if steps > 0 {
					return
				}
			}
			t.Fatal("no upkeep was committed among the writes")
		})
	}
}

// contend returns the failed writes, and how many rewrites or index updates ended among the writes.
func contend(t *testing.T, kind string, seconds int, withDaemon bool) (failures []string, steps int) {
	dir := lancetest.TempDir(t)
	path := filepath.Join(dir, "t.lance")
	writers := func(args ...string) []byte {
		var log bytes.Buffer
		cmd := exec.Command(lancetest.LanceDB(t, "0.40.0").Python(), append([]string{"-B", "contention"}, args...)...)
		cmd.Env, cmd.Stderr = append(os.Environ(), "OPENBLAS_NUM_THREADS=1"), &log
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("the writers broke: %v\n%s", err, &log)
		}
		return output
	}
	writers("create", path, "20000")

	lancetest.Python(t)
	const policy = "listen: off\ntables: [{path: t.lance}]\ndefaults: {cooldown: 500ms, stale_handles: false}"
	must(t, os.WriteFile(filepath.Join(dir, "policy.yaml"), []byte(policy), 0o600))
	var log bytes.Buffer
	daemon := command(product, dir, "run", "--log-format", "json")
	if daemon.Stderr = &log; withDaemon {
		must(t, daemon.Start())
		defer daemon.Process.Kill() //nolint:errcheck // it has ended unless the test failed
	}
	var result struct {
		RowsRight bool `json:"rows_right"`
		Failures  []string
		LastBegan float64 `json:"last_began"`
	}
	must(t, json.Unmarshal(writers(kind, path, fmt.Sprint(seconds)), &result))
	if !result.RowsRight {
		t.Fatal("the table does not hold the rows that were written")
	}
	if withDaemon {
		must(t, daemon.Process.Signal(syscall.SIGTERM))
		must(t, daemon.Wait())
	}
	for line := range strings.Lines(log.String()) {
		var step struct {
			TS      time.Time
			Outcome string
		}
		must(t, json.Unmarshal([]byte(line), &step))
		if step.Outcome == "ok" && float64(step.TS.UnixMilli()) < 1000*result.LastBegan {
			steps++
		}
	}
	return result.Failures, steps
}
