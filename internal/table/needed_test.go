package table

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/store"
)

func TestNeededGivesAnErrorAndNeverASmallerSet(t *testing.T) {
	s := read(t, lancetest.Fixture(t, "new_indexed")+"/t.lance")
	needed := func(s *Snapshot) error {
		set, err := open(s.URI).Needed(t.Context(), s.Versions)
		equal(t, "a set beside the error", set != nil, err == nil)
		return err
	}
	must(t, needed(s))
	path, sound := manifestFile(t, s, s.Versions[1])
	must(t, os.WriteFile(path, withField(sound, manifestReaderFlags, 1<<40), 0o644))
	err := needed(s)
	if err == nil || !strings.Contains(err.Error(), "bit 40") {
		t.Errorf("an unknown feature gave %v", err)
	}
	must(t, os.WriteFile(path, sound[:len(sound)/2], 0o644))
	wantDamaged(t, "a torn manifest", needed(s))
	must(t, os.Remove(path))
	equal(t, "a manifest that vanished", errors.Is(needed(s), fs.ErrNotExist), true)

	relative := 0
	for _, uri := range mustDiscover(t, lancetest.Fixture(t, "new_clone")) {
		s = read(t, uri)
		if len(s.BasePaths) > 0 {
			relative++
			equal(t, "a relative base", errors.Is(needed(s), ErrBase), true)
		}
	}
	equal(t, "clones", relative, 1)
}

func mustDiscover(t *testing.T, dir string) []string {
	t.Helper()
	names := discover(t, dir)
	for i := range names {
		names[i] = dir + "/" + names[i]
	}
	return names
}

func TestNeededFollowsALinkOutOfTheTable(t *testing.T) {
	path := createKind(t, "base")
	must(t, os.MkdirAll(path+"/data", 0o755))
	must(t, os.Symlink(path+"-base", path+"/data/cold"))
	s := read(t, path)
	set, err := open(path).Needed(t.Context(), s.Versions)
	must(t, err)
	files, err := os.ReadDir(path + "-base")
	must(t, err)
	equal(t, "a live file, seen through the link", set.Has("data/cold/"+files[0].Name()), true)
	equal(t, "another", set.Has("data/cold/other.lance"), false)
}

func TestALinkedDataFileIsNotTorn(t *testing.T) {
	path := createKind(t, "2.2")
	s := read(t, path)
	file := path + "/" + s.Files()[0]
	must(t, os.Rename(file, path+"-moved"))
	must(t, os.Symlink(path+"-moved", file))
	faults, err := open(path).Faults(t.Context(), s)
	must(t, err)
	equal(t, "faults", faults, nil)
}

func TestGapsInTheNumbersOfPayloads(t *testing.T) {
	names := func(numbers ...uint32) (names []string) {
		for _, n := range numbers {
			names = append(names, payloadName(n))
		}
		return names
	}
	equal(t, "a gap", missingPayloads(names(1, 3, 4), 0), names(2))
	equal(t, "ranges of two writers", missingPayloads(names(1, 2, 1001), 0), nil)
	equal(t, "seen before", missingPayloads(nil, 2), names(1, 2))
}

func TestBasePathsCoverEveryRetainedVersion(t *testing.T) {
	const addBase = "add_bases([lance.DatasetBasePath(path + '-source', name='source', is_dataset_root=True)])"
	for name, code := range map[string]string{
		"a compacted clone":    "clone(path, plain)\nlance.dataset(path).optimize.compact_files()",
		"an overwritten clone": "clone(path, plain)\nlance.write_dataset(numbers(), path, mode='overwrite')",
		"a branch":             "plain(path)\nlance.dataset(path).create_branch('a/b')." + addBase,
		"a tag before a restore": "plain(path)\nd = lance.dataset(path)\nd." + addBase + "\nd.tags.create('t', d.latest_version)\n" +
			"lance.dataset(path, version=1).restore()",
	} {
		path := lancetest.TempDir(t) + "/t.lance"
		lancetest.Lance(t).RunKinds(t, path, code, nil)
		bases, err := open(path).BasePaths(t.Context())
		must(t, err)
		equal(t, name, bases, []string{path + "-source"})
	}

	s := read(t, createKind(t, "clone"))
	oldest, _ := manifestFile(t, s, s.Versions[0])
	must(t, os.Truncate(oldest, 10))
	_, err := open(s.URI).BasePaths(t.Context())
	wantDamaged(t, "a clone with a torn manifest", err)
}

func TestSyncReachesPayloadsAndOtherBases(t *testing.T) {
	path := createKind(t, "blobs in a base")
	s := read(t, path)
	payloads := slices.IndexFunc(s.Files(), func(name string) bool { return strings.HasPrefix(name, path+"-base/") })
	before, err := store.Sync(t.Context(), store.Open(path), s.Files())
	must(t, err)
	must(t, os.Remove(s.Files()[payloads]+"/"+payloadName(1)))
	after, err := store.Sync(t.Context(), store.Open(path), s.Files())
	must(t, err)
	equal(t, "files synced with one payload less", after, before-1)
}
