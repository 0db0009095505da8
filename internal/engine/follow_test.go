package engine_test

import (
	"os"
	"path/filepath"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/engine/selftest"
	"lancekeeper/internal/lance"
)

// behind returns an engine that knows no release from 14 on.
func behind(t *testing.T) watched {
	e := observed(t, patient)
	e.Forget("14.0.3")
	return e
}

func TestFollowInstallsTestsAndRemembersANewerRelease(t *testing.T) {
	s := create(t, "btree")
	emptyCache(t)
	e := behind(t)
	_, err := e.For(t.Context(), "14.0.1")
	wantIs(t, err, engine.ErrUnknownRelease)

	// There is no pylance 14.0.1.
	info, err := e.Follow(t.Context(), "14.0.1", selftest.Run)
	must(t, err)
	equal(t, "major", lance.Release(info.Lance).Major(), 14)
	equal(t, "warnings", e.logs.FilterMessageSnippet("no locked hashes").Len(), 1)
	equal(t, "self-tests", e.logs.FilterMessage("self-test done").Len(), 1)

	restarted := behind(t)
	equal(t, "after a restart", restarted.releaseFor(t, "14.0.1"), info.Lance)
	_, err = restarted.Compact(t.Context(), s.latest().On(info), groups(s.fragments()), false)
	must(t, err)
	equal(t, "writer", s.read().Writer.Major(), 14)
	s.Check(t)
}

func TestFollowRefusesAReleaseThatFailsTheSelfTest(t *testing.T) {
	const forgetful = `
import lance.optimize
commit = lance.optimize.Compaction.commit
class Compaction:
    plan = lance.optimize.Compaction.plan
    def commit(dataset, results, options=None):
        commit(dataset, results, options)
        dataset.delete("id = 9")
lance.optimize.Compaction = Compaction
`
	thirteen := borrow(t, "13.0.0")
	python := thirteen.into(t, emptyCache(t)+"/pylance-13")
	packages := sitePackages(t, python)
	must(t, os.WriteFile(filepath.Join(packages, "forgetful.py"), []byte(forgetful), 0o644))
	must(t, os.WriteFile(filepath.Join(packages, "zz.pth"), []byte("import forgetful\n"), 0o644))
	for _, selfTests := range []int{1, 0} {
		e := observed(t, patient)
		e.Forget("13.0.0")
		for range 2 {
			_, err := e.Follow(t.Context(), "13.0.0", selftest.Run)
			wantIs(t, err, engine.ErrSelfTest)
			wantIs(t, err, engine.ErrNoEngine)
			wantText(t, err, "pylance 13.0.0 failed the self-test", "compacting", "a scan gives", "upgrade lancekeeper")
		}
		equal(t, "self-tests", e.logs.FilterMessage("self-test done").Len(), selfTests)
		wantIs(t, e.CheckFor(t.Context(), engine.Table{Release: "13.0.0"}), engine.ErrSelfTest)
	}
}
