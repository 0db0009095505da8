package pass

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/zap"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
)

// inject gives the rig a worker that runs some Python first. That code may define
// commit(real, dataset, results, options), to stand in for a compaction's commit.
func (r *rig) inject(code string, memoryLimit int64) {
	dir := r.t.TempDir()
	source := fmt.Sprintf(`
import functools, os, sys
path = %q
%s
if "commit" in globals() and "-c" not in sys.argv:
    import lance.optimize
    class Compaction:
        plan = lance.optimize.Compaction.plan
        commit = functools.partial(commit, lance.optimize.Compaction.commit)
    lance.optimize.Compaction = Compaction
`, r.Path, code)
	launcher := fmt.Sprintf("#!/bin/sh\nPYTHONPATH=%q exec %q \"$@\"\n", dir, lancetest.Python(r.t))
	must(r.t, os.WriteFile(filepath.Join(dir, "sitecustomize.py"), []byte(source), 0o600))
	must(r.t, os.WriteFile(filepath.Join(dir, "python"), []byte(launcher), 0o700))
	e := engine.New(engine.Options{
		Python: filepath.Join(dir, "python"), MemoryLimit: memoryLimit, Timeout: 5 * time.Minute, Idle: time.Minute,
	}, zap.NewNop())
	r.t.Cleanup(e.Close)
	r.runner.Engine = e
}

// wide makes a table of fragments that each have so many rows of incompressible bytes.
func wide(t *testing.T, defaults string, fragments, rows, rowBytes int) *rig {
	r := create(t, lancetest.Spec{}, defaults)
	must(t, os.RemoveAll(r.Path))
	r.addWide(fragments, rows, rowBytes)
	return r
}

func (r *rig) addWide(fragments, rows, rowBytes int) {
	r.Run(r.t, fmt.Sprintf(`
import os
start, count = lance.dataset(path).count_rows() if os.path.exists(path) else 0, %d * %d
data = pa.table({"id": range(start, start + count), "blob": [os.urandom(%d) for _ in range(count)]})
lance.write_dataset(data, path, mode="append", max_rows_per_file=%[2]d)`, fragments, rows, rowBytes), nil)
}

func (r *rig) diskUse() (bytes int64) {
	must(r.t, filepath.Walk(r.Path, func(_ string, info os.FileInfo, err error) error {
		if err == nil {
			bytes += info.Size()
		}
		return err
	}))
	return bytes
}
