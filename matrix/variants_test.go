package matrix

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lance"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
)

const eagerPolicy = "tables: [{path: tables}]\nstate_dir: state\ndefaults: {%s}\n"

// eagerRules have each round's writes indexed, merged and compacted.
func eagerRules(release lance.Release, deferred bool, reuse int) string {
	return fmt.Sprintf(`cooldown: 0, stale_handles: false, oldest_client: "%s",
  compact: {min_small_fragments: 2, deleted_ratio: 0.05, defer_index_remap: %t},
  optimize_indices: {min_unindexed_rows: 1, max_segments: 2},
  remap: {max_reuse_versions: %d}`, release.Line(), deferred, reuse)
}

// score is how one table of drivers/variants.py answers.
type score struct {
	// Right is the share of its questions, and Chance the share that a sound index may miss.
	Right, Chance float64
	Rows          int
	Error         string
}

func (s score) worseThan(other score) bool { return s.Right+s.Chance < other.Right }

// Old releases get some of these questions wrong after their own writes. Upkeep must not add to that.
func TestNoVariantOfIndexAnswersWorseAfterUpkeep(t *testing.T) {
	if !*all {
		return // it is part of make test-clients alone
	}
	for _, version := range engine.Locked() {
		release := lance.Release(version)
		ways := []string{"plain"}
		if release.BuildsOnStableIDs(lance.Vector) { // earlier ones can hang in their own searches
			ways = append(ways, "stable row ids")
		}
		if release.Compare(lance.OldestWithStandIn) >= 0 {
			ways = append(ways, "deferred")
		}
		for _, way := range ways {
			t.Run(version+" "+way, func(t *testing.T) {
				t.Parallel()
				keepVariants(t, release, way)
			})
		}
	}
}

func keepVariants(t *testing.T, release lance.Release, way string) {
	python := lancetest.LanceRelease(t, string(release)).Python()
	dir := lancetest.TempDir(t)
	policy := filepath.Join(dir, "policy.yaml")
	application := func(step string) (scores map[string]score) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		cmd := exec.CommandContext(ctx, python, "drivers/variants.py", filepath.Join(dir, "tables"), step)
		// With the one thread that it takes on two cores, Lance 7 can hang in an HNSW search, with upkeep or without.
		cmd.Env = append(os.Environ(), "LANCE_CPU_THREADS=2")
		cmd.Stderr = logFile(t, "application.log")
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("the application's step %q: %v", step, err)
		}
		must(t, json.Unmarshal(output, &scores))
		return scores
	}
	create := "create"
	if way == "stable row ids" {
		create = "create-stable"
	}
	fresh := application(create)
	for name, answers := range fresh {
		if answers.Chance > 0 && answers.worseThan(score{Right: 1}) { // its score would vary more than by chance
			t.Logf("%s is left out, as the release gets a fresh one wrong: %+v", name, answers)
			must(t, os.RemoveAll(filepath.Join(dir, "tables", name+".lance")))
			delete(fresh, name)
		}
	}
	if len(fresh) < 18 {
		t.Fatalf("only these are left: %v", fresh)
	}
	steps := 0
	// The application meets each deferred compaction, and then the remap of them all.
	for i, step := range []string{"score", "0", "1", "2", "score"} {
		reuse := []int{99, 99, 99, 99, 1}[i]
		must(t, os.WriteFile(policy, fmt.Appendf(nil, eagerPolicy, eagerRules(release, way == "deferred", reuse)), 0o600))
		before := application(step)
		done, failures := once(t, policy)
		steps += done
		for _, failure := range failures {
			if strings.Contains(failure, "could not check") { // the table would never be pruned
				t.Error(failure)
			} else {
				t.Log(failure) // Lance cannot do everything to each variant
			}
		}
		for name, after := range application("score") {
			if after.Rows != before[name].Rows || after.worseThan(before[name]) {
				t.Errorf("%s, after the upkeep of round %d: %+v, and before it %+v", name, i, after, before[name])
			}
		}
	}
	t.Logf("%d steps on %d tables", steps, len(fresh))
	if way != "stable row ids" && steps < 4*len(fresh) { // on those, old releases are spared most upkeep
		t.Error("that is too little upkeep to show anything")
	}
}

// once counts the steps that succeed, and describes the others.
func once(t *testing.T, policy string) (steps int, failures []string) {
	cache, err := engine.CacheDir()
	must(t, err)
	cmd := exec.Command(*binary, "once", "--config", policy, "--json")
	cmd.Env = append(os.Environ(), "LANCEKEEPER_CACHE_DIR="+cache)
	output, _ := cmd.Output() // the report says more than the exit status
	var report struct {
		Tables []struct {
			Name, Held string
			Runs       []state.Run
		}
	}
	must(t, json.Unmarshal(output, &report))
	for _, table := range report.Tables {
		if table.Held != "" {
			t.Errorf("%s is held: %s", table.Name, table.Held)
		}
		for _, run := range table.Runs {
			if run.Outcome == state.Succeeded {
				steps++
			} else {
				failures = append(failures, fmt.Sprintf("%s: %s %s: %.300s", table.Name, run.Action, run.Outcome, run.Error))
			}
		}
	}
	return steps, failures
}
