package lancetest

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// AllIndices has one index for each column that can take one. "ivf_pq" can
// stand in for "ivf_flat", given 256 rows, and so can "ivf_hnsw_sq".
var AllIndices = []string{"btree", "bitmap", "zonemap", "bloomfilter", "ngram", "label_list", "fts", "ivf_flat"}

// Spec describes a new table. Its ids count from 0, and python/model.py has its columns.
type Spec struct {
	Rows int
	// RowsPerFragment of 0 gives one fragment.
	RowsPerFragment int
	// Indices are types. Each index is named "<type>_idx".
	Indices      []string
	StableRowIDs bool
	V1Names      bool
}

// Table is a Lance table together with a model of the rows that it should hold.
type Table struct {
	Path string

	helper *Helper
	*model
}

type model struct {
	indices []string

	// mu is held across a write, so that the model changes in commit order.
	mu       sync.Mutex
	revision map[int]int
	nextID   int
	upserts  int
}

// Create writes a table, and any directories above it. The path may be a Server.URI.
func (h *Helper) Create(t testing.TB, path string, spec Spec) *Table {
	t.Helper()
	empty := &model{indices: append([]string{}, spec.Indices...), revision: map[int]int{}}
	table := &Table{Path: canonical(t, path), helper: h, model: empty}
	table.call(t, "create", map[string]any{
		"count": spec.Rows, "per_fragment": spec.RowsPerFragment, "indices": table.indices,
		"stable": spec.StableRowIDs, "v1_names": spec.V1Names,
	}, nil)
	table.put(0, spec.Rows, 0)
	return table
}

func canonical(t testing.TB, path string) string {
	t.Helper()
	if strings.Contains(path, "://") {
		return path
	}
	path, err := filepath.Abs(path)
	must(t, err)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	parent, err := filepath.EvalSymlinks(filepath.Dir(path))
	must(t, err)
	return filepath.Join(parent, filepath.Base(path))
}

func (m *model) put(lo, hi, revision int) {
	for id := lo; id < hi; id++ {
		m.revision[id] = revision
	}
	m.nextID = max(m.nextID, hi)
}

func (tb *Table) call(t testing.TB, fn string, args map[string]any, result any) {
	t.Helper()
	all := map[string]any{"path": tb.Path}
	maps.Copy(all, args)
	tb.helper.Call(t, fn, all, result)
}

// Run runs Python source as Helper.Try does, with the variable "path" set.
// The model does not follow what it does.
func (tb *Table) Run(t testing.TB, code string, result any) {
	t.Helper()
	tb.call(t, code, nil, result)
}

// With returns the same table and model, used through another client.
func (tb *Table) With(h *Helper) *Table { return &Table{Path: tb.Path, helper: h, model: tb.model} }

// Rows returns how many rows the table should have.
func (tb *Table) Rows() int {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	return len(tb.revision)
}

// Append adds the next n ids as one fragment.
func (tb *Table) Append(t testing.TB, n int) {
	t.Helper()
	tb.mu.Lock()
	defer tb.mu.Unlock()
	tb.call(t, "append", map[string]any{"lo": tb.nextID, "hi": tb.nextID + n}, nil)
	tb.put(tb.nextID, tb.nextID+n, 0)
}

// Upsert changes or adds the ids from lo up to, but without, hi.
func (tb *Table) Upsert(t testing.TB, lo, hi int) {
	t.Helper()
	tb.mu.Lock()
	defer tb.mu.Unlock()
	tb.upserts++
	tb.call(t, "upsert", map[string]any{"lo": lo, "hi": hi, "revision": tb.upserts}, nil)
	tb.put(lo, hi, tb.upserts)
}

// UpdateInPlace changes existing ids by rewriting the columns of their fragments.
// The table needs a "btree" index, and a column besides the model's.
func (tb *Table) UpdateInPlace(t testing.TB, lo, hi int) {
	t.Helper()
	tb.mu.Lock()
	defer tb.mu.Unlock()
	tb.upserts++
	tb.call(t, "update_in_place", map[string]any{"lo": lo, "hi": hi, "revision": tb.upserts}, nil)
	tb.put(lo, hi, tb.upserts)
}

// Delete removes the ids from lo up to, but without, hi.
func (tb *Table) Delete(t testing.TB, lo, hi int) {
	t.Helper()
	tb.remove(t, fmt.Sprintf("id >= %d and id < %d", lo, hi), func(id int) bool { return lo <= id && id < hi })
}

