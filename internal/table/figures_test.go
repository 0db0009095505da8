package table

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/store"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func open(path string) *Table { return Open(store.Open(path)) }

func read(t testing.TB, path string) *Snapshot {
	t.Helper()
	s, err := open(path).Read(t.Context())
	must(t, err)
	return s
}

func create(t testing.TB, spec lancetest.Spec) *lancetest.Table {
	t.Helper()
	return lancetest.Lance(t).Create(t, t.TempDir()+"/t.lance", spec)
}

// figures are what Lance reports about a table.
type figures struct {
	Version     uint64
	Rows        int64
	DeletedRows int64 `json:"deleted_rows"`
	Fragments   int
	Versions    []uint64
	Indices     []indexFigures
	Tags        map[string]Ref
	Branches    map[string]branchFigures
	Config      map[string]string
	Writer      struct{ Version Release }
}

type indexFigures struct {
	Name, Type    string
	Columns       []string
	UnindexedRows int64 `json:"unindexed_rows"`
	Segments      int
}

type branchFigures struct {
	ParentVersion uint64 `json:"parent_version"`
}

const askLance = `
d = lance.dataset(path)
stats = {x.name: (x, d.stats.index_stats(x.name)) for x in d.describe_indices() if x.name[0] != "_"}
result = {
    "version": d.version, "rows": d.count_rows(), "fragments": len(d.get_fragments()),
    "deleted_rows": d.stats.dataset_stats()["num_deleted_rows"],
    "versions": [v["version"] for v in d.versions()],
    "indices": [
        {"name": name, "type": x.index_type, "columns": x.field_names,
         "unindexed_rows": s["num_unindexed_rows"], "segments": len(x.segments)}
        for name, (x, s) in stats.items()
    ],
    "tags": {name: {"version": tag["version"]} for name, tag in d.tags.list().items()},
    "branches": {name: {"parent_version": b["parent_version"]} for name, b in d.branches.list().items()},
    "config": d.config(), "writer": {"version": lance.__version__},
}`

// compare also requires the table to be found sound.
func compare(t *testing.T, path string, want figures) *Snapshot {
	t.Helper()
	s := read(t, path)
	got := figures{Version: s.Version, Fragments: len(s.Fragments), Indices: []indexFigures{}, Tags: s.Tags,
		Branches: map[string]branchFigures{}, Config: s.Config}
	got.Rows, got.DeletedRows = s.Rows()
	got.Writer.Version = s.Writer
	for _, v := range s.Versions {
		got.Versions = append(got.Versions, v.Number)
	}
	for name, ref := range s.Branches {
		got.Branches[name] = branchFigures{ref.Version}
	}
	for _, x := range s.Indices {
		rows, _ := s.Unindexed(x)
		got.Indices = append(got.Indices, indexFigures{x.Name, x.Type, x.Columns, rows, len(x.Segments)})
	}
	spelling := map[string]string{"inverted": FullText, "labellist": LabelList}
	for i, x := range want.Indices {
		if want.Indices[i].Type = strings.ToLower(x.Type); strings.HasPrefix(want.Indices[i].Type, "ivf") {
			want.Indices[i].Type = Vector
		} else if ours, ok := spelling[want.Indices[i].Type]; ok {
			want.Indices[i].Type = ours
		}
	}
	for _, indices := range [][]indexFigures{got.Indices, want.Indices} {
		slices.SortFunc(indices, func(a, b indexFigures) int { return strings.Compare(a.Name, b.Name) })
	}
	equal(t, "figures", got, want)
	equal(t, "Unsupported", s.Unsupported(), "")
	faults, err := open(path).Faults(t.Context(), s)
	if slices.ContainsFunc(s.BasePaths, filepath.IsLocal) {
		equal(t, "a relative base is no answer", errors.Is(err, ErrBase), true)
	} else {
		must(t, err)
	}
	equal(t, "faults", len(faults), 0)
	return s
}

func compareWithLance(t *testing.T, table *lancetest.Table) *Snapshot {
	t.Helper()
	var want figures
	table.Run(t, askLance, &want)
	return compare(t, table.Path, want)
}

func TestFixtures(t *testing.T) {
	reports, _ := filepath.Glob("testdata/*.json")
	if len(reports) == 0 {
		t.Fatal("no fixtures")
	}
	for _, report := range reports {
		name := strings.TrimSuffix(filepath.Base(report), ".json")
		t.Run(name, func(t *testing.T) {
			var fixture struct {
				Tables map[string]struct {
					figures
					ReuseVersions int                 `json:"reuse_versions"`
					IndexDirs     struct{ Total int } `json:"index_dirs"`
				}
			}
			data, err := os.ReadFile(report)
			must(t, err)
			must(t, json.Unmarshal(data, &fixture))
			dir := lancetest.Fixture(t, name)
			equal(t, "tables", discover(t, dir), slices.Sorted(maps.Keys(fixture.Tables)))
			for table, want := range fixture.Tables {
				s := compare(t, dir+"/"+table, want.figures)
				dirs, err := open(s.URI).IndexDirs(t.Context())
				must(t, err)
				equal(t, "index directories", len(dirs), want.IndexDirs.Total)
				equal(t, "reuse versions", s.Reuse.Len(), want.ReuseVersions)
			}
		})
	}
}

