package pass

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

const compactingAll = "cooldown: 0, compact: {min_small_fragments: 2}"

// expectFailure expects one run of the action, which fails with these words.
func expectFailure(t *testing.T, report Report, action policy.Action, parts ...string) string {
	t.Helper()
	i := slices.IndexFunc(report.Runs, func(run state.Run) bool { return run.Action == action && run.Outcome == state.Failed })
	if i < 0 {
		t.Fatalf("%s did not fail: %+v", action, report.Runs)
	}
	for _, part := range parts {
		if !strings.Contains(report.Runs[i].Error, part) {
			t.Fatalf("the error lacks %q: %s", part, report.Runs[i].Error)
		}
	}
	return report.Runs[i].Error
}

func (r *rig) expectShape(fragments int, unindexed int64) {
	r.t.Helper()
	got := r.snapshot().Summary()
	if got.Fragments != fragments || got.UnindexedRows != unindexed {
		r.t.Fatalf("left %+v, want %d fragments and %d unindexed rows", got, fragments, unindexed)
	}
}

func expectPlanWarning(t *testing.T, plan policy.Plan, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(plan.Warnings, "\n"), part) {
			t.Fatalf("no warning says %q: %+v", part, plan)
		}
	}
}

// blankIndex overwrites the files of an index with zeros, so that their sizes show nothing.
func (r *rig) blankIndex(name string) {
	for _, file := range glob(filepath.Join(r.Path, "_indices", r.index(name).Segments[0].UUID.String())) {
		info, err := os.Stat(file)
		must(r.t, err)
		must(r.t, os.WriteFile(file, make([]byte, info.Size()), 0o600))
	}
}

func TestAnIndexThatCannotBeOpenedKeepsItsRows(t *testing.T) {
	for _, kind := range []string{"btree", "fts", "ivf_flat"} {
		t.Run(kind, func(t *testing.T) {
			name := kind + "_idx"
			r := create(t, lancetest.Spec{Rows: 300, RowsPerFragment: 100, Indices: []string{kind}}, compactingAll)
			r.Append(t, 10)
			r.Append(t, 10)
			r.blankIndex(name)
			files := len(glob(filepath.Join(r.Path, "data")))
			mend := fmt.Sprintf("--type %s --name %s --replace", kind, name)
			failure := expectFailure(t, r.try(r.rules()), policy.Compact, name, "cannot open", "lancekeeper create-index", mend)
			r.expectShape(4, 20)
			if added := len(glob(filepath.Join(r.Path, "data"))) - files; added != 1 {
				t.Fatalf("wrote %d files, want one for the fresh rows", added)
			}

			attempt := plan.Attempt{Error: strings.TrimPrefix(failure, fmt.Sprintf("index %q: ", name)), Retry: time.Now().Add(time.Hour)}
			history := &plan.History{Attempts: map[string]plan.Attempt{plan.ObstacleKey(name): attempt}}
			decide := func() policy.Plan {
				snap := r.snapshot()
				in := plan.Input{Table: snap, History: history, Settings: &r.rules().Settings, Engine: snap.Writer, Now: time.Now()}
				return plan.Decide(in).Public()
			}
			expectPlanWarning(t, decide(), name, mend)
			if decide().Steps[0].Run {
				t.Fatalf("the planner tries again: %+v", decide())
			}

			r.setPolicy("cooldown: 0, compact: {enabled: false}, optimize_indices: {min_unindexed_rows: 1}")
			r.ahead += time.Hour
			expectFailure(t, r.try(r.rules()), policy.OptimizeIndices, name, mend)
			r.expectShape(4, 20)

			r.RebuildIndex(t, name)
			r.setPolicy(compactingAll)
			if !decide().Steps[0].Run {
				t.Fatalf("the rebuilt index still stops the compaction: %+v", decide())
			}
			r.pass()
			r.expectShape(1, 0)
			r.Check(t)
		})
	}
}

func TestAnIndexThatFailsToOpenOnlyAtTheCommitIsReported(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 300, RowsPerFragment: 100, Indices: []string{"btree"}}, compactingAll)
	r.inject(`
def commit(real, dataset, results, options):
    import lance
    os.rename(path + "/_indices", path + "/away")
    real(lance.dataset(path), results, options)
    os.rename(path + "/away", path + "/_indices")
    dataset.checkout_latest()`, 0)
	expectFailure(t, r.try(r.rules()), policy.Compact, "btree_idx", "took rows out of it")
}

