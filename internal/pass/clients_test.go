package pass

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

func TestOlderApplicationsReadAndWriteAfterEveryAction(t *testing.T) {
	for version, defers := range map[string]bool{"0.34.0": false, "0.40.0": true} {
		t.Run("lancedb "+version, func(t *testing.T) {
			spec := lancetest.Spec{Rows: 600, Indices: []string{"btree", "fts", "ivf_pq"}}
			r := newRig(t, lancetest.LanceDB(t, version).Create(t, tablePath(t), spec),
				deferring+", optimize_indices: {max_segments: 2}, prune: {keep: 0, allow_short_retention: true}")
			for round := range 3 {
				actions := []policy.Action{policy.OptimizeIndices, policy.Compact, policy.OptimizeIndices, policy.Remap, policy.Prune}
				for _, action := range actions {
					r.Append(t, 20)
					r.Upsert(t, round*50, round*50+5)
					report := r.now(action)
					if ran := len(report.Runs) > 0; ran != (action != policy.Remap || defers) {
						t.Fatalf("%s: ran is %t: %+v", action, ran, report.Plan)
					}
					if action == policy.OptimizeIndices && report.Table.UnindexedRows != 0 {
						t.Fatalf("left %+v", report.Table)
					}
					r.Check(t)
				}
			}
		})
	}
}

func engineOf(t *testing.T, version string) *engine.Engine {
	python := lancetest.LanceRelease(t, version).Python()
	e := engine.New(engine.Options{Python: python, Timeout: 5 * time.Minute, Idle: time.Minute}, zap.NewNop())
	t.Cleanup(e.Close)
	return e
}

func TestIndicesThatANewerEngineWouldUpgradeAreKeptByTheirOwn(t *testing.T) {
	for name, spec := range map[string]lancetest.Spec{
		"zonemap":        {Rows: 900, RowsPerFragment: 100, Indices: []string{"zonemap"}},
		"stable row ids": {Rows: 900, RowsPerFragment: 100, Indices: []string{"btree"}, StableRowIDs: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, lancetest.LanceRelease(t, "13.0.0").Create(t, tablePath(t), spec), eagerly)
			r.Upsert(t, 880, 920)
			for range 2 {
				if got := r.pass().Table; got.UnindexedRows != 0 || got.Fragments > 3 {
					t.Fatalf("left %+v", got)
				}
				r.Check(t)
				r.expectWriter("13")
				r.Upsert(t, 10, 30)
			}
		})
	}
}

func TestStableRowIDsUpdateCompactOptimize(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 900, RowsPerFragment: 100, Indices: three, StableRowIDs: true}, eagerly+", "+deferring)
	for round := range 3 {
		r.Upsert(t, round*100, round*100+150)
		r.Append(t, 20)
		if got := r.pass().Table; got.UnindexedRows != 0 || got.ReuseVersions != 0 || got.Fragments > 5 {
			t.Fatalf("left %+v", got)
		}
		r.Check(t)
	}
}

func TestAnOlderDefaultEngineNeverCommitsToANewerTable(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 900, RowsPerFragment: 100}, "")
	r.With(lancetest.LanceRelease(t, "13.0.0")).Append(t, 1) // the latest commit does not give it away
	r.runner.Engine = engineOf(t, "13.0.0")
	r.expectRuns(r.pass(), policy.Compact)
	r.expectWriter("15")
	r.With(lancetest.LanceRelease(t, "13.0.0")).Check(t)
}

func TestAnIndexIsLeftAsItIsWhileOnlyANewerEngineSuitsAllWriters(t *testing.T) {
	spec := lancetest.Spec{Rows: 900, RowsPerFragment: 100, Indices: []string{"zonemap"}}
	r := newRig(t, lancetest.LanceRelease(t, "13.0.0").Create(t, tablePath(t), spec), eagerly)
	r.With(lancetest.Lance(t)).Append(t, 10)
	expectAlert(t, r.expectNoCommit(), "older clients")
	r.setPolicy(eagerly + ", oldest_client: 15")
	if got := r.pass().Table; got.UnindexedRows != 0 {
		t.Fatalf("left %+v", got)
	}
}

func TestTablesOfEarlierReleasesAreMaintained(t *testing.T) {
	for _, name := range []string{
		"new_indexed", "new_v1names", "old_husks", "old_indexed", "reuse_chain", "reuse_external", "reuse_fresh",
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(lancetest.Fixture(t, name), "t.lance")
			ids := func(indexed bool) (found []int) {
				lancetest.Lance(t).Call(t, `
import lance
result = sorted(lance.dataset(path).to_table(columns=["id"], filter="id >= 0", use_scalar_index=indexed)["id"].to_pylist())`,
					map[string]any{"path": path, "indexed": indexed}, &found)
				return found
			}
			want := ids(false)
			if name == "old_indexed" { // its own cleanup would remove the history that the policy keeps
				lancetest.Lance(t).Call(t, "lance.dataset(path).optimize.disable_auto_cleanup()", map[string]any{"path": path}, nil)
			}
			r := newRig(t, &lancetest.Table{Path: path}, eagerly+", oldest_client: 15")
			r.ahead = 8 * day // their writers have gone
			if report := r.pass(); len(report.Runs) == 0 || report.Table.ReuseVersions != 0 {
				t.Fatalf("%+v", report)
			}
			if len(want) == 0 || !slices.Equal(ids(true), want) || !slices.Equal(ids(false), want) {
				t.Fatal("the rows changed")
			}
		})
	}
}
