package table

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"lancekeeper/internal/lancetest"
)

func wantDamaged(t *testing.T, what string, err error) {
	t.Helper()
	if _, ok := errors.AsType[*DamagedError](err); !ok {
		t.Errorf("%s gave %v, want a DamagedError", what, err)
	}
}

// manifestFile returns the path and the content of a version's manifest.
func manifestFile(t testing.TB, s *Snapshot, v Version) (string, []byte) {
	t.Helper()
	data, err := os.ReadFile(s.URI + "/" + v.path)
	must(t, err)
	return s.URI + "/" + v.path, data
}

// withField returns a manifest file that has one more integer field.
func withField(file []byte, num protowire.Number, value uint64) []byte {
	footer := file[len(file)-footerSize:]
	offset := binary.LittleEndian.Uint64(footer)
	message := slices.Clone(new(decoder).section(file, offset))
	message = protowire.AppendVarint(protowire.AppendTag(message, num, protowire.VarintType), value)
	return slices.Concat(file[:offset], binary.LittleEndian.AppendUint32(nil, uint32(len(message))), message, footer)
}

func TestUnknownFlagsAreRefused(t *testing.T) {
	s := read(t, lancetest.Fixture(t, "new_indexed")+"/t.lance")
	path, sound := manifestFile(t, s, s.Versions[len(s.Versions)-1])
	for _, word := range []protowire.Number{9, 10} {
		for _, bit := range []int{9, 10, 12, 20, 22, 63} {
			must(t, os.WriteFile(path, withField(sound, word, 1<<bit), 0o644))
			if why := read(t, s.URI).Unsupported(); !strings.Contains(why, "unknown feature flag") {
				t.Errorf("bit %d of field %d: Unsupported() = %q", bit, word, why)
			}
			if _, err := open(s.URI).NamedSegments(t.Context()); err == nil {
				t.Errorf("bit %d of field %d: NamedSegments trusted the manifest", bit, word)
			}
		}
	}
}

func TestDamagedManifests(t *testing.T) {
	s := read(t, lancetest.Fixture(t, "old_husks")+"/t.lance")
	path, sound := manifestFile(t, s, s.Versions[len(s.Versions)-1])
	oldPath, other := manifestFile(t, s, s.Versions[0])
	for name, content := range map[string][]byte{
		"an empty file":          nil,
		"the first half":         sound[:len(sound)/2],
		"the second half":        sound[len(sound)/2:],
		"zeros":                  append(make([]byte, len(sound)), "LANC"...),
		"another version":        other,
		"indices past the end":   withField(sound, 6, 1<<40),
		"a version number of 0 ": withField(sound, 3, 0),
	} {
		must(t, os.WriteFile(path, content, 0o644))
		_, err := open(s.URI).Read(t.Context())
		wantDamaged(t, name, err)
	}
	must(t, os.WriteFile(path, sound, 0o644))
	must(t, os.Truncate(oldPath, 10))
	_, orphansErr := open(s.URI).Orphans(t.Context(), read(t, s.URI), time.Now())
	wantDamaged(t, "a search for orphans past a damaged old manifest", orphansErr)
}

func TestMissingFileFindsEachKind(t *testing.T) {
	table := create(t, lancetest.Spec{Rows: 100, Indices: []string{"btree"}})
	table.Delete(t, 0, 5)
	s := read(t, table.Path)
	for _, pattern := range []string{"data/*", "_deletions/*", "_indices/*/*"} {
		files, _ := filepath.Glob(table.Path + "/" + pattern)
		must(t, os.Rename(files[0], files[0]+".away"))
		faults, err := open(table.Path).Faults(t.Context(), s)
		must(t, err)
		equal(t, pattern, table.Path+"/"+faults[0].Name, files[0])
		must(t, os.Rename(files[0]+".away", files[0]))
	}
}

func TestOrphansAreWhatNoManifestNames(t *testing.T) {
	orphans := func(path string) (empty, full int) {
		s := read(t, path)
		orphans, err := open(path).Orphans(t.Context(), s, time.Now())
		must(t, err)
		for _, o := range orphans {
			if o.Unnamed && o.Empty {
				empty++
			} else {
				full++
			}
		}
		return empty, full
	}
	empty, full := orphans(lancetest.Fixture(t, "old_husks") + "/t.lance")
	equal(t, "empty and uncommitted directories", []int{empty, full}, []int{6, 1})

	// Each of three builds is named by one manifest only: on a branch, detached, or the latest.
	table := create(t, lancetest.Spec{Rows: 10, Indices: []string{"btree"}})
	table.Branch(t, "a/b", 2)
	table.RebuildIndex(t, "btree_idx")
	table.Detach(t)
	table.RebuildIndex(t, "btree_idx")
	s := read(t, table.Path)
	for _, v := range s.Versions[:len(s.Versions)-1] {
		must(t, os.Remove(s.URI+"/"+v.path))
	}
	_, full = orphans(table.Path)
	equal(t, "orphans beside a branch and a detached manifest", full, 0)
	must(t, errors.Join(os.RemoveAll(s.URI+"/tree"), os.Remove(s.URI+"/"+s.Detached[0])))
	_, full = orphans(table.Path)
	equal(t, "orphans without them", full, 2)
}

func FuzzManifest(f *testing.F) {
	for _, name := range []string{"new_indexed", "old_indexed", "new_stable", "reuse_chain", "reuse_external"} {
		s := read(f, lancetest.Fixture(f, name)+"/t.lance")
		_, file := manifestFile(f, s, s.Versions[len(s.Versions)-1])
		f.Add(file)
	}
	reader := open(f.TempDir())
	f.Fuzz(func(t *testing.T, file []byte) {
		m, err := parseManifest(file, withFragments)
		if err != nil {
			return
		}
		reuse, err := reader.readReuse(t.Context(), m)
		if err != nil {
			return
		}
		s := &Snapshot{Manifest: *m, Reuse: reuse, Indices: m.indices(reuse)}
		if len(s.Behind(false)) > len(s.Behind(true)) {
			t.Error("distrust cleared a segment")
		}
		s.Files()
		s.flaw = s.findFlaw()
		if sum := s.Summary(); s.Unsupported() == "" && (sum.Rows < 0 || sum.UnindexedRows > sum.Rows) {
			t.Errorf("accepted impossible figures: %+v", sum)
		}
	})
}
