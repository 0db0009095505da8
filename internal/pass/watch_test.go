package pass

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// upset is a worker that changes the table's place at a chosen call of pylance's.
// It does as the file "order" says, once.
const upset = `
import json, shutil, lance, lance.optimize as o
def upset(moment):
    if os.path.exists(order) and (told := json.load(open(order)))["moment"] == moment:
        os.remove(order)
        if told["rename"]:
            os.rename(told["dir"], told["rename"])
        else:
            shutil.rmtree(told["dir"])
        if told["successor"]:
            os.rename(told["successor"], told["dir"])
def around(real, before, after):
    def call(*args, **options):
        upset(before)
        result = real(*args, **options)
        upset(after)
        return result
    return call
if "-c" not in sys.argv:
    D = lance.LanceDataset
    D.create_index_uncommitted = around(D.create_index_uncommitted, None, "built")
    D.commit_existing_index_segments = around(D.commit_existing_index_segments, "commit", None)
    D.cleanup_old_versions = around(D.cleanup_old_versions, "commit", None)
    D.explain_cleanup_old_versions = around(D.explain_cleanup_old_versions, None, "planned")
    for name in "Compaction", "OptimizeIndices":
        real = getattr(o, name)
        setattr(o, name, type(name, (), {"plan": around(real.plan, None, "planned"), "commit": around(real.commit, "commit", None)}))
`

// place is where tables are made: a directory, or a bucket whose server keeps one.
type place struct {
	uri      func(name string) string
	dir      func(uri string) string
	defaults string
}

func places(t *testing.T) map[string]place {
	root := lancetest.TempDir(t)
	s3 := lancetest.S3.Start(t)
	return map[string]place{
		"local": {func(name string) string { return filepath.Join(root, name) }, func(uri string) string { return uri }, ""},
		"s3":    {s3.URI, s3.Dir, "storage_options: " + s3.YAML() + ", "},
	}
}

// regularFiles leaves out directories, of which a bucket has none.
func regularFiles(t *testing.T, dir string) map[string]string {
	if !exists(dir) {
		return nil
	}
	files := lancetest.Files(t, dir)
	maps.DeleteFunc(files, func(_, about string) bool { return !strings.HasPrefix(about, "-") })
	return files
}

func TestAJobThatLosesItsTableCommitsNothingAndLeavesNothing(t *testing.T) {
	order := filepath.Join(t.TempDir(), "order")
	shared := newRig(t, &lancetest.Table{Path: tablePath(t)}, "")
	shared.inject(fmt.Sprintf("order = %q\n%s", order, upset), 0)
	jobs := []struct {
		action  policy.Action
		moments []string
		prepare func(*rig)
	}{
		{policy.CreateIndex, []string{"built", "commit"}, func(*rig) {}},
		{policy.Compact, []string{"planned", "commit"}, func(*rig) {}},
		{policy.OptimizeIndices, []string{"planned", "commit"}, func(r *rig) { r.Append(r.t, 50) }},
		{policy.Remap, []string{"commit"}, func(r *rig) { r.Compact(r.t, true) }},
		{policy.Prune, []string{"planned", "commit"}, func(r *rig) { r.Append(r.t, 50) }},
	}
	// The successor has fewer versions than the table that it replaces, or more.
	fates := map[string]int{"dropped": -1, "renamed": -1, "made anew": 0, "made anew and written": 8}
	for where, at := range places(t) {
		for _, job := range jobs {
			for _, moment := range job.moments {
				for fate, appends := range fates {
					// In a bucket nothing ties Lance's cleanup to a table once it has started.
					if where == "s3" && (fate == "renamed" || job.action == policy.Prune && moment == "commit") {
						continue
					}
					name := fmt.Sprintf("%s/%s/%s/%s", where, job.action, moment, fate)
					t.Run(name, func(t *testing.T) {
						db := strings.NewReplacer("/", "-", " ", "-").Replace(name)
						spec := lancetest.Spec{Rows: 200, RowsPerFragment: 100, Indices: []string{"btree"}}
						r := newRig(t, lancetest.Lance(t).Create(t, at.uri(db+"/t.lance"), spec), at.defaults+
							"oldest_client: 15, indices: [{column: text, type: fts}], "+keepingNothing)
						r.runner.Engine = shared.runner.Engine
						job.prepare(r)
						dir := at.dir(r.Path)
						var successor *lancetest.Table
						var successorDir, renamed string
						var want map[string]string
						if appends >= 0 {
							successor = lancetest.Lance(t).Create(t, at.uri(db+"-next/t.lance"), spec)
							for range appends {
								successor.Append(t, 1)
							}
							successorDir = at.dir(successor.Path)
							want = regularFiles(t, successorDir)
							successor.Path = r.Path
						}
						if fate == "renamed" {
							renamed = dir + ".renamed"
						}
						told := fmt.Sprintf(`{"moment": %q, "dir": %q, "rename": %q, "successor": %q}`, moment, dir, renamed, successorDir)
						must(t, os.WriteFile(order, []byte(told), 0o600))

						rules := r.rules()
						must(t, rules.Now(job.action, nil))
						_, err := r.runner.Run(t.Context(), r.Path, rules)
						if !errors.Is(err, table.ErrNoTable) || exists(order) {
							t.Fatalf("the pass ended with %v; the table is still in place: %t", err, exists(order))
						}
						r.expectOnly(dir, want, where == "s3" && moment == "commit")
						if successor != nil {
							successor.Check(t)
						}
						if renamed != "" {
							r.Path = renamed
							r.Check(t)
						}
					})
				}
			}
		}
	}
}

