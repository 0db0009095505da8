package engine_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lance"
	"lancekeeper/internal/lancetest"
)

// borrowed has the packages of a release's real environment.
type borrowed struct{ python, packages string }

func borrow(t *testing.T, release string) borrowed {
	python := lancetest.LanceRelease(t, release).Python()
	return borrowed{python: python, packages: sitePackages(t, python)}
}

func sitePackages(t *testing.T, python string) string {
	found, err := filepath.Glob(filepath.Join(filepath.Dir(filepath.Dir(python)), "lib", "*", "site-packages"))
	must(t, err)
	return found[0]
}

// into makes a ready environment that downloads nothing, and returns its interpreter.
func (b borrowed) into(t *testing.T, dir string) string {
	t.Helper()
	python := bareEnvironment(t, b.python, dir)
	entries, err := os.ReadDir(b.packages)
	must(t, err)
	for _, entry := range entries {
		must(t, os.Symlink(filepath.Join(b.packages, entry.Name()), filepath.Join(sitePackages(t, python), entry.Name())))
	}
	must(t, os.WriteFile(filepath.Join(dir, "lancekeeper-ready"), nil, 0o644))
	return python
}

func observed(t *testing.T, opts engine.Options) watched {
	core, logs := observer.New(zap.DebugLevel)
	w := watched{engine.New(opts, zap.New(core)), logs}
	t.Cleanup(w.Close)
	return w
}

func (w watched) releaseFor(t *testing.T, wanted string) string {
	t.Helper()
	info, err := w.For(t.Context(), wanted)
	must(t, err)
	return info.Lance
}

func TestEachLineHasAnEngineAndChoosingInstallsNothing(t *testing.T) {
	cache := emptyCache(t)
	e := observed(t, patient)
	for wanted, want := range map[string]string{"0.39.0": "0.39.0", "1": "1.0.4", "8.0.0": "8.0.1", "14.0.0-beta.2": "14.0.3"} {
		equal(t, wanted, e.releaseFor(t, wanted), want)
	}
	for major := 1; major <= lance.Newest; major++ {
		_, err := e.For(t.Context(), strconv.Itoa(major))
		must(t, err)
	}
	equal(t, "the default has hashes", slices.Contains(engine.Locked(), engine.Pinned), true)
	for wanted, text := range map[string]string{"0.38.3": "older than 0.39", "": "not a Lance release", "99.0.0": "engine.follow"} {
		_, err := e.For(t.Context(), wanted)
		wantIs(t, err, engine.ErrNoEngine)
		wantText(t, err, text)
	}
	wantIs(t, e.CheckFor(t.Context(), engine.Table{Release: "99.0.0"}), engine.ErrUnknownRelease)
	left, _ := filepath.Glob(cache + "/*")
	equal(t, "in the cache", left, nil)
}

func TestAnAddedEngineLeavesTheDefault(t *testing.T) {
	eight := borrow(t, "8.0.1")
	cache := emptyCache(t)
	eight.into(t, cache+"/pylance-8.0.0")
	e := observed(t, patient)
	equal(t, "before", e.releaseFor(t, "8"), "8.0.1")
	must(t, engine.Installation{Add: true}.FromIndex(t.Context(), engine.Packages{Lance: "8.0.0"}, zap.NewNop()))
	equal(t, "after", e.releaseFor(t, "8"), "8.0.0")
	fallback, err := e.Version(t.Context())
	must(t, err)
	equal(t, "default", fallback, engine.Pinned)
	all, err := e.List(t.Context())
	must(t, err)
	equal(t, "listed", all, []engine.Info{{Lance: "8.0.0", Python: cache + "/pylance-8.0.0/bin/python", Installed: true, Managed: true}})
}

func TestAnOldInterpreterOfTheUsersIsOneMoreEngineAndItsUpgradeIsNoticed(t *testing.T) {
	dir := t.TempDir() + "/app"
	opts := patient
	opts.Python = borrow(t, "4.0.2").into(t, dir)
	e := observed(t, opts)
	own, err := e.For(t.Context(), "4.0.0")
	must(t, err)
	equal(t, "engine", own, engine.Info{Lance: "4.0.2", Python: opts.Python, Installed: true})
	s := createWith(t, lancetest.LanceRelease(t, "4.0.2"))
	_, err = e.Compact(t.Context(), s.latest().On(own), groups(s.fragments()), false)
	must(t, err)
	_, err = e.Prune(t.Context(), s.latest(), []uint64{1})
	must(t, err)

	must(t, os.RemoveAll(dir))
	borrow(t, "8.0.1").into(t, dir)
	_, err = e.Seal(t.Context(), s.latest().On(own), nil)
	wantIs(t, err, engine.ErrWrongRelease)
	own, err = e.For(t.Context(), "8")
	must(t, err)
	equal(t, "after the upgrade", own, engine.Info{Lance: "8.0.1", Python: opts.Python, Installed: true})
}

func TestAFailedInstallIsNotTriedAgainAtOnce(t *testing.T) {
	eight := borrow(t, "8.0.1")
	cache := emptyCache(t)
	t.Setenv("PATH", "")
	e := observed(t, patient)
	for range 3 {
		err := e.CheckFor(t.Context(), engine.Table{Release: "8.0.1"})
		wantIs(t, err, engine.ErrUnavailable)
		wantText(t, err, "none is on PATH", `"lancekeeper engine install --add --lance-version 8.0.1"`)
	}
	equal(t, "attempts", e.logs.FilterMessageSnippet("installing the engine").Len(), 1)
	eight.into(t, cache+"/pylance-8.0.1")
	must(t, e.CheckFor(t.Context(), engine.Table{Release: "8.0.1"}))
}

func TestOnlyAnUnusedEngineThatInstalledItselfIsRemoved(t *testing.T) {
	eight := borrow(t, "8.0.1")
	cache := emptyCache(t)
	const unused, busy, added, recent, needed = "1.0.4", "8.0.1", "2.0.1", "3.0.2", "4.0.2"
	age := func(release string, days int) {
		at := time.Now().AddDate(0, 0, -days)
		must(t, os.Chtimes(cache+"/pylance-"+release+"/lancekeeper-ready", at, at))
	}
	all := []string{unused, added, recent, needed, busy, engine.Pinned}
	for _, release := range all {
		eight.into(t, cache+"/pylance-"+release)
	}
	must(t, engine.Installation{Add: true}.FromIndex(t.Context(), engine.Packages{Lance: "2"}, zap.NewNop()))
	must(t, observed(t, patient).CheckFor(t.Context(), engine.Table{Release: busy}))
	for _, release := range all {
		age(release, 31)
	}
	age(recent, 29)

	e := observed(t, patient)
	must(t, e.CheckFor(t.Context(), engine.Table{Release: needed}))
	var left []string
	dirs, _ := filepath.Glob(cache + "/pylance-*")
	for _, dir := range dirs {
		left = append(left, strings.TrimPrefix(filepath.Base(dir), "pylance-"))
	}
	equal(t, "left", left, slices.Sorted(slices.Values(all[1:])))
}
