package torture

import (
	"regexp"
	"testing"

	"lancekeeper/policy"
)

// guard is one safeguard, with the run that must fail without it.
type guard struct {
	name string
	off  []mutation
	run  func(t *testing.T, binary string) *run
	// finding is what the run must then say.
	finding string
	// quick ones are also tried without -full.
	quick bool
}

// A run ends at its first finding, so these are longer than it takes.
func manyCopies(t *testing.T, binary string) *run { return copies(t, binary, 8) }

func restoredDuring(jobs ...policy.Action) func(*testing.T, string) *run {
	return func(t *testing.T, binary string) *run {
		return replacements(t, setup{binary: binary, mayLeave: true}, 100, jobs, []string{"restored"})
	}
}

func damagesOf(kinds ...harm) func(*testing.T, string) *run {
	return func(t *testing.T, binary string) *run { return damages(t, binary, 6, kinds) }
}

func staleHandlesOn(pin string) func(*testing.T, string) *run {
	return func(t *testing.T, binary string) *run { return staleHandles(t, binary, 10, []string{pin}) }
}

// noPin goes with each mutation of the checks of identity, since a job in a pinned directory cannot reach another table.
var noPin = mutation{"internal/pass/act.go", "target.Dir = store.Pin(p.reader.Store())", "_ = store.Pin"}

const strayCommit = `is wrong after it was restored|lost its table changed.*"added _(versions|transactions)/`

var noWitnesses = []mutation{{"internal/plan/prune.go", "p.witnesses(expiry.versions)", "p.witnesses(nil)"}}

var guards = []guard{
	{
		name: "pinned directory",
		off:  []mutation{noPin},
		run:  restoredDuring(policy.Prune), finding: `is wrong after it was restored during prune|lost its table changed.*"removed `,
	},
	{
		// The watch, the check before each commit and the one after the job all ask this.
		name: "identity of a job's table",
		off: []mutation{noPin, {"internal/table/anchor.go", "func (a *Anchor) Check(ctx context.Context) error {",
			"func (a *Anchor) Check(ctx context.Context) error {\nif true { return nil }"}},
		run: restoredDuring(policy.OptimizeIndices), finding: strayCommit,
	},
	{
		// Without the check, no commit is undone afterwards either. The watch stays.
		name: "check before a commit",
		off:  []mutation{noPin, {"internal/engine/worker/guard.py", `    progress.send({"confirm": True})`, "    return"}},
		run:  restoredDuring(policy.OptimizeIndices), finding: strayCommit,
	},
	{
		name: "taking back what a lost job left",
		off:  []mutation{noPin, {"internal/pass/watch.go", "err = p.takeBack(ctx, w)", "err = nil"}},
		run:  restoredDuring(rewrites...), finding: `is wrong after it was restored|lost its table changed.*"added `,
	},
	{
		name: "wait before deleting from a copy",
		off:  []mutation{{"internal/plan/arrival.go", "if modified.After(p.History.Arrived) {", "if true {"}},
		run:  manyCopies, finding: `lost \d+ files while .* copied it in`,
	},
	{
		name: "wait before committing to a copy",
		off:  []mutation{{"internal/plan/arrival.go", "if p.Copy == nil ||", "if true ||"}},
		run:  manyCopies, finding: "(is wrong|still held) after .* copied it in",
	},
	{
		name: "gate's check for missing files",
		off:  []mutation{{"internal/pass/gate.go", "err = p.gateFiles(ctx)", "err = nil"}},
		run:  damagesOf(harms[:5]...), finding: "was pruned while Lance could not read",
	},
	{
		name: "report of missing files",
		off:  []mutation{{"internal/pass/look.go", "p.problems = p.findProblems(ctx)", ""}},
		run:  damagesOf(harms[0]), finding: "is shown as ok .* Not found",
	},
	{
		name: "look at an idle table's files",
		off:  []mutation{{"internal/pass/runner.go", " && m.filesUnchanged(ctx, reader.Store()) {", " {"}},
		run:  damagesOf(harms[0]), finding: "is shown as ok .* Not found",
	},
	{
		name: "look at an idle table's manifest",
		off:  []mutation{{"internal/table/files.go", "append(outsideOtherBuckets(places), s.path)", "outsideOtherBuckets(places)"}},
		run:  damagesOf(harms[5]), finding: "is shown as ok",
	},
	{name: "witnesses above inherited ones", off: noWitnesses, run: staleHandlesOn("inherited"), finding: "left wrong rows", quick: true},
	{name: "witnesses above a tag", off: noWitnesses, run: staleHandlesOn("tagged"), finding: "left wrong rows"},
	{name: "witnesses above a branch point", off: noWitnesses, run: staleHandlesOn("branch point"), finding: "left wrong rows"},
	{
		name: "fragments of a seal",
		off:  []mutation{{"internal/plan/witness.go", "append(found.fragments, told.upTo(sealed)...)", "[]uint32{}"}},
		run:  staleHandlesOn("tagged"), finding: "left wrong rows",
	},
}

func TestEachGuardIsMissed(t *testing.T) {
	inParallelIfShort(t)
	for _, g := range guards {
		if !g.quick && !*full {
			continue
		}
		t.Run(g.name, func(t *testing.T) {
			err := g.run(t, mutant(t, g.off...)).finding()
			if err == nil || !regexp.MustCompile(g.finding).MatchString(err.Error()) {
				t.Fatalf("want a finding like %q, got: %v", g.finding, err)
			}
			t.Logf("caught: %.500v", err)
		})
	}
}

func TestEveryMutationStillApplies(t *testing.T) {
	all := map[string][]mutation{"neither stands down": {noStandingDown}}
	for _, g := range guards {
		all[g.name] = g.off
	}
	for name, mutations := range all {
		_, err := mutate(t.TempDir(), mutations)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
