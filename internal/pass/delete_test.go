package pass

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

const (
	onlyDeleting = "compact: {enabled: false}, optimize_indices: {enabled: false}"
	// To age a file is to give it the times of a copy, so tests that do so take these.
	pruningAged  = "prune: {keep: 1h, keep_versions: 1, allow_short_retention: true}"
	sweepingAged = "sweep: {allow_short_retention: true}"
)

// plant makes an index directory that no manifest names.
func (r *rig) plant(age time.Duration, files ...string) string {
	dir := filepath.Join(r.Path, table.IndexDir(uuid.New()))
	must(r.t, os.MkdirAll(dir, 0o755))
	for _, name := range files {
		must(r.t, os.WriteFile(filepath.Join(dir, name), []byte("index"), 0o644))
	}
	lancetest.Age(r.t, dir, age)
	return dir
}

func (r *rig) firstSegment() string {
	return filepath.Join(r.Path, table.IndexDir(r.snapshot().Indices[0].Segments[0].UUID))
}

// dropManifest removes a version as an old Lance would: without its directories.
func (r *rig) dropManifest(version uint64) { must(r.t, os.Remove(r.manifest(version))) }

func (r *rig) manifest(version uint64) string {
	files, _ := filepath.Glob(filepath.Join(r.Path, table.VersionsDir, "*"))
	for _, file := range files {
		if n, ok := table.ManifestVersion(filepath.Base(file)); ok && n == version {
			return file
		}
	}
	r.t.Fatalf("no version %d", version)
	return ""
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestSweepRemovesOnlyWhatIsDeadAndOld(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 100, Indices: []string{"btree"}}, onlyDeleting+", "+sweepingAged)
	kept := map[string]string{}
	replace := func() (dir string, version uint64) {
		dir, version = r.firstSegment(), r.snapshot().Version
		r.RebuildIndex(t, "btree_idx")
		return dir, version
	}
	var tagged, forked uint64
	kept["named by a tag"], tagged = replace()
	r.Tag(t, "release", tagged)
	kept["named by a branch"], forked = replace()
	r.Branch(t, "team/exp", forked)
	r.dropManifest(forked)
	kept["named by a retained version"], _ = replace()
	committed, version := replace()
	kept["live"] = r.firstSegment()
	r.expectRuns(r.pass())
	r.dropManifest(version)
	lancetest.Age(t, filepath.Join(r.Path, "_indices"), 30*day)
	for _, path := range append([]string{committed}, glob(committed)...) {
		must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-2*time.Hour)))
	}

	dead := []string{committed, r.plant(2 * time.Hour), r.plant(8*day, "part.lance")}
	kept["young and empty"] = r.plant(50 * time.Minute)
	kept["an uncommitted build"] = r.plant(6*day, "part.lance")
	kept["old, with one new file"] = r.plant(8*day, "part.lance")
	must(t, os.Chtimes(filepath.Join(kept["old, with one new file"], "part.lance"), time.Time{}, time.Now()))
	kept["not a UUID"] = filepath.Join(r.Path, "_indices", "notes")
	must(t, os.Rename(r.plant(30*day), kept["not a UUID"]))
	kept["a link's target"] = filepath.Join(t.TempDir(), "elsewhere")
	must(t, os.Rename(r.plant(30*day, "precious"), kept["a link's target"]))
	kept["a link"] = filepath.Join(r.Path, table.IndexDir(uuid.New()))
	must(t, os.Symlink(kept["a link's target"], kept["a link"]))

	before := lancetest.Files(t, r.Path)
	planned, err := r.runner.Plan(t.Context(), r.Path, r.rules())
	must(t, err)
	var listed []string
	for _, dir := range planned.Garbage {
		listed = append(listed, filepath.Join(r.Path, table.IndexDir(dir.UUID)))
	}
	if slices.Sort(dead); !slices.Equal(slices.Sorted(slices.Values(listed)), dead) || !maps.Equal(before, lancetest.Files(t, r.Path)) {
		t.Fatalf("the dry run lists %v, want %v and no change", listed, dead)
	}

	report := r.pass()
	r.expectRuns(report, policy.Sweep)
	if slices.ContainsFunc(dead, exists) || len(report.Runs[0].Removed) != len(dead) {
		t.Errorf("removed %v, want %v", report.Runs[0].Removed, dead)
	}
	for why, dir := range kept {
		if !exists(dir) {
			t.Errorf("removed a directory that is %s", why)
		}
	}
	r.Check(t)
	r.CheckVersion(t, tagged)
}

func glob(dir string) []string {
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	return files
}

