package torture

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

// Inherited versions stay only while keep is unset, so those tables are aged past the built-in week.
const stalePolicy = `
defaults:
  stale_handles: false
  cooldown: 200ms
  optimize_indices: {min_unindexed_rows: 1}
  compact: {min_small_fragments: 3}
  prune: {cooldown: 200ms, allow_short_retention: true}
tables:
  - db
  - {path: db/short, prune: {keep: 1s}}
`

const (
	staleRows      = 120
	staleFragments = 6
)

// These keep a handle's version from being pruned, but for the last.
var pins = []string{"inherited", "tagged", "branch point", "expired"}

var staleWrites = []string{"update", "delete", "merge_insert", "add"}

const (
	openHandles = `
import model
vars(model).setdefault("handles", {})[path] = [open_table(path) for _ in range(count)]
`
	// Each handle writes once, since a commit would bring it up to date.
	writeStale = `
import model
table = model.handles[path].pop() if stale else open_table(path)
where = f"id >= {lo} and id < {hi}"
if kind == "update":
    table.update(where, {"revision": revision})
elif kind == "delete":
    table.delete(where)
elif kind == "add":
    table.add(rows(lo, hi, revision))
else:
    table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all().execute(rows(lo, hi, revision))
`
	readRevisions = `
result = [[row["id"], row["revision"]] for row in open_table(path).to_arrow().select(["id", "revision"]).to_pylist()]
`
)

// ledger is a table with handles that never refresh, and the revision that each id should have.
type ledger struct {
	subject
	pin, release string
	opened       uint64
	revisions    map[int]int
	nextID       int
	writes       int
}

func TestWritesThroughStaleHandles(t *testing.T) {
	inParallelIfShort(t)
	staleHandles(t, product, rounds(1, 6), pins).conclude()
}

func staleHandles(t *testing.T, binary string, count int, pins []string) *run {
	s := newSite(t, setup{binary: binary}, stalePolicy)
	cycles := rounds(2, 4)
	for round := 0; round < count && s.finding() == nil; round++ {
		s.quiet()
		var ledgers []*ledger
		for _, pin := range pins {
			for _, release := range lanceDBs {
				ledgers = append(ledgers, s.openLedger(release, pin, fmt.Sprintf("t%d-%d", round, len(ledgers)), cycles))
			}
		}
		for cycle := 0; cycle < cycles && s.finding() == nil; cycle++ {
			s.pruneAbove(ledgers)
			for _, l := range ledgers {
				kinds := slices.Clone(staleWrites)
				shuffle(s.random, kinds)
				for _, kind := range kinds {
					s.write(l, kind, true)
				}
			}
		}
		for _, l := range ledgers {
			must(t, os.RemoveAll(l.Path))
		}
	}
	s.require("stale writes that were right", count)
	return s.run
}

func (s *site) openLedger(release, pin, name string, cycles int) *ledger {
	spec := lancetest.Spec{Rows: staleRows, RowsPerFragment: staleRows / staleFragments}
	switch s.random.IntN(3) { // with both, upkeep would leave the index alone for Lance 13
	case 0:
		spec.Indices = []string{"btree"}
	case 1:
		spec.StableRowIDs = true
	}
	l := &ledger{subject: s.create(release, name, spec), pin: pin, release: release, revisions: map[int]int{}, nextID: staleRows}
	for id := range staleRows {
		l.revisions[id] = 0
	}
	dir := filepath.Join(s.root, "short")
	if pin == "inherited" {
		dir = s.root
	}
	s.move(l.subject, dir)
	l.opened = latest(l.Path)
	l.client.Call(s.t, openHandles, map[string]any{"path": l.Path, "count": cycles * len(staleWrites)}, nil)
	switch pin {
	case "tagged":
		l.With(lancetest.Lance(s.t)).Tag(s.t, "kept", l.opened)
	case "branch point":
		l.With(lancetest.Lance(s.t)).Branch(s.t, "kept", l.opened)
	}
	s.awaitStatus(l.Path, "is seen", func(d api.Detail) bool { return d.Version == l.opened })
	return l
}

