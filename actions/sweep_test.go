package actions

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

func TestASweepSparesADirectoryWrittenToSinceThePlan(t *testing.T) {
	path := filepath.Join(lancetest.Fixture(t, "old_husks"), "t.lance")
	lancetest.Age(t, path, time.Hour)
	planned := target(t, path)
	dirs, err := planned.Table.Orphans(t.Context(), planned.Snapshot, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	if len(dirs) != 7 {
		t.Fatalf("want six empty directories and one build, got %v", dirs)
	}
	for _, dir := range dirs {
		if err := os.WriteFile(filepath.Join(path, table.IndexDir(dir.UUID), "new"), nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	result, err := Do(t.Context(), planned, plan.Sweep{Dirs: dirs})
	left, _ := filepath.Glob(filepath.Join(path, "_indices", "*", "new"))
	if err != nil || len(result.Removed) != 0 || len(left) != len(dirs) {
		t.Fatalf("removed %v: %v", result.Removed, err)
	}
}

func TestASweepGoesOnPastAFailureAndCountsEveryRemoval(t *testing.T) {
	path := filepath.Join(lancetest.Fixture(t, "old_husks"), "t.lance")
	before, _ := filepath.Glob(filepath.Join(path, "_indices", "*"))
	dirs := make([]table.Orphan, 500)
	for i := range dirs {
		dirs[i] = table.Orphan{UUID: uuid.New(), Usage: store.Usage{Empty: true}}
		if err := os.Mkdir(filepath.Join(path, table.IndexDir(dirs[i].UUID)), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	planned := target(t, path)
	// One has become a link to another index since the plan.
	link := filepath.Join(path, table.IndexDir(dirs[3].UUID))
	if err := errors.Join(os.Remove(link), os.Symlink(before[0], link)); err != nil {
		t.Fatal(err)
	}
	result, err := Do(t.Context(), planned, plan.Sweep{Dirs: dirs})
	if !errors.Is(err, syscall.ENOTDIR) || result.Figures["directories_removed"] != 499 {
		t.Errorf("removed %v: %v", result.Figures, err)
	}
	after, _ := filepath.Glob(filepath.Join(path, "_indices", "*"))
	if want := slices.Sorted(slices.Values(append(before, link))); !slices.Equal(after, want) {
		t.Errorf("left %v, want %v", after, want)
	}
}