func TestExistingHistoryStaysUntilKeepIsSet(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 300, Indices: []string{"btree"}}, onlyDeleting)
	r.RebuildIndex(t, "btree_idx")
	lancetest.Age(t, r.Path, 30*day)
	r.expectRuns(r.pass())
	for range 4 {
		r.Append(t, 5)
	}
	r.ahead = 8 * day
	r.expectRuns(r.pass(), policy.Prune)
	if got := r.versions(); !slices.Equal(got, []uint64{1, 2, 3, 6, 7}) {
		t.Fatalf("versions: %v", got)
	}
	r.CheckVersion(t, 2)
	if planned, err := r.runner.Plan(t.Context(), r.Path, r.rules()); err != nil || planned.InheritedBytes == 0 {
		t.Errorf("the plan gives no size for the old history: %+v, %v", planned, err)
	}

	r.Tag(t, "release", 2)
	r.setPolicy(onlyDeleting + ", prune: {keep: 7d}")
	r.ahead += time.Hour
	r.expectRuns(r.pass(), policy.Prune)
	if got := r.versions(); !slices.Equal(got, []uint64{2, 3, 6, 7}) { // a handle on the tag must see the rebuild
		t.Fatalf("versions: %v", got)
	}
	r.CheckVersion(t, 2)
	r.Check(t)
}

func TestAVersionsAgeCountsFromItsReplacement(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 300, Indices: three},
		"compact: {enabled: false}, optimize_indices: {num_indices_to_merge: 1}, "+pruningAged)
	r.Append(t, 50)
	lancetest.Age(t, r.Path, 30*day)
	held := r.snapshot().Version
	r.expectRuns(r.pass(), policy.OptimizeIndices, policy.Prune)
	if got := r.versions(); !slices.Equal(got, []uint64{held, held + 1}) {
		t.Fatalf("versions: %v", got)
	}
	r.CheckVersion(t, held)

	r.ahead = 61 * time.Minute
	r.expectRuns(r.pass(), policy.Prune)
	if got, dirs := r.versions(), glob(filepath.Join(r.Path, "_indices")); len(got) != 1 || len(dirs) != len(three) {
		t.Fatalf("versions %v and directories %v remain", got, dirs)
	}
	r.Check(t)
}

func TestDeletionIsWithheld(t *testing.T) {
	for _, c := range []struct {
		name   string
		harm   func(*rig)
		alert  string
		sweeps bool
	}{
		{"a shallow clone", func(r *rig) { r.Clone(r.t, filepath.Join(filepath.Dir(r.Path), "nested", "clone.lance")) },
			"clone.lance is a shallow clone", false},
		{"a damaged old manifest", func(r *rig) { must(r.t, os.Truncate(r.manifest(2), 10)) }, "is damaged", false},
		{"a missing data file", func(r *rig) { must(r.t, os.Remove(glob(filepath.Join(r.Path, "data"))[0])) }, "which is missing", false},
		{"a missing index file", func(r *rig) { must(r.t, os.Remove(glob(r.firstSegment())[0])) }, "which is missing", false},
		{"a detached manifest", func(r *rig) { r.Detach(r.t) }, "detached", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := create(t, lancetest.Spec{Rows: 100, Indices: []string{"btree"}}, onlyDeleting+", "+pruningAged+", "+sweepingAged)
			r.RebuildIndex(t, "btree_idx")
			empty := r.plant(day)
			c.harm(r)
			r.ahead = day
			expectAlert(t, r.pass(), "prune", c.alert)
			if got := r.versions(); len(got) != 3 || exists(empty) == c.sweeps {
				t.Fatalf("versions: %v; the empty directory exists: %t", got, exists(empty))
			}
		})
	}
}

func TestACloneWithARelativeBasePathIsSeen(t *testing.T) {
	path := filepath.Join(lancetest.Fixture(t, "new_clone"), "t.lance")
	r := newRig(t, &lancetest.Table{Path: path}, "")
	r.ahead = 3650 * day
	expectAlert(t, r.now(policy.Prune, "keep", "1h", "keep_versions", "1"), "c.lance is a shallow clone")
}

func TestPruneGoesOnAroundABranch(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 300, RowsPerFragment: 100, Indices: []string{"btree"}}, "prune: {keep: 1h, keep_versions: 1}")
	r.Branch(t, "exp", 2)
	r.now(policy.Compact)
	r.ahead = 8 * day
	r.expectRuns(r.pass(), policy.Prune)
	r.ahead += day
	r.expectRuns(r.pass())
	var rows int
	r.Run(t, `import lance
result = lance.dataset(path).checkout_version(("exp", None)).to_table(filter="id >= 100").num_rows`, &rows)
	if got := r.versions(); rows != 200 || !slices.Equal(got, []uint64{2, 4}) {
		t.Fatalf("the branch gives %d rows; versions: %v", rows, got)
	}
}

func TestLancesOwnCleanupGetsAWarning(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 10}, "")
	r.SetConfig(t, "lance.auto_cleanup.interval", "20")
	if warnings := strings.Join(r.pass().Warnings, ""); !strings.Contains(warnings, "undercut") {
		t.Fatalf("warnings: %s", warnings)
	}
}
