package table

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lancekeeper/internal/lancetest"
)

// trackedFile is a file that Lance says a version needs.
type trackedFile struct {
	Version uint64
	Type    string
	// Path is absolute.
	Path string
}

func (f trackedFile) readable() bool { return f.Type != "manifest" && f.Type != "transaction file" }

func createKind(t *testing.T, kind string) string {
	t.Helper()
	path := lancetest.TempDir(t) + "/t.lance"
	lancetest.Lance(t).CreateKind(t, path, kind)
	return path
}

func size(t *testing.T, path string) int64 {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	return info.Size()
}

func spelled(table, path string) string { return strings.TrimPrefix(path, table+"/") }

func TestEveryKindOfTableAgreesWithTrackedFiles(t *testing.T) {
	lance := lancetest.Lance(t).Fork(t)
	var kinds []string
	lance.RunKinds(t, "", "os.environ['LANCE_ENABLE_UNSTABLE_DATA_OVERLAY_FILES'] = '1'\nresult = list(KINDS)", &kinds)
	var flags uint64
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			path := lancetest.TempDir(t) + "/t.lance"
			lance.CreateKind(t, path, kind)
			var tracked []trackedFile
			lance.RunKinds(t, path, "result = tracked(path)", &tracked)
			s := read(t, path)
			flags |= s.Flags
			equal(t, "refused", s.Unsupported() != "", kind == "overlays" || kind == "fragment metadata")
			var rows int64
			lance.RunKinds(t, path, "result = lance.dataset(path).count_rows()", &rows)
			equal(t, "rows", s.Summary().Rows, rows)

			for _, v := range s.Versions {
				compareNeeded(t, s, v, tracked)
			}
			latest := slices.DeleteFunc(tracked, func(f trackedFile) bool { return f.Version != s.Version })
			compareSizes(t, s, latest)
			compareSynced(t, s, latest)
			compareFaults(t, s, latest)
		})
	}
	const written = flagDeletions | flagStableRowIDs | flagConfig | flagBasePaths | flagOverlays | flagMixedFileVersions |
		flagSpilledLineage | flagManagedBlobs | flagObjectMetadata | flagRowAddressIndices | flagInlineDeletions | flagDeletionPaths
	equal(t, "features that no kind of table had", written&^flags, 0)
}

// compareNeeded asks about every file in the table's directory.
func compareNeeded(t *testing.T, s *Snapshot, v Version, tracked []trackedFile) {
	t.Helper()
	set, err := open(s.URI).Needed(t.Context(), []Version{v})
	must(t, err)
	types := map[string]string{}
	for _, f := range tracked {
		if f.Version == v.Number {
			types[f.Path] = f.Type
		}
	}
	must(t, filepath.WalkDir(s.URI, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name := spelled(s.URI, path)
		rowsTell := set.OnlyRowsTell(name)
		switch {
		case types[path] != "" && !set.Has(name):
			t.Errorf("version %d needs %s", v.Number, name)
		case types[path] != "" && types[path] != "managed" && rowsTell:
			t.Errorf("version %d: %s is no managed blob", v.Number, name)
		case types[path] == "" && set.Has(name) && !rowsTell:
			t.Errorf("version %d does not need %s", v.Number, name)
		}
		return nil
	}))
}

func compareSizes(t *testing.T, s *Snapshot, latest []trackedFile) {
	t.Helper()
	var inFragments, inSummary, live, elsewhere, ofDeletedRows int64
	for _, f := range latest {
		bytes := size(t, f.Path)
		if f.Type == "data file" || f.Type == "sidecar" {
			inFragments += bytes
		}
		reuseFile := filepath.Base(f.Path) == "details.binpb"
		if f.Type == "managed" || f.Type == "index file" && !reuseFile {
			inSummary += bytes
		}
		if strings.HasPrefix(f.Path, s.URI+"/") {
			live += bytes
		} else if f.Type != "managed" && f.Type != "deletion file" && !reuseFile {
			elsewhere += bytes
		}
	}
	if strings.HasSuffix(t.Name(), "clone_with_blobs") {
		ofDeletedRows = 3 * 9001 // payloads that stay in their sidecars
	}
	var got int64
	for _, f := range s.Fragments {
		got += f.Bytes
	}
	equal(t, "bytes of the fragments", got, inFragments+ofDeletedRows)
	equal(t, "bytes of the summary", s.Summary().Bytes, inFragments+inSummary+ofDeletedRows)
	use, err := open(s.URI).DiskUse(t.Context(), s, s.Version)
	must(t, err)
	equal(t, "live bytes", use.Live+use.DeadColumns, live)
	equal(t, "bytes elsewhere", use.Elsewhere, elsewhere+ofDeletedRows)
	equal(t, "uncommitted bytes", use.Uncommitted, 0)
}

func compareSynced(t *testing.T, s *Snapshot, latest []trackedFile) {
	t.Helper()
	synced := s.Files()
	for _, f := range latest {
		name := spelled(s.URI, f.Path)
		if !f.readable() || f.Type == "external" {
			continue
		}
		if !slices.Contains(synced, name) && !slices.Contains(synced, filepath.Dir(name)) {
			t.Errorf("%s is not synced", name)
		}
	}
}

// compareFaults takes each file away, and then cuts it short.
func compareFaults(t *testing.T, s *Snapshot, latest []trackedFile) {
	t.Helper()
	reader := open(s.URI)
	s, err := reader.Read(t.Context())
	must(t, err)
	expect := func(want ...Fault) {
		t.Helper()
		got, err := reader.Faults(t.Context(), s)
		must(t, err)
		for i := range got {
			equal(t, "has an index", got[i].Index != "", strings.Contains(got[i].Name, indicesDir))
			got[i].Index = ""
		}
		equal(t, "faults", got, want)
	}
	expect()
	for _, f := range latest {
		if !f.readable() || f.Type == "external" || f.Type == "managed" {
			continue
		}
		name := spelled(s.URI, f.Path)
		must(t, os.Rename(f.Path, s.URI+"-away"))
		expect(Fault{Name: name, Inferred: f.Type == "sidecar"})
		if f.Type != "sidecar" {
			must(t, os.WriteFile(f.Path, nil, 0o644))
			expect(Fault{Name: name, Torn: true})
		}
		must(t, os.Rename(s.URI+"-away", f.Path))
	}
}
