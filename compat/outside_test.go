package compat

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	_ "lancekeeper/daemon" // so that a change to what the program uses ends a cached pass
	"lancekeeper/internal/lancetest"
)

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &complaints)
	}
	return string(output)
}

// buildOutside gives the program a module of its own. That starts from our
// list of requirements, so that all it needs is in the module cache.
func buildOutside(t *testing.T) (binary string) {
	project, err := filepath.Abs("..")
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/outside")))
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(project, name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	run(t, dir, "go", "mod", "edit", "-module=example.com/outside", "-require=lancekeeper@v0.0.0", "-replace=lancekeeper="+project)
	run(t, dir, "go", "build", "-o", "outside")
	return filepath.Join(dir, "outside")
}

// The program prints one fact to a line, so options and keys may be added.
func TestAProgramInAnotherModuleStillCompilesAndSaysTheSame(t *testing.T) {
	root := lancetest.Fixture(t, "new_indexed")
	output := run(t, lancetest.TempDir(t), buildOutside(t), root)
	got := strings.Split(output, "\n")
	want, err := os.ReadFile("testdata/outside.txt")
	must(t, err)
	for line := range strings.SplitSeq(string(want), "\n") {
		if !slices.Contains(got, line) {
			t.Errorf("it no longer says: %s", line)
		}
	}
	if t.Failed() {
		t.Logf("it says:\n%s", output)
	}
}