func TestFiguresThroughATablesLife(t *testing.T) {
	for _, release := range []string{"15.0.0", "13.0.0"} {
		for name, spec := range map[string]lancetest.Spec{
			"plain":               {Indices: lancetest.AllIndices},
			"stable, older names": {Indices: []string{"btree", "fts"}, StableRowIDs: true, V1Names: true},
		} {
			t.Run(release+" "+name, func(t *testing.T) {
				spec.Rows, spec.RowsPerFragment = 300, 100
				table := lancetest.LanceRelease(t, release).Create(t, t.TempDir()+"/t.lance", spec)
				table.Append(t, 40)
				table.Optimize(t, 0)
				table.Append(t, 30)
				table.DeleteEvery(t, 10, 3)
				table.Upsert(t, 95, 105)
				table.Tag(t, "v1.0", 2)
				table.Branch(t, "team/b", 3)
				table.SetConfig(t, "key", "value")
				s := compareWithLance(t, table)
				equal(t, "StableRowIDs", s.StableRowIDs(), spec.StableRowIDs)
				equal(t, "RowAddressIndices", s.RowAddressIndices(), spec.StableRowIDs && release == "15.0.0")

				table.Compact(t, !spec.StableRowIDs, 0, 1)
				s = compareWithLance(t, table)
				for _, i := range []int{1, len(s.Versions) - 1} {
					c, err := open(s.URI).Commit(t.Context(), s.Versions[i])
					must(t, err)
					equal(t, "Compaction", c.Compaction, i > 1)
				}
				if !spec.StableRowIDs {
					table.Compact(t, true)
					table.Detach(t)
					s = compareWithLance(t, table)
					equal(t, "reuse versions and detached manifests", []int{s.Reuse.Len(), len(s.Detached)}, []int{2, 1})
				}
			})
		}
	}
}

func TestFeaturesOfThePinnedRelease(t *testing.T) {
	for name, c := range map[string]struct {
		code  string
		flags uint64
	}{
		"default":          {``, 0},
		"deletion bitmap":  {`d.insert(rows(100, 12000)); d.delete("id > 200")`, 1},
		"inline deletions": {`d.update_config({"lance.deletions.inline_max_bytes": "999"}); d.delete("id < 5")`, 1 | 1<<3 | 1<<19},
		"string zonemap":   {`d.create_scalar_index("code", "ZONEMAP"); d.insert(rows(100, 200))`, 0},
		"changed columns":  {`d.add_columns({"x": "id + 1"}); d.drop_columns(["code"]); d.add_columns(pa.field("n", pa.int8()))`, 0},
		"blobs": {`lance.write_dataset(pa.table({"b": lance.blob_array([b"x" * 5000000, b"y" * 99999])}), path, ` +
			`mode="overwrite")`, 0},
		"index, no rows": {`d = lance.write_dataset(rows(0, 0), path, mode="overwrite"); build_index(path, "btree"); ` +
			`build_index(path, "fts")`, 0},
		"untrained index":  {`d.create_scalar_index("id", "BTREE", train=False); d.create_index("vector", "IVF_FLAT", train=False)`, 0},
		"all rows deleted": {`build_index(path, "btree"); delete(path, "true")`, 0},
		"nested column": {`lance.write_dataset(pa.table({"a": [{"b": {"c": 1}}], "c": [2]}), path, ` +
			`mode="overwrite").create_scalar_index("a.b.c", "BTREE")`, 0},
	} {
		t.Run(name, func(t *testing.T) {
			table := create(t, lancetest.Spec{Rows: 100})
			table.Run(t, "d = lance.dataset(path)\n"+c.code, nil)
			equal(t, "flags", compareWithLance(t, table).Flags, c.flags)
		})
	}
}

func TestCloneNamesItsSource(t *testing.T) {
	source := create(t, lancetest.Spec{Rows: 100, Indices: []string{"btree"}})
	source.Delete(t, 0, 5)
	clone := source.Clone(t, t.TempDir()+"/c.lance")
	compareWithLance(t, clone)
	clone.Delete(t, 5, 9)
	compareWithLance(t, clone)
	bases, err := open(clone.Path).BasePaths(t.Context())
	must(t, err)
	equal(t, "base paths", bases, []string{source.Path})
}

func TestReaderForgetsARecreatedTable(t *testing.T) {
	table := create(t, lancetest.Spec{Rows: 10})
	reader := open(table.Path)
	before, err := reader.Read(t.Context())
	must(t, err)
	must(t, os.RemoveAll(table.Path))
	_, err = reader.Read(t.Context())
	equal(t, "a deleted table", err, ErrNoTable)
	lancetest.Lance(t).Create(t, table.Path, lancetest.Spec{Rows: 20})
	after, err := reader.Read(t.Context())
	must(t, err)
	if after.Identity == before.Identity || !after.Committed().After(before.Committed()) {
		t.Errorf("the new table has identity %s and time %s, like the old one", after.Identity, after.Committed())
	}
}
