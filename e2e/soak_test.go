//go:build soak

package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"lancekeeper/internal/advise"
	"lancekeeper/internal/lancetest"
)

var soak = flag.Duration("soak", 4*time.Minute, "how long the application writes beside the daemon")

func TestSoakedFootprintsAreWhatAdviceSaid(t *testing.T) {
	for _, column := range []string{"key", "tenant"} {
		t.Run(column, func(t *testing.T) {
			t.Parallel()
			footprintHolds(t, column)
		})
	}
}

// steadyWrites adds 500 rows a second.
const steadyWrites = documents + `
for _ in range(2 * seconds):
    due = time.monotonic() + 0.5
    lance.write_dataset(batch(250), path, mode="append")
    time.sleep(max(0, due - time.monotonic()))
`

func footprintHolds(t *testing.T, column string) {
	const keep = time.Minute
	h := newHost(t)
	app := lancetest.Lance(t).Fork(t)
	path := filepath.Join(h.root, "t.lance")
	app.Call(t, documents+`
ds = lance.write_dataset(batch(300_000), path)
for _ in range(2):
    ds.delete(f"{column} = 'none'")
`, map[string]any{"path": path, "column": column}, nil)
	write := func(d time.Duration) error {
		return app.Try(steadyWrites, map[string]any{"path": path, "seconds": int(d.Seconds())}, nil)
	}
	must(t, write(20*time.Second))
	const settings = `listen: off
defaults: {cooldown: 2s, stale_handles: false, prune: {keep: 1m, cooldown: 5s, allow_short_retention: true}}
`
	must(t, os.WriteFile(h.policy, []byte(settings), 0o600))
	var advised *advise.Index
	for _, a := range h.advice(h.root, "--config", h.policy) {
		if a.Index != nil && a.Index.Column == column {
			advised = a.Index
		}
	}
	entry := fmt.Sprintf("tables: [{path: %q, indices: [{column: %s, type: %s}]}]", path, column, advised.Type)
	must(t, os.WriteFile(h.policy, []byte(settings+entry), 0o600))
	h.start()

	written := make(chan error)
	go func() { written <- write(*soak) }()
	time.Sleep(keep + keep/2)
	var sum, samples float64
	for range int((*soak - keep - keep/2).Seconds()) {
		sum += float64(diskUse(t, filepath.Join(path, "_indices")))
		samples++
		time.Sleep(time.Second)
	}
	must(t, <-written)
	ratio := sum / samples / float64(advised.FootprintBytes)
	t.Logf("%s: predicted %d bytes, measured %.0f", advised.Type, advised.FootprintBytes, sum/samples)
	if !(ratio > 1/1.5 && ratio < 1.5) {
		t.Errorf("the footprint is %.2f times the predicted one", ratio)
	}
}