func TestAnIndexThatCannotBeRemappedLosesRowsOnlyIfAnUpdateFollows(t *testing.T) {
	for name, c := range map[string]struct{ field, values, index, stable string }{
		"rtree": {
			`pa.field("c", pa.struct([pa.field(n, pa.float64(), False) for n in "xy"]),
    metadata={"ARROW:extension:name": "geoarrow.point"})`,
			`{"x": i, "y": i}`, `"RTREE"`, "False",
		},
		"json over zonemap": {
			`pa.field("c", pa.json_())`, `'{"a": %d}' % i`,
			`lance.indices.IndexConfig("json", {"target_index_type": "zonemap", "path": "a"})`, "False",
		},
		"json on stable row ids": {
			`pa.field("c", pa.json_())`, `'{"a": %d}' % i`,
			`lance.indices.IndexConfig("json", {"target_index_type": "btree", "path": "a"})`, "True",
		},
		"fm":          {`pa.field("c", pa.string())`, `f"text {i}"`, `"FM"`, "False"},
		"bloomfilter": {`pa.field("c", pa.int64())`, "i", `"BLOOMFILTER"`, "False"},
	} {
		t.Run(name, func(t *testing.T) {
			const policyText = compactingAll + ", oldest_client: 15"
			r := create(t, lancetest.Spec{}, policyText+", optimize_indices: {enabled: false}")
			must(t, os.RemoveAll(r.Path))
			r.Run(t, fmt.Sprintf(`
rows = pa.table([[%s for i in range(300)]], pa.schema([%s]))
dataset = lance.write_dataset(rows, path, max_rows_per_file=100, enable_stable_row_ids=%s)
dataset.create_scalar_index("c", %s)`, c.values, c.field, c.stable, c.index), nil)
			expectPlanWarning(t, r.pass().Plan, "c_idx", "optimize_indices.enabled")
			r.setPolicy(policyText + ", optimize_indices: {index_names: [other]}")
			expectPlanWarning(t, r.pass().Plan, "c_idx", "add it to optimize_indices.index_names")
			r.setPolicy(policyText)
			if name != "bloomfilter" {
				expectPlanWarning(t, r.now(policy.Compact).Plan, "c_idx", "lancekeeper once")
			}
			r.expectShape(3, 0)

			r.expectRuns(r.pass(), policy.Compact, policy.OptimizeIndices)
			r.expectShape(1, 0)
			r.expectSound()
		})
	}
}

func (r *rig) expectSound() {
	r.t.Helper()
	if verdict := r.verify(false); len(verdict.Problems) > 0 || verdict.Held != "" {
		r.t.Fatalf("%+v", verdict)
	}
}

func TestTheTablesOwnCompactionKeysChangeNothing(t *testing.T) {
	for key, value := range map[string]string{
		"max_source_bytes": "1", "max_source_rows": "1", "max_source_fragments": "1", "source_budget_mode": "soft",
		"data_storage_version": "2.0", "target_rows_per_fragment": "1", "max_rows_per_group": "1", "max_bytes_per_file": "1",
		"min_bytes_per_file": "1", "materialize_deletions": "false", "materialize_deletions_threshold": "1.0",
		"defer_index_remap": "true", "index_remap_mode": "compact", "batch_size": "1", "io_buffer_size": "1",
		"compaction_mode": "force_binary_copy", "binary_copy_read_batch_bytes": "1", "max_overlays_per_fragment": "0",
		"max_data_files_per_fragment": "1", "scope": "repack_columns",
	} {
		t.Run(key, func(t *testing.T) {
			r := create(t, lancetest.Spec{Rows: 30, RowsPerFragment: 10, Indices: []string{"btree"}}, compactingAll)
			r.Delete(t, 3, 5)
			r.SetConfig(t, "lance.compaction."+key, value)
			r.expectRuns(r.pass(), policy.Compact)
			r.expectShape(1, 0)
			var versions []string
			r.Run(t, `
dataset = lance.dataset(path)
file = dataset.get_fragments()[0].metadata.files[0]
result = [f"{file.file_major_version}.{file.file_minor_version}", dataset.data_storage_version]`, &versions)
			if versions[0] != versions[1] || r.snapshot().Reuse != nil {
				t.Fatalf("file and table have versions %v; reuse index: %v", versions, r.snapshot().Reuse)
			}
			r.Check(t)
		})
	}
}

func TestACompactionKeyThatLanceRejectsIsNamed(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 30, RowsPerFragment: 10}, compactingAll)
	r.SetConfig(t, "lance.compaction.index_remap_mode", "fast")
	expectFailure(t, r.try(r.rules()), policy.Compact, "lance.compaction.index_remap_mode", "update_config")
}

func TestNewRowsAreCompactedButKeptOutOfAnRQIndexThatWouldMissThem(t *testing.T) {
	const addVectors = `
import numpy as np
values = pa.array(np.random.default_rng().normal(size=600 * 64).astype("f4"))
d = lance.write_dataset(pa.table({"v": pa.FixedSizeListArray.from_arrays(values, 64)}), path, mode=%q, max_rows_per_file=300)
`
	tb := lancetest.LanceRelease(t, "4.0.2").Create(t, tablePath(t), lancetest.Spec{Rows: 1})
	r := newRig(t, tb, compactingAll+", optimize_indices: {min_unindexed_rows: 1}")
	r.Run(t, fmt.Sprintf(addVectors, "overwrite")+`d.create_index("v", "IVF_RQ", num_partitions=1)`, nil)
	for round := range 2 {
		r.Run(t, fmt.Sprintf(addVectors, "append"), nil)
		report := r.try(r.rules())
		expectFailure(t, report, policy.Compact, "spoils an IVF_RQ index")
		expectFailure(t, report, policy.OptimizeIndices, "IVF_RQ", "upgrade the application")
		r.expectShape(3, int64(600*(round+1)))
		r.expectRuns(r.pass())
		r.ahead += time.Hour
	}

	r.Run(t, `lance.dataset(path).create_index("v", "IVF_FLAT", num_partitions=1, replace=True)`, nil)
	r.Run(t, fmt.Sprintf(addVectors, "append"), nil)
	r.now(policy.Compact)
	r.now(policy.OptimizeIndices)
	failures, err := r.runner.State.Failures(t.Context(), r.Path)
	must(t, err)
	if len(failures) > 0 {
		t.Errorf("the obstacle is gone, but not forgotten: %+v", failures)
	}
}