// DeleteEvery removes the ids that leave the given remainder.
func (tb *Table) DeleteEvery(t testing.TB, modulus, remainder int) {
	t.Helper()
	tb.remove(t, fmt.Sprintf("id %% %d = %d", modulus, remainder), func(id int) bool { return id%modulus == remainder })
}

func (tb *Table) remove(t testing.TB, where string, matches func(id int) bool) {
	t.Helper()
	tb.mu.Lock()
	defer tb.mu.Unlock()
	tb.call(t, "delete", map[string]any{"where": where}, nil)
	maps.DeleteFunc(tb.revision, func(id, _ int) bool { return matches(id) })
}

// Optimize indexes new rows, together with the newest merge segments of each index.
func (tb *Table) Optimize(t testing.TB, merge int) {
	t.Helper()
	tb.call(t, "optimize", map[string]any{"merge": merge}, nil)
}

// OptimizeDB runs LanceDB's stock optimize().
func (tb *Table) OptimizeDB(t testing.TB) { t.Helper(); tb.call(t, "optimize_db", nil, nil) }

// Compact is another program's compaction of the given fragments, or of all.
// It fails if Lance finds nothing to do.
func (tb *Table) Compact(t testing.TB, deferRemap bool, fragmentIDs ...uint32) {
	t.Helper()
	tb.call(t, "compact", map[string]any{"defer": deferRemap, "fragments": fragmentIDs}, nil)
}

// RebuildIndex replaces an index with one built from scratch.
func (tb *Table) RebuildIndex(t testing.TB, name string) {
	t.Helper()
	tb.call(t, "build_index", map[string]any{"kind": strings.TrimSuffix(name, "_idx")}, nil)
}

// Tag names a version.
func (tb *Table) Tag(t testing.TB, name string, version uint64) {
	t.Helper()
	tb.call(t, "tag", map[string]any{"name": name, "version": version}, nil)
}

// Branch forks a branch from a version.
func (tb *Table) Branch(t testing.TB, name string, version uint64) {
	t.Helper()
	tb.call(t, "branch", map[string]any{"name": name, "version": version}, nil)
}

// Clone makes a shallow clone of the latest version, with a model of its own.
func (tb *Table) Clone(t testing.TB, path string) *Table {
	t.Helper()
	tb.mu.Lock()
	defer tb.mu.Unlock()
	clone := &Table{Path: canonical(t, path), helper: tb.helper, model: &model{
		indices: tb.indices, revision: maps.Clone(tb.revision), nextID: tb.nextID, upserts: tb.upserts,
	}}
	tb.call(t, "clone", map[string]any{"target": clone.Path}, nil)
	return clone
}

// Detach commits a detached manifest on top of the latest version.
func (tb *Table) Detach(t testing.TB) { t.Helper(); tb.call(t, "detach", nil, nil) }

// SetConfig commits one key of the table's configuration.
func (tb *Table) SetConfig(t testing.TB, key, value string) {
	t.Helper()
	tb.call(t, "set_config", map[string]any{"key": key, "value": value}, nil)
}

// Cleanup is another program's removal of all old versions but the tagged ones.
func (tb *Table) Cleanup(t testing.TB) { t.Helper(); tb.call(t, "cleanup", nil, nil) }

// Problems reopens the table and returns each way in which its rows or its
// indexed queries differ from the model.
func (tb *Table) Problems(t testing.TB) []string {
	t.Helper()
	tb.mu.Lock()
	defer tb.mu.Unlock()
	pairs := [][2]int{}
	for _, id := range slices.Sorted(maps.Keys(tb.revision)) {
		pairs = append(pairs, [2]int{id, tb.revision[id]})
	}
	var problems []string
	tb.call(t, "check", map[string]any{"pairs": pairs, "indices": tb.indices}, &problems)
	return problems
}

// Check ends the test if there are Problems.
func (tb *Table) Check(t testing.TB) {
	t.Helper()
	tb.report(t, tb.Problems(t))
}

// CheckVersion ends the test unless an old version can be scanned, and its
// indexed queries equal the scan.
func (tb *Table) CheckVersion(t testing.TB, version uint64) {
	t.Helper()
	var problems []string
	tb.call(t, "check", map[string]any{"pairs": nil, "indices": []string{}, "version": version}, &problems)
	tb.report(t, problems)
}

func (tb *Table) report(t testing.TB, problems []string) {
	t.Helper()
	if len(problems) > 0 {
		t.Fatalf("%s, read by %s:\n%s", tb.Path, tb.helper.client, strings.Join(problems, "\n"))
	}
}
