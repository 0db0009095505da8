package plan_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

var noon = time.Date(2026, 6, 10, 12, 0, 0, 0, time.UTC)

// model is a table's metadata, changed as Lance would change it.
// TestModelAgreesWithLance holds it to the real engine.
type model struct {
	table.Snapshot
	now      time.Time
	rowBytes int64
	nextID   uint32
	uuids    uint64
	// rewritten and indexed count table bytes, the latter once per index.
	rewritten, indexed int64
	// weights, if set, make segments record their size, as a share of what they
	// cover. indexBytes then adds up what updates wrote. Both go by index type.
	weights    map[string]float64
	indexBytes map[string]int64
	// sizes, if set, takes the place of weights.
	sizes func(kind string, covered int64) int64
}

var usualWeights = map[string]float64{table.BTree: 0.015, table.ZoneMap: 0.001, table.FullText: 0.06, table.Vector: 0.02}

// Entries of a manifest whose details say IVF_PQ, and IVF_HNSW_PQ.
var ivfPQ, ivfHNSWPQ = []byte("\x32\x04\x12\x02\x22\x00"), []byte("\x32\x06\x12\x04\x1a\x00\x22\x00")

func newModel(rowBytes int64) *model {
	m := &model{now: noon, rowBytes: rowBytes, indexBytes: map[string]int64{}}
	m.Writer = "15.0.0"
	m.commit()
	return m
}

func (m *model) commit() {
	m.Version++
	m.Versions = append(m.Versions[max(0, len(m.Versions)-1):], table.Version{Number: m.Version, Time: m.now})
}

func (m *model) newUUID() (id uuid.UUID) {
	m.uuids++
	binary.BigEndian.PutUint64(id[:], m.uuids)
	return id
}

func (m *model) addFragment(rows int64) uint32 {
	m.Fragments = append(m.Fragments, table.Fragment{ID: m.nextID, Rows: rows, Bytes: rows * m.rowBytes})
	m.nextID++
	return m.nextID - 1
}

// append commits one fragment for each count of rows.
func (m *model) append(rows ...int64) {
	for _, n := range rows {
		m.addFragment(n)
		m.commit()
	}
}

// delete takes rows from the fragment at a position. Lance then drops an empty
// fragment, and every segment that covers nothing unless it is its index's last.
func (m *model) delete(position int, rows int64) {
	if m.Fragments[position].Deleted += rows; m.Fragments[position].Live() == 0 {
		m.Fragments = slices.Delete(m.Fragments, position, position+1)
	}
	live := m.live()
	for i := range m.Indices {
		x := &m.Indices[i]
		first := x.Segments[0]
		x.Segments = slices.DeleteFunc(x.Segments, func(s table.Segment) bool { return !s.Fragments.Intersects(live) })
		if len(x.Segments) == 0 {
			x.Segments = append(x.Segments, first)
		}
	}
	m.commit()
}

func (m *model) live() *roaring.Bitmap { return ids(m.Fragments) }

func ids(fragments []table.Fragment) *roaring.Bitmap {
	set := roaring.New()
	for _, f := range fragments {
		set.Add(f.ID)
	}
	return set
}

func (m *model) segment(kind string, covered *roaring.Bitmap) table.Segment {
	format := map[string]int{table.ZoneMap: 1, table.FullText: 2}[kind]
	s := table.Segment{UUID: m.newUUID(), Fragments: covered, Built: m.Version, Format: format}
	if s.Bytes = int64(m.weights[kind] * float64(m.bytesIn(covered))); kind == table.Vector {
		s.Metadata = ivfPQ
	}
	if m.sizes != nil {
		s.Bytes = m.sizes(kind, m.bytesIn(covered))
	}
	return s
}

func (m *model) bytesIn(fragments *roaring.Bitmap) (bytes int64) {
	for _, f := range m.Fragments {
		if fragments.Contains(f.ID) {
			bytes += f.LiveBytes()
		}
	}
	return bytes
}

// createIndex names the index after its type.
func (m *model) createIndex(kinds ...string) {
	for _, kind := range kinds {
		m.Indices = append(m.Indices, table.Index{Name: kind, Type: kind, Segments: []table.Segment{m.segment(kind, m.live())}})
		m.commit()
	}
}