// pruneAbove has other writers and upkeep commit, and lets all that expire. Upkeep is paused before and after.
func (s *site) pruneAbove(ledgers []*ledger) {
	for _, l := range ledgers {
		for range s.random.IntN(4) {
			s.write(l, staleWrites[s.random.IntN(len(staleWrites))], false)
		}
	}
	s.setPaused(false)
	for _, l := range ledgers {
		s.awaitStatus(l.Path, "is compacted", func(d api.Detail) bool { return d.State == api.OK && d.Version == latest(l.Path) })
	}
	s.quiet()
	for _, l := range ledgers {
		for range 3 {
			s.write(l, "add", false)
		}
		if l.pin == "inherited" {
			lancetest.Age(s.t, l.Path, 8*24*time.Hour)
		}
	}
	s.reload() // or the daemon would remember the times of the manifests
	aged := time.Now()
	s.setPaused(false)
	for _, l := range ledgers {
		s.awaitStatus(l.Path, "is pruned", func(d api.Detail) bool {
			pending := slices.ContainsFunc(d.Decisions, func(d api.Decision) bool {
				return d.Action == policy.Prune && !d.Time.IsZero() && time.Until(d.Time) < time.Hour
			})
			return d.State == api.OK && d.Looked.After(aged) && !pending && above(l) < int(latest(l.Path)-l.opened)
		})
	}
	s.quiet()
	for _, l := range ledgers {
		_, retained := manifests(l.Path)[l.opened]
		if retained == (l.pin == "expired") {
			s.found("version %d of %s is %s, but retained is %t", l.opened, l.Path, l.pin, retained)
		}
		// Two commits for each fragment of the handles' version, and those of the last upkeep.
		if above(l) > 2*staleFragments+6 {
			s.found("%s keeps %d versions above one that is %s", l.Path, above(l), l.pin)
		}
	}
}

// above counts the retained versions after that of the handles.
func above(l *ledger) (count int) {
	for version := range manifests(l.Path) {
		if version > l.opened {
			count++
		}
	}
	return count
}

// write must have its whole effect, or fail and have none.
func (s *site) write(l *ledger, kind string, stale bool) {
	const span = 4
	lo := s.random.IntN(staleRows - span)
	if kind == "add" {
		lo = l.nextID
		l.nextID += span
	}
	l.writes++
	err := l.client.Try(writeStale, map[string]any{
		"path": l.Path, "stale": stale, "kind": kind, "lo": lo, "hi": lo + span, "revision": l.writes,
	}, nil)
	if err != nil && !stale {
		s.found("%s on a new handle of %s failed: %v", kind, l.Path, err)
	}
	for id := lo; id < lo+span && err == nil; id++ {
		_, present := l.revisions[id]
		if kind == "delete" {
			delete(l.revisions, id)
		} else if present || kind != "update" {
			l.revisions[id] = l.writes
		}
	}
	if !stale {
		return
	}
	wrong := l.wrongRows(s.t)
	switch {
	case wrong != "":
		s.found("%s of ids %d to %d by stale lancedb %s on version %d (%s) of %s returned %v, and left wrong rows: %s; versions: %v",
			kind, lo, lo+span-1, l.release, l.opened, l.pin, l.Path, err, wrong, slices.Sorted(maps.Keys(manifests(l.Path))))
	case err != nil:
		s.add("stale writes that failed loudly", fmt.Sprintf("failed loudly: lancedb %s, %s", l.release, l.pin))
	case kind == "add":
		s.add("stale appends that were right")
	default:
		s.add("stale writes that were right")
	}
}

func (l *ledger) wrongRows(t *testing.T) string {
	var pairs [][2]int
	l.Run(t, readRevisions, &pairs)
	found := map[int][]int{}
	for _, pair := range pairs {
		found[pair[0]] = append(found[pair[0]], pair[1])
	}
	for id := range l.nextID {
		var want []int
		revision, present := l.revisions[id]
		if present {
			want = []int{revision}
		}
		if !slices.Equal(found[id], want) {
			return fmt.Sprintf("id %d has revisions %v, and should have %v", id, found[id], want)
		}
	}
	return ""
}
