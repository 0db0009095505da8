package engine_test

import (
	"os"
	"path/filepath"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
)

func TestAWorkerRefusesAJobForAnotherRelease(t *testing.T) {
	s := create(t)
	before := s.latest()
	at := before
	at.Python = lancetest.LanceRelease(t, "13.0.0").Python()
	at.Release = engine.Pinned
	_, err := pinned.Compact(t.Context(), at, groups(s.fragments()), false)
	wantIs(t, err, engine.ErrWrongRelease)
	wantText(t, err, "planned for pylance "+engine.Pinned, "has 13.0.0")
	equal(t, "table", s.latest(), before)
}

func TestEachJobRunsOnTheReleaseThatItNames(t *testing.T) {
	s := create(t)
	w := watch(t, patient)
	for range 2 {
		for release, want := range map[string]string{"": engine.Pinned, engine.Pinned: engine.Pinned, "13.0.0": "13.0.0"} {
			at := s.latest()
			at.Release = release
			_, err := w.Seal(t.Context(), at, []uint32{0})
			must(t, err)
			equal(t, "writer", string(s.read().Writer), want)
		}
	}
	equal(t, "workers started", len(w.pids()), 2)
}

func TestANewJobNeedsOnlyItsModule(t *testing.T) {
	dir := t.TempDir()
	module := "from .jobs import job\n@job\ndef count(table, plus):\n    return table.open().count_rows() + plus\n"
	must(t, os.WriteFile(filepath.Join(dir, "count.py"), []byte(module), 0o644))
	// A worker starts in the directory that has its source.
	script := "#!/bin/sh\n[ -d lancekeeper_worker ] && cp " + dir + "/count.py lancekeeper_worker\nexec " + lancetest.Python(t) + ` "$@"`
	at := create(t).latest()
	at.Python = filepath.Join(dir, "python")
	must(t, os.WriteFile(at.Python, []byte(script), 0o755))
	rows, err := engine.Run[int](t.Context(), pinned, "count", at, map[string]any{"plus": 1})
	must(t, err)
	equal(t, "result", rows, 301)
}
