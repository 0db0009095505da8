// Package torture runs the built binary against random writers and readers,
// kills and suspends it, and checks the table against a model of its rows.
package torture

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var (
	full  = flag.Bool("full", false, "make the long runs")
	seed  = flag.Uint64("seed", 1, "seed of the writers, readers and kills; 0 takes one from the clock")
	save  = flag.String("save", "", "a directory in which to leave each run's table and logs")
	other = flag.String("binary", "", "the absolute path of a binary to run in place of this source's")
)

// patience is how long a condition may take on a slow, busy machine.
const patience = 3 * time.Minute

// product is the binary as it ships.
var product string

func TestMain(m *testing.M) {
	flag.Parse()
	if *seed == 0 {
		*seed = uint64(time.Now().Unix())
	}
	dir, err := os.MkdirTemp("", "lancekeeper-torture-")
	product = *other
	if err == nil && product == "" {
		product, err = build(dir)
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

// mutation changes the source for one build, so that the product needs no
// switch that turns a safeguard off.
type mutation struct{ file, old, new string }

// mutate writes the changed files into dir, and maps each original to its own.
func mutate(dir string, mutations []mutation) (map[string]string, error) {
	replace := map[string]string{}
	for i, m := range mutations {
		original, err := filepath.Abs(filepath.Join("..", m.file))
		if err != nil {
			return nil, err
		}
		if replace[original] == "" {
			replace[original] = original
		}
		source, err := os.ReadFile(replace[original])
		if err != nil {
			return nil, err
		}
		if n := strings.Count(string(source), m.old); n != 1 {
			return nil, fmt.Errorf("%s has %q %d times, not once; bring the mutation up to date", m.file, m.old, n)
		}
		replace[original] = filepath.Join(dir, fmt.Sprintf("mutation%d.go", i))
		if err := os.WriteFile(replace[original], []byte(strings.Replace(string(source), m.old, m.new, 1)), 0o600); err != nil {
			return nil, err
		}
	}
	return replace, nil
}

func build(dir string, mutations ...mutation) (string, error) {
	replace, err := mutate(dir, mutations)
	if err != nil {
		return "", err
	}
	binary, overlay := filepath.Join(dir, "lancekeeper"), filepath.Join(dir, "overlay.json")
	text, _ := json.Marshal(map[string]any{"Replace": replace})
	if err := os.WriteFile(overlay, text, 0o600); err != nil {
		return "", err
	}
	// Without debugging information, linking takes half the time.
	cmd := exec.Command("go", "build", "-overlay", overlay, "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "../cmd/lancekeeper")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building: %w\n%s", err, output)
	}
	return binary, nil
}

func mutant(t *testing.T, mutations ...mutation) string {
	t.Helper()
	binary, err := build(t.TempDir(), mutations...)
	must(t, err)
	return binary
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inParallelIfShort saves time, as a short run is mostly waiting. A long one
// gets the machine to itself.
func inParallelIfShort(t *testing.T) {
	if !*full {
		t.Parallel()
	}
}
