package pass

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

// staleWrites makes an update and a delete through the handles opened by hold,
// and returns what went wrong in silence.
const staleWrites = `
result = []
for number, (updater, deleter) in enumerate(lancedb.held):
    changed, gone = 100 + 2 * number, 101 + 2 * number
    def found(id):
        return open_table(path).search().where(f"id = {id}").to_arrow()["serial"].to_pylist()
    before = open_table(path).count_rows()
    try:
        updater.update(f"id = {changed}", {"serial": -1})
        if found(changed) != [-1] or open_table(path).count_rows() != before:
            result.append(f"handle {number}: the update left {found(changed)}")
    except Exception:
        result.append(f"loud: update {number}")
    try:
        deleter.delete(f"id = {gone}")
        if found(gone) or open_table(path).count_rows() != before - 1:
            result.append(f"handle {number}: the delete left {found(gone)}")
    except Exception:
        result.append(f"loud: delete {number}")`

func staleRig(t *testing.T, release, defaults string) *rig {
	db := lancetest.LanceDB(t, release)
	r := newRig(t, db.Create(t, tablePath(t), lancetest.Spec{Rows: 1000, RowsPerFragment: 100}), "cooldown: 0, "+defaults)
	r.Run(t, "lancedb.held = []", nil)
	return r
}

// hold opens handles on the latest version that never refresh.
func (r *rig) holdHandles() {
	r.Run(r.t, "lancedb.held.append((open_table(path), open_table(path)))", nil)
}

// expectRightWrites returns how many of the writes failed loudly.
func (r *rig) expectRightWrites() (loud int) {
	r.t.Helper()
	var findings []string
	r.Run(r.t, staleWrites, &findings)
	for _, finding := range findings {
		if strings.HasPrefix(finding, "loud") {
			loud++
		} else {
			r.t.Error(finding)
		}
	}
	return loud
}

func TestAStaleHandleBelowAHoleWritesRightly(t *testing.T) {
	retainers := map[string]struct {
		defaults string
		retain   func(*rig)
	}{
		"inherited": {"", func(*rig) {}},
		"tagged":    {pruning, func(r *rig) { r.With(lancetest.Lance(r.t)).Tag(r.t, "release", 10) }},
		"forked":    {pruning, func(r *rig) { r.With(lancetest.Lance(r.t)).Branch(r.t, "trial", 10) }},
	}
	changes := map[string]func(*rig){
		"compaction": func(r *rig) { r.expectRuns(r.now(policy.Compact), policy.Compact) },
		"delete":     func(r *rig) { r.Delete(r.t, 150, 160) },
		"two deletes": func(r *rig) { // these take a seal
			r.Delete(r.t, 150, 160)
			r.Delete(r.t, 250, 260)
		},
		"delete and compaction": func(r *rig) {
			r.Delete(r.t, 150, 160)
			r.now(policy.Compact)
		},
	}
	for why, retainer := range retainers {
		for what, change := range changes {
			t.Run(why+"/"+what, func(t *testing.T) {
				r := staleRig(t, "0.40.0", "compact: {enabled: false}, "+retainer.defaults)
				r.holdHandles()
				retainer.retain(r)
				r.pass()
				change(r)
				for range 4 {
					r.Append(t, 1)
				}
				r.ahead = 8 * day
				r.expectRuns(r.pass(), policy.Prune)
				if !slices.Contains(r.versions(), 10) || r.expectRightWrites() > 0 {
					t.Fatalf("a write failed, though its version should stay; versions: %v", r.versions())
				}
			})
		}
	}
}

func TestWitnessesStayFewAndEveryHandleStaysSafe(t *testing.T) {
	r := staleRig(t, "0.40.0", "prune: {cooldown: 0}")
	r.holdHandles()
	r.pass()
	var most [2]struct{ versions, bytes int64 }
	for round := range 16 {
		r.Delete(t, 900+round, 901+round)
		r.holdHandles()
		r.expectRuns(r.now(policy.Compact), policy.Compact)
		r.holdHandles()
		r.Append(t, 1)
		r.Append(t, 1)
		r.ahead += 8 * day
		r.pass()
		half := &most[round/8]
		half.versions = max(half.versions, int64(len(r.versions())))
		half.bytes = max(half.bytes, r.diskUse())
	}
	// Ten are inherited and two are the latest. A seal comes on top of those, and there is one witness.
	if most[1].versions > 14 || most[1].bytes > most[0].bytes*11/10 {
		t.Errorf("the disk is not bounded: %+v, with versions %v", most, r.versions())
	}
	r.Check(t)
	r.expectRightWrites()
	if got := r.versions(); !slices.Equal(got[:10], []uint64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}) {
		t.Fatalf("versions: %v", got)
	}
}

// Lance 15 needs no witness of rows, but each of these still misleads it.
func TestAStaleHandleMeetsAPrunedChangeOfIndicesOrSchema(t *testing.T) {
	for change, write := range map[string]string{
		`d.create_scalar_index("text", "INVERTED", name="fts_idx")`: `h.create_scalar_index("text", "INVERTED", name="fts_idx")`,

		`lance.write_dataset(pa.table({"other": ["x"]}), path, mode="overwrite")`: `h.insert(rows(500, 510))`,
		`d.insert(rows(500, 510))`: `h.add_columns({"twice": "id * 2"})`,
	} {
		r := create(t, lancetest.Spec{Rows: 100, Indices: []string{"fts"}}, onlyDeleting+", oldest_client: 15")
		r.pass()
		r.Run(t, "lance.stale, d = lance.dataset(path), lance.dataset(path)\n"+change, nil)
		for i := range 3 {
			r.SetConfig(t, "key", fmt.Sprint(i))
		}
		r.ahead = 8*day + time.Hour
		r.expectRuns(r.pass(), policy.Prune)
		err := lancetest.Lance(t).Try("h = lance.stale\n"+write, nil, nil)
		if err == nil || !strings.Contains(err.Error(), "transaction") {
			t.Errorf("after %s, %s gave %v", change, write, err)
		}
	}
}