// expectOnly compares a directory with what it should hold. After a commit in the
// last instant, a successor may have a hold, and what Lance did harmlessly on the way.
func (r *rig) expectOnly(dir string, want map[string]string, lastInstant bool) {
	r.t.Helper()
	got := regularFiles(r.t, dir)
	for name, about := range want {
		if got[name] != about {
			r.t.Errorf("%s has changed", name)
		}
		delete(got, name)
	}
	if lastInstant && want != nil {
		snap, err := table.Open(r.runner.Config.Store(r.Path)).Read(r.t.Context())
		must(r.t, err)
		for _, name := range snap.Files() {
			if want[name] == "" && !strings.HasSuffix(name, ".manifest") {
				r.t.Errorf("the successor has come to need %s", name)
			}
		}
		return
	}
	if len(got) > 0 {
		r.t.Errorf("left behind: %v", slices.Sorted(maps.Keys(got)))
	}
}

func TestACommitThatLandsInASuccessorIsUndoneAndHoldsIt(t *testing.T) {
	at := places(t)["s3"]
	for _, buried := range []bool{false, true} {
		db := fmt.Sprint("db-", buried)
		r := newRig(t, lancetest.Lance(t).Create(t, at.uri(db+"/t.lance"), lancetest.Spec{Rows: 200}), at.defaults+
			"indices: [{column: kind, type: bitmap}]")
		r.Append(t, 10)
		successor := lancetest.Lance(t).Create(t, at.uri(db+"-next/t.lance"), lancetest.Spec{Rows: 30})
		r.inject(fmt.Sprintf(`
import shutil, lance
real = lance.LanceDataset.commit_existing_index_segments
def late(dataset, *args):
    shutil.rmtree(%[1]q)
    os.rename(%[2]q, %[1]q)
    real(dataset, *args)
    if %[3]q == "true":
        dataset.update_config({"by": "the application"})
lance.LanceDataset.commit_existing_index_segments = late`, at.dir(r.Path), at.dir(successor.Path), fmt.Sprint(buried)), 0)
		_, err := r.runner.Run(t.Context(), r.Path, r.rules())
		if !errors.Is(err, table.ErrNoTable) {
			t.Fatal(err)
		}
		r.runner.Engine = sharedEngine
		r.setPolicy(at.defaults)
		if buried {
			expectAlert(t, r.try(r.rules()), "held", "version 3 was meant for the table that was here before", "the last good version is 1")
			continue
		}
		expectAlert(t, r.try(r.rules()), "held", "was undone")
		successor.Path = r.Path
		successor.Check(t)
		if r.verify(false).Released == "" || len(r.try(r.rules()).Alerts()) > 0 {
			t.Fatal("a sound successor stays held")
		}
	}
}

func TestALongJobEndsWhenItsTableIsDropped(t *testing.T) {
	r := create(t, tenFragments, "")
	r.inject(`
def commit(real, *args):
    __import__("shutil").rmtree(path)
    __import__("time").sleep(3600)`, 0)
	report, err := r.runner.Run(t.Context(), r.Path, r.rules())
	if !errors.Is(err, table.ErrNoTable) || !strings.Contains(report.Runs[0].Error, "dropped") || exists(r.Path) {
		t.Fatalf("%+v, %v", report.Runs, err)
	}
}

// The worker reaches a local table by a descriptor's path, which means nothing to anyone else.
func TestNoFileRecordsThePathThatTheWorkerUsed(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 900, RowsPerFragment: 100, Indices: lancetest.AllIndices}, deferring+", "+eagerly)
	r.Append(t, 10)
	r.pass()
	r.expectRuns(r.now(policy.Remap), policy.Remap)
	for name := range regularFiles(t, r.Path) {
		data, err := os.ReadFile(filepath.Join(r.Path, name))
		if err != nil || strings.Contains(string(data), "proc/self") {
			t.Errorf("%s records it (%v)", name, err)
		}
	}
}
