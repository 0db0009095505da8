package pass

import (
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

// backup is a table of ten days ago with a tag, a replaced index and small fragments.
func backup(t *testing.T) *lancetest.Table {
	source := lancetest.Lance(t).Create(t, tablePath(t), lancetest.Spec{Rows: 900, RowsPerFragment: 100, Indices: []string{"btree"}})
	source.Tag(t, "first", 1)
	for range 4 {
		source.Append(t, 10)
	}
	source.RebuildIndex(t, "btree_idx")
	source.Delete(t, 0, 5)
	lancetest.Age(t, source.Path, 10*day)
	return source
}

// bring copies or moves files of a table with their times, and gives the directories theirs as tar does.
func bring(t *testing.T, tool, from, to string, names []string) {
	for _, name := range names {
		target := filepath.Join(to, name)
		must(t, os.MkdirAll(filepath.Dir(target), 0o755))
		argv := append(strings.Fields(tool), filepath.Join(from, name), target)
		must(t, exec.Command(argv[0], argv[1:]...).Run())
		info, err := os.Stat(target)
		must(t, err)
		must(t, os.Chtimes(filepath.Dir(target), info.ModTime(), info.ModTime()))
	}
}

func TestATableThatIsBeingCopiedInLosesNothing(t *testing.T) {
	// The newer naming counts down, so these bring the oldest manifests first.
	manifestsLast := func(a, b string) int {
		if strings.HasPrefix(a, "_versions") != strings.HasPrefix(b, "_versions") {
			return strings.Compare(strings.Replace(a, "_versions", "z", 1), strings.Replace(b, "_versions", "z", 1))
		}
		return strings.Compare(strings.Replace(b, "latest", "0", 1), strings.Replace(a, "latest", "0", 1))
	}
	orders := map[string]func([]string){
		"manifests last": func(names []string) { slices.SortFunc(names, manifestsLast) },
		"by name":        slices.Sort[[]string],
		"at random": func(names []string) {
			slices.Sort(names)
			rand.New(rand.NewPCG(1, 2)).Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		},
	}
	usual := map[string][]string{"cp -a": {"manifests last", "by name"}, "mv": {"at random"}}
	for tool, some := range usual {
		for _, name := range lancetest.Size(some, slices.Sorted(maps.Keys(orders))) {
			t.Run(tool+"/"+name, func(t *testing.T) {
				order := orders[name]
				source := backup(t)
				want := regularFiles(t, source.Path)
				names := slices.Collect(maps.Keys(want))
				order(names)
				from := source.Path
				source.Path = tablePath(t)
				r := newRig(t, source, "cooldown: 0, prune: {keep: 1h, keep_versions: 1}")
				for _, name := range names[:len(names)-1] {
					bring(t, tool, from, r.Path, []string{name})
					r.ahead += day / 10 // the copy stalls at each file
					_, _ = r.runner.Run(t.Context(), r.Path, r.rules())
					if len(names) > 60 {
						t.Fatal("the copy outlasts the grace")
					}
				}
				bring(t, tool, from, r.Path, names[len(names)-1:])
				got := regularFiles(t, r.Path)
				for name, about := range want {
					if got[name] != about {
						t.Errorf("%s is lost", name)
					}
				}
				r.Check(t)
				r.CheckVersion(t, 1)

				r.ahead = 8 * day
				r.pass()
				r.ahead += day
				if report := r.pass(); report.Table.Fragments > 2 || report.Table.Versions > 4 {
					t.Fatalf("upkeep never began: %+v", report)
				}
				r.Check(t)
			})
		}
	}
}

func TestVersionsThatArriveAfterFirstSightAreInheritedToo(t *testing.T) {
	for _, tool := range []string{"cp -a", "cp"} {
		source := backup(t)
		names := slices.Sorted(maps.Keys(regularFiles(t, source.Path)))
		late := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return !strings.HasPrefix(name, "_versions") || strings.HasSuffix(name, "14.manifest")
		})
		from := source.Path
		source.Path = tablePath(t)
		r := newRig(t, source, onlyDeleting)
		bring(t, tool, from, r.Path, slices.DeleteFunc(names, func(name string) bool { return slices.Contains(late, name) }))
		r.pass()
		bring(t, tool, from, r.Path, late)
		for range 4 {
			r.Append(t, 1)
		}
		r.ahead = 30 * day
		r.expectRuns(r.pass(), policy.Prune)
		if got := r.versions(); !slices.Equal(got, []uint64{1, 2, 3, 4, 5, 6, 7, 8, 11, 12}) {
			t.Fatalf("%s: versions %v", tool, got)
		}
	}
}

func TestAPersonNeedNotWaitForACopy(t *testing.T) {
	r := newRig(t, backup(t), onlyDeleting+", "+pruning)
	dead := r.plant(10*day, "part.lance")
	report := r.pass()
	r.expectRuns(report)
	for _, step := range report.Steps {
		deletes := step.Action == policy.Prune || step.Action == policy.Sweep
		if deletes && (!strings.Contains(step.Reason, "copied in") || step.Next.IsZero()) {
			t.Errorf("%+v", step)
		}
	}
	r.expectRuns(r.now(policy.Sweep), policy.Sweep)
	r.expectRuns(r.now(policy.Prune), policy.Prune)
	if exists(dead) || len(r.versions()) > 3 {
		t.Fatalf("versions: %v", r.versions())
	}
}

func TestAPruneOfNewVersionsSparesTheUncommittedFilesOfACopy(t *testing.T) {
	r := newRig(t, backup(t), onlyDeleting+", "+pruning)
	early := filepath.Join(r.Path, "data", "early.lance")
	must(t, os.WriteFile(early, []byte("rows"), 0o644))
	lancetest.Age(t, early, 11*day)
	for range 3 {
		r.Append(t, 1)
	}
	r.ahead = day
	expectAlert(t, r.try(r.rules()), "data/early.lance, whose version may yet be copied in")
	if !exists(early) {
		t.Fatal("it was removed")
	}
}

func TestNoVersionIsOlderThanTheOneBefore(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 10}, "prune: {keep: 7d, keep_versions: 1}")
	for version := uint64(2); version <= 4; version++ {
		r.Append(t, 1)
		lancetest.Age(t, r.manifest(version), 30*day)
	}
	r.expectRuns(r.now(policy.Prune))
	r.ahead = 8 * day
	r.expectRuns(r.now(policy.Prune), policy.Prune)
}