// apply carries out a step, and fails where Lance would refuse it or lose rows.
// Writes made by meanwhile land between the step's plan and its commit.
func (m *model) apply(work plan.Work, meanwhile func()) error {
	planned := m.live()
	compaction, _ := work.(plan.Compact)
	err := m.acceptable(compaction)
	if err != nil {
		return err
	}
	meanwhile()
	switch work := work.(type) {
	case plan.Compact:
		m.compact(work.Groups, work.Defer)
	case plan.OptimizeIndices:
		for _, update := range work.Indices {
			m.optimize(update.IndexWork, planned)
		}
	case plan.Remap:
		m.remap()
	}
	m.commit()
	return nil
}

func groupsOf(d plan.Decision) []plan.Group {
	compaction, _ := d.Work.(plan.Compact)
	return compaction.Groups
}

func (m *model) acceptable(step plan.Compact) error {
	taken := map[uint32]bool{}
	for _, group := range step.Groups {
		if len(group) == 1 && group[0].Deleted == 0 {
			return fmt.Errorf("rewriting fragment %d alone reduces neither fragments nor deleted rows", group[0].ID)
		}
		if m.Reuse != nil && !step.Defer {
			return fmt.Errorf("group %v is remapped at once while a reuse index exists", ids(group))
		}
		at := slices.IndexFunc(m.Fragments, func(f table.Fragment) bool { return f.ID == group[0].ID })
		for i, f := range group {
			if at < 0 || at+i >= len(m.Fragments) || m.Fragments[at+i].ID != f.ID || taken[f.ID] {
				return fmt.Errorf("group %v is not a run of unused neighbours", ids(group))
			}
			taken[f.ID] = true
			for _, x := range m.Indices {
				if x.SegmentOf(f.ID) != x.SegmentOf(group[0].ID) {
					return fmt.Errorf("group %v crosses segments of %s", ids(group), x.Name)
				}
			}
		}
	}
	return nil
}

// named reports whether an index has a fragment's rows, or the reuse index has moved them.
func (m *model) named(f table.Fragment) bool {
	for i := range m.Reuse.Len() {
		if slices.ContainsFunc(m.Reuse.Versions[i].Moves, func(move table.Move) bool { return move.New.Contains(f.ID) }) {
			return true
		}
	}
	return slices.ContainsFunc(m.Indices, func(x table.Index) bool { return x.SegmentOf(f.ID) >= 0 })
}

func (m *model) compact(groups []plan.Group, deferred bool) {
	version := table.ReuseVersion{Before: m.Version}
	recorded := slices.ContainsFunc(slices.Concat(groups...), m.named)
	for _, group := range groups {
		old := ids(group)
		var rows int64
		for _, f := range group {
			rows += f.Live()
		}
		m.Fragments = slices.DeleteFunc(slices.Clone(m.Fragments), func(f table.Fragment) bool { return old.Contains(f.ID) })
		id := m.addFragment(rows)
		m.rewritten += rows * m.rowBytes
		version.Moves = append(version.Moves, table.Move{Old: old, New: roaring.BitmapOf(id)})
		for _, x := range m.Indices {
			i := x.SegmentOf(group[0].ID)
			if i < 0 {
				continue
			}
			x.Segments[i].Fragments.AndNot(old)
			if deferred || x.Type != table.ZoneMap && x.Type != table.BloomFilter {
				x.Segments[i].Fragments.Add(id)
			}
			if !deferred {
				x.Segments[i].Built = m.Version
			}
		}
	}
	if deferred && recorded {
		if m.Reuse == nil {
			m.Reuse = &table.Reuse{}
		}
		m.Reuse.Versions = append(m.Reuse.Versions, version)
	}
}

func (m *model) optimize(work policy.IndexWork, planned *roaring.Bitmap) {
	x := &m.Indices[slices.IndexFunc(m.Indices, func(x table.Index) bool { return x.Name == work.Name })]
	kept := len(x.Segments) - work.Merge
	covered := planned.Clone()
	for _, s := range x.Segments[:kept] {
		covered.AndNot(s.Fragments)
	}
	merged := m.segment(x.Type, covered)
	merged.Metadata = x.Segments[0].Metadata
	for _, s := range x.Segments[kept:] {
		merged.Built = min(merged.Built, s.Built)
	}
	m.indexed += m.bytesIn(covered)
	m.indexBytes[x.Type] += merged.Bytes
	x.Segments = append(x.Segments[:kept], merged)
}

