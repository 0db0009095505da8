package matrix

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lance"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
)

func TestNoHistoryOfWritesGoesWrongThroughUpkeep(t *testing.T) { onEachEngine(t, keepHistories) }

func TestNoHistoryOfWritesGoesWrongDuringUpkeep(t *testing.T) { onEachEngine(t, raceHistories) }

func onEachEngine(t *testing.T, test func(t *testing.T, release lance.Release, deferred bool)) {
	if !*all {
		return // it is part of make test-clients alone
	}
	for _, version := range engine.Locked() {
		release := lance.Release(version)
		for _, deferred := range []bool{false, true} {
			if deferred && release.Compare(lance.OldestWithStandIn) < 0 {
				continue
			}
			t.Run(fmt.Sprintf("%s deferred=%t", version, deferred), func(t *testing.T) {
				t.Parallel()
				test(t, release, deferred)
			})
		}
	}
}

// startHistories creates the tables under dir, and returns a function that has the application take a step on each.
func startHistories(t *testing.T, release lance.Release, dir string, first int) (ask func(op string) []string) {
	firstSeed := strconv.Itoa(int(*seed)*10_000 + 100*release.Major() + first)
	application := startDriver(t, exec.Command(lancetest.LanceRelease(t, string(release)).Python(), "drivers/histories.py", firstSeed))
	ask = func(op string) []string {
		a := application.run(dir, step{Op: op})
		if a.Error != "" {
			t.Fatal(a.Error)
		}
		return a.Values
	}
	ask("create")
	return ask
}

func keepHistories(t *testing.T, release lance.Release, deferred bool) {
	const rounds, reuse = 8, 3
	dir := lancetest.TempDir(t)
	policy := filepath.Join(dir, "policy.yaml")
	must(t, os.WriteFile(policy, fmt.Appendf(nil, eagerPolicy, eagerRules(release, deferred, reuse)), 0o600))
	ask := startHistories(t, release, dir, 0)
	steps := 0
	for range rounds {
		faults := ask("write")
		done, failures := once(t, policy)
		steps += done
		for _, fault := range slices.Concat(faults, failures, ask("after_upkeep")) {
			t.Error(fault)
		}
	}
	going := len(ask("going"))
	t.Logf("%d steps, and %d tables to the end", steps, going)
	if going < 6 || steps < rounds*going/2 {
		t.Error("that is too little to show anything")
	}
}

func raceHistories(t *testing.T, release lance.Release, deferred bool) {
	const reuse, otherSeeds = 3, 50
	d := startDaemon(t, eagerRules(release, deferred, reuse))
	ask := startHistories(t, release, filepath.Dir(d.root), otherSeeds)
	for _, fault := range ask("race") {
		t.Error(fault)
	}
	outcomes := map[state.Outcome]int{}
	going := ask("going")
	for _, uri := range going {
		d.settle(uri, time.Time{})
		d.checkRuns(uri)
		runs, err := d.api.History(t.Context(), uri, 500)
		must(t, err)
		for _, run := range runs {
			outcomes[run.Outcome]++
		}
	}
	for _, fault := range ask("judge") {
		t.Error(fault)
	}
	t.Logf("%v, and %d tables to the end", outcomes, len(going))
	if len(going) < 6 || outcomes[state.Succeeded] < 4*len(going) || outcomes[state.Conflict] == 0 {
		t.Error("that is too little to show anything")
	}
}
