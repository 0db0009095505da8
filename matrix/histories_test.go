package matrix

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lance"
	"lancekeeper/internal/lancetest"
)

func TestNoHistoryOfWritesGoesWrongThroughUpkeep(t *testing.T) {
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
				keepHistories(t, release, deferred)
			})
		}
	}
}

func keepHistories(t *testing.T, release lance.Release, deferred bool) {
	const rounds, reuse = 8, 3
	dir := lancetest.TempDir(t)
	policy := filepath.Join(dir, "policy.yaml")
	must(t, os.WriteFile(policy, fmt.Appendf(nil, eagerPolicy, release.Line(), deferred, reuse), 0o600))
	firstSeed := strconv.Itoa(int(*seed)*10_000 + 100*release.Major())
	application := startDriver(t, exec.Command(lancetest.LanceRelease(t, string(release)).Python(), "drivers/histories.py", firstSeed))
	ask := func(op string) []string {
		a := application.run(dir, step{Op: op})
		if a.Error != "" {
			t.Fatal(a.Error)
		}
		return a.Values
	}
	ask("create")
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