func (m *model) remap() {
	behind := m.Behind(false)
	for _, x := range m.Indices {
		for i, s := range x.Segments {
			if behind[s.UUID] {
				x.Segments[i] = m.segment(x.Type, roaring.And(s.Fragments, m.live()))
				x.Segments[i].Metadata = s.Metadata
			}
		}
	}
	m.Reuse = nil
}

// layout is what the model and a real table must agree on.
func layout(s *table.Snapshot) string {
	text := fmt.Sprintf("reuse=%d", s.Reuse.Len())
	for _, f := range s.Fragments {
		text += fmt.Sprintf(" %d:%d-%d", f.ID, f.Rows, f.Deleted)
	}
	covered := map[string][][]uint32{}
	for _, x := range s.Indices {
		for _, segment := range x.Segments {
			covered[x.Name] = append(covered[x.Name], s.Covered(segment))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(covered)) {
		text += fmt.Sprintf("\n%s %v", name, covered[name])
	}
	return text
}

// keeper drives Decide through passes, as internal/pass does.
type keeper struct {
	*model
	rules *policy.Rules
	// engine is 15.0.0 unless set.
	engine  lance.Release
	history plan.History
	// meanwhile, if set, writes during each step.
	meanwhile func()
	// before, if set, sees each step ahead of the model.
	before   func(plan.Decision)
	progress plan.Progress
}

func (k *keeper) plan() plan.Plan {
	k.history.Observe(&k.Snapshot, k.progress, k.now)
	return plan.Decide(plan.Input{
		Table: &k.Snapshot, History: &k.history, Settings: &k.rules.Settings, Request: k.rules.Request,
		Engine: cmp.Or(k.engine, "15.0.0"), Progress: k.progress, Now: k.now,
	})
}

func (k *keeper) decide() policy.Plan { return k.plan().Public() }

// pass returns the steps that it ran, and the plan that was left.
func (k *keeper) pass(t failer) (ran []plan.Decision, left policy.Plan) {
	k.progress = plan.Progress{}
	for len(ran) <= 8 {
		decided := k.plan()
		checkPlan(t, decided.Public(), k.now)
		step, due := decided.Due()
		if !due {
			return ran, decided.Public()
		}
		ran = append(ran, step)
		if k.before != nil {
			k.before(step)
		}
		meanwhile := k.meanwhile
		if meanwhile == nil {
			meanwhile = func() {}
		}
		err := k.apply(step.Work, meanwhile)
		if err != nil {
			t.Fatalf("%s: %v\n%s", step.Reason, err, layout(&k.Snapshot))
		}
		k.history.Record(step, plan.Outcome{}, k.now)
		k.progress.Note(step, plan.Outcome{})
	}
	t.Fatalf("the pass does not end: %v", k.progress.Done)
	return ran, left
}

func (k *keeper) attempted(key string, attempt plan.Attempt) {
	if k.history.Attempts == nil {
		k.history.Attempts = map[string]plan.Attempt{}
	}
	k.history.Attempts[key] = attempt
}

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// checkPlan holds every plan to what the daemon relies on.
func checkPlan(t failer, plan policy.Plan, now time.Time) {
	t.Helper()
	if plan.Refused == "" && len(plan.Steps) != len(policy.Actions) {
		t.Fatalf("the plan has %d steps, want one for each action", len(plan.Steps))
	}
	var first time.Time
	for _, step := range plan.Steps {
		if step.Reason == "" {
			t.Fatalf("%s has no reason", step.Action)
		}
		if !step.Next.IsZero() && !step.Next.After(now) {
			t.Fatalf("%s (%s) asks for a look at %s, and it is %s", step.Action, step.Reason, step.Next, now)
		}
		if first.IsZero() || !step.Next.IsZero() && step.Next.Before(first) {
			first = step.Next
		}
	}
	if !plan.Next.Equal(first) {
		t.Fatalf("the plan's Next is %s, and its steps' earliest %s", plan.Next, first)
	}
}
