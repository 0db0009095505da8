package actions

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

func target(t *testing.T, path string) Target {
	t.Helper()
	e := engine.New(engine.Options{Timeout: 5 * time.Minute, Idle: time.Minute}, zap.NewNop())
	t.Cleanup(e.Close)
	reader := table.Open(store.Open(path))
	snap, err := reader.Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return Target{Table: reader, Snapshot: snap, Engine: e}
}

func deferredTable(t *testing.T) *lancetest.Table {
	tb := lancetest.Lance(t).Create(t, filepath.Join(lancetest.TempDir(t), "t.lance"),
		lancetest.Spec{Rows: 600, RowsPerFragment: 200, Indices: []string{"btree", "fts", "ivf_flat"}})
	tb.Compact(t, true, 0, 1)
	return tb
}

func TestTheDropIsRefusedWhileOneSegmentIsBehind(t *testing.T) {
	tb := deferredTable(t)
	r := &remapper{Target: target(t, tb.Path)}
	expectRefusal := func(index string) {
		t.Helper()
		if err := r.drop(t.Context()); !errors.Is(err, errBehind) || !strings.Contains(err.Error(), index) {
			t.Fatalf("got %v, want a refusal that names %s", err, index)
		}
		tb.Check(t)
	}
	expectRefusal("_idx")

	tb.RebuildIndex(t, "btree_idx")
	tb.RebuildIndex(t, "ivf_flat_idx")
	tb.Append(t, 10)
	var stored []uint32
	tb.Run(t, `import lance
result = [sorted(i.segments[0].fragment_ids) for i in lance.dataset(path).describe_indices() if i.name == "fts_idx"][0]`, &stored)
	if len(stored) != 2 || stored[0] != 2 {
		t.Fatalf("the bitmap %v was not cleaned of the old fragments", stored)
	}
	expectRefusal("fts_idx")

	result, err := Do(t.Context(), r.Target, plan.Remap{})
	if err != nil || result.Figures["segments_rebuilt"] != 1 || target(t, tb.Path).Snapshot.Reuse != nil {
		t.Fatalf("got %+v, %v", result, err)
	}
	tb.Check(t)
}

func TestARemapYieldsToANewerDeferredCompaction(t *testing.T) {
	tb := deferredTable(t)
	planned := target(t, tb.Path)
	tb.Compact(t, true)
	if _, err := Do(t.Context(), planned, plan.Remap{}); !errors.Is(err, engine.ErrConflict) {
		t.Fatalf("got %v", err)
	}
	tb.Check(t)
}

func TestADropOntoAStaleSegmentIsMended(t *testing.T) {
	tb := deferredTable(t)
	r := &remapper{Target: target(t, tb.Path), rebuilt: map[uuid.UUID]bool{}}
	r.translate = auxiliaries(r.Snapshot)
	done, err := r.Engine.DropReuse(t.Context(), r.at(r.Snapshot), r.Snapshot.SegmentIDs())
	if err != nil || len(tb.Problems(t)) == 0 {
		t.Fatalf("an early drop should lose rows; got %v", err)
	}
	if err := r.mend(t.Context(), done.Version); err != nil {
		t.Fatal(err)
	}
	tb.Check(t)
}

// The first rebuild takes the vanished fragment out of the index. With the delete pruned, that casts doubt on the later segment.
func TestARemapEndsThoughAWriterHasEmptiedACompactedFragment(t *testing.T) {
	tb := lancetest.Lance(t).Create(t, filepath.Join(lancetest.TempDir(t), "t.lance"),
		lancetest.Spec{Rows: 800, RowsPerFragment: 200, Indices: []string{"btree"}})
	tb.Compact(t, true, 0, 1)
	tb.Compact(t, true, 2, 3)
	tb.Append(t, 10)
	tb.Optimize(t, 0)
	tb.Delete(t, 0, 400)
	tb.SetConfig(t, "any", "commit")
	tb.Cleanup(t)
	result, err := Do(t.Context(), target(t, tb.Path), plan.Remap{})
	if err != nil || target(t, tb.Path).Snapshot.Reuse != nil {
		t.Fatalf("got %+v, %v", result, err)
	}
	tb.Check(t)
}
