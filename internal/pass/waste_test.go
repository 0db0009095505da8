package pass

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

func (r *rig) measureDisk() table.DiskUse {
	r.t.Helper()
	reader := table.Open(r.runner.Config.Store(r.Path))
	snap, err := reader.Read(r.t.Context())
	must(r.t, err)
	use, err := reader.DiskUse(r.t.Context(), snap, snap.Version)
	must(r.t, err)
	return use
}

// wideColumn makes 500 bytes a row, nested, to show that all its parts count.
const wideColumn = `
import numpy as np
def wide(ids):
    floats = pa.FixedSizeListArray.from_arrays(np.random.rand(len(ids) * 64).astype("f4"), 64)
    return pa.StructArray.from_arrays([floats, pa.array([[np.random.bytes(250)] for _ in ids])], ["floats", "more"])
`

func TestADroppedColumnIsReportedAndFreed(t *testing.T) {
	at := places(t)
	for _, c := range []struct{ place, lance, options string }{
		{"local", "15.0.0", ""}, {"local", "15.0.0", "enable_stable_row_ids=True"}, {"local", "15.0.0", "data_storage_version='2.0'"},
		{"local", "13.0.0", ""}, {"local", "14.0.3", "enable_stable_row_ids=True"}, {"s3", "15.0.0", ""},
	} {
		t.Run(c.place+" "+c.lance+" "+c.options, func(t *testing.T) {
			path := at[c.place].uri(filepath.Base(t.TempDir()) + filepath.Base(filepath.Dir(t.TempDir())) + ".lance")
			run := func(code string, result any) {
				lancetest.LanceRelease(t, c.lance).Call(t, code, map[string]any{"path": path}, result)
			}
			run(wideColumn+`
dataset = lance.write_dataset(pa.table({"id": range(2000), "wide": wide(range(2000))}), path, `+c.options+`)
dataset.create_scalar_index("id", "BTREE")
dataset.drop_columns(["wide"])`, nil)
			defaults := at[c.place].defaults + "prune: {keep: 1d, keep_versions: 1}, oldest_client: " + c.lance
			r := newRig(t, &lancetest.Table{Path: path}, defaults)
			use := r.measureDisk()
			if use.DeadColumns < 1_000_000 || use.Live > 60_000 {
				t.Fatalf("%+v", use)
			}
			r.expectRuns(r.pass(), policy.Compact)
			r.ahead = 2 * day
			r.pass()
			use = r.measureDisk()
			var found []int
			run(`result = lance.dataset(path).to_table(filter="id >= 1998")["id"].to_pylist()`, &found)
			if use.Total > 100_000 || use.DeadColumns > 0 || !slices.Equal(found, []int{1998, 1999}) {
				t.Fatalf("%+v, and rows %v", use, found)
			}
		})
	}
}

func TestAReplacedColumnIsFreedOnceItIsNoLongerBeingReplaced(t *testing.T) {
	r, run := kindRig(t, wideColumn+`
dataset = lance.write_dataset(pa.table({"id": range(2000), "other": range(2000), "wide": wide(range(2000))}), path)
dataset.create_scalar_index("id", "BTREE")
for id in 1, 2:
    dataset.merge_insert("id").when_matched_update_all().execute(pa.table({"id": [id], "wide": wide([id])}))`)
	const answers = `result = str(lance.dataset(path).to_table().sort_by("id")["wide"].to_pylist()[:5])`
	var before, after string
	run(answers, &before)
	r.pass()
	if use := r.measureDisk(); use.DeadColumns < 1_000_000 {
		t.Fatalf("%+v", use)
	}
	r.ahead = 2 * time.Hour
	r.pass()
	run(answers, &after)
	if use := r.measureDisk(); use.DeadColumns > 0 || before != after {
		t.Fatalf("%+v", use)
	}
}

