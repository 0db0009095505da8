// Package matrix judges upkeep by what applications see. Each client runs one
// workload alone and one beside the daemon, and must get the same answers.
package matrix

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

var (
	all    = flag.Bool("all", false, "run every client, and print the table of clients")
	binary = flag.String("binary", "", "absolute path of the lancekeeper to test (default: build this one)")
	seed   = flag.Uint64("seed", 1, "seed of the workloads")
)

// patience is how long a condition may take on a slow, busy machine, with an engine to install.
const patience = 5 * time.Minute

func TestMain(m *testing.M) {
	flag.Parse()
	err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	if *binary == "" {
		dir, err := os.MkdirTemp("", "lancekeeper-matrix-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		*binary = filepath.Join(dir, "lancekeeper")
		output, err := exec.Command("go", "build", "-o", *binary, "../cmd/lancekeeper").CombinedOutput()
		if err != nil {
			return fmt.Errorf("building lancekeeper: %w\n%s", err, output)
		}
	}
	m.Run()
	if *all {
		printReport()
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// logFile returns a file for a process's output. Its end is shown if the test fails.
func logFile(t *testing.T, name string) *os.File {
	file, err := os.Create(filepath.Join(t.TempDir(), name))
	must(t, err)
	t.Cleanup(func() {
		file.Close()
		text, err := os.ReadFile(file.Name())
		must(t, err)
		if t.Failed() && len(text) > 0 {
			t.Logf("%s:\n%s", name, text[max(0, len(text)-4000):])
		}
	})
	return file
}