func TestFragmentsInAnotherBaseKeepTheirPlace(t *testing.T) {
	r, run := kindRig(t, `
bases = [lance.DatasetBasePath(path + "-cold", name="cold")]
lance.write_dataset(numbers(), path, initial_bases=bases, target_bases=["cold"])
for i in range(18):
    lance.write_dataset(numbers(), path, mode="append", target_bases=["cold"] if i < 9 else None)`)
	cold := lancetest.Files(t, r.Path+"-cold")
	report := r.pass()
	r.expectRuns(report, policy.Compact)
	expectAlert(t, report, "withheld for 10 fragments in other base paths")
	var inCold int
	run(`result = sum(f.metadata.files[0].base_id is not None for f in lance.dataset(path).get_fragments())`, &inCold)
	if inCold != 10 || report.Table.Fragments != 11 || len(lancetest.Files(t, r.Path+"-cold")) != len(cold) {
		t.Fatalf("%d of %d fragments are in the other base", inCold, report.Table.Fragments)
	}
}

func TestOldUncommittedFilesGoFromAQuietTable(t *testing.T) {
	for name, place := range places(t) {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, lancetest.Lance(t).Create(t, place.uri("t.lance"), lancetest.Spec{Rows: 100}), place.defaults)
			r.Delete(t, 0, 50)
			r.Tag(t, "old", 2)
			r.pass()
			dir := place.dir(r.Path)
			before := regularFiles(t, dir)
			leftovers := []string{"data/failed.lance", "_deletions/7-7-7.arrow"}
			for _, name := range append(leftovers, "data/notes.txt") {
				must(t, os.WriteFile(filepath.Join(dir, name), []byte("x"), 0o600))
			}
			r.ahead = 6 * day
			r.expectRuns(r.now(policy.Prune))
			r.ahead = 14 * day
			r.expectRuns(r.pass(), policy.Prune)
			for name := range before {
				if filepath.Dir(name) == "data" && !exists(filepath.Join(dir, name)) {
					t.Errorf("%s is gone", name)
				}
			}
			if exists(filepath.Join(dir, leftovers[0])) || exists(filepath.Join(dir, leftovers[1])) || !exists(dir+"/data/notes.txt") {
				t.Errorf("left: %v", regularFiles(t, dir))
			}
			r.CheckVersion(t, 2)
			r.Check(t)
		})
	}
}

func TestInspectCountsAnUncommittedFileOnceItIsOldEnough(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 100}, "")
	r.pass()
	must(t, os.WriteFile(r.Path+"/data/failed.lance", make([]byte, 1000), 0o600))
	reclaimable := func(after time.Duration) int64 {
		r.ahead = after
		reader := table.Open(r.runner.Config.Store(r.Path))
		outlook, err := r.runner.Inspect(t.Context(), reader, r.snapshot(), r.runner.Config.Rules(r.Path))
		must(t, err)
		return outlook.Reclaimable.Now
	}
	if young, old := reclaimable(6*day), reclaimable(14*day); young != 0 || old != 1000 {
		t.Errorf("%d bytes are reclaimable after 6 days, and %d after 14", young, old)
	}
}

func TestAnOldFileThatHasJustArrivedGoesOnlyByCommand(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 100}, "")
	file := r.Path + "/data/copied.lance"
	must(t, os.WriteFile(file, []byte("x"), 0o600))
	must(t, os.Chtimes(file, time.Time{}, time.Now().Add(-80*day)))
	r.expectRuns(r.pass())
	r.expectRuns(r.now(policy.Prune), policy.Prune)
	if exists(file) {
		t.Fatal("it is still there")
	}
}

func TestAFileThatOnlyABranchNamesIsNoLeftover(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 100}, "")
	r.Branch(t, "b", 1)
	r.Delete(t, 0, 50)
	r.Compact(t, false)
	manifests, err := filepath.Glob(r.Path + "/_versions/*.manifest")
	must(t, err)
	for _, old := range manifests[1:] { // the latest sorts first
		must(t, os.Remove(old))
	}
	found, err := table.Open(r.runner.Config.Store(r.Path)).Leftovers(t.Context(), r.snapshot(), time.Now())
	if err != nil || len(found) > 0 {
		t.Fatalf("%v: %v", found, err)
	}
}
