package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/table"
)

// workload is 1,000 rounds of five small commits and a pass, on a table that
// starts with one full fragment.
type workload struct {
	upsert, racing, deferred bool
	rowBytes                 int64
	indices                  []string
	weights                  map[string]float64
}

func (w workload) String() string {
	return fmt.Sprintf("upsert=%t,racing=%t,deferred=%t,row=%dB,%s",
		w.upsert, w.racing, w.deferred, w.rowBytes, strings.Join(w.indices, "+"))
}

// peaks holds the maxima of a run.
type peaks struct{ fragments, segments, reuse int }

func (w workload) run(t *testing.T) (p peaks, data, index float64) {
	const rounds, batch = 1000, 200
	k := &keeper{model: newModel(w.rowBytes), rules: rulesOf(t, "")}
	if w.deferred {
		k.rules = rulesOf(t, "oldest_client: 13")
	}
	k.weights = w.weights
	k.append(100_000)
	k.createIndex(w.indices...)
	random := rand.New(rand.NewPCG(1, 2))
	var written int64
	add := func() { k.append(batch); written += batch * w.rowBytes }
	if w.racing {
		k.meanwhile = add
	}
	for range rounds {
		for range 5 {
			if w.upsert {
				k.deleteAnywhere(random, batch)
			}
			add()
		}
		k.now = k.now.Add(time.Minute)
		k.pass(t)
		// Full fragments grow with the table, as they should.
		small := slices.DeleteFunc(slices.Clone(k.Fragments), func(f table.Fragment) bool {
			return f.LiveBytes() >= 256*mib || f.Live() >= 1<<20
		})
		p.fragments, p.reuse = max(p.fragments, len(small)), max(p.reuse, k.Reuse.Len())
		for _, x := range k.Indices {
			p.segments = max(p.segments, len(x.Segments))
		}
	}
	return p, float64(k.rewritten) / float64(written), float64(k.indexed) / float64(written) / float64(max(len(w.indices), 1))
}

// deleteAnywhere deletes rows chosen evenly from the whole table, ten at a time.
func (m *model) deleteAnywhere(random *rand.Rand, rows int64) {
	live, _ := m.Rows()
	for ; rows > 0; rows -= 10 {
		at, row := 0, random.Int64N(live)
		for ; row >= m.Fragments[at].Live(); at++ {
			row -= m.Fragments[at].Live()
		}
		if live -= 10; m.Fragments[at].Live() > 10 {
			m.Fragments[at].Deleted += 10
		} else {
			m.delete(at, 10)
		}
	}
}

// Left alone, each of these workloads ends with over 5,000 fragments, and
// merging everything each time would write each byte hundreds of times.
func TestUpkeepStaysBounded(t *testing.T) {
	for n, indices := range [][]string{nil, {table.BTree, table.FullText}, {table.BTree, table.ZoneMap}} {
		for variant := range 8 {
			w := workload{variant&1 != 0, variant&2 != 0, variant&4 != 0, []int64{100, 4 * kib}[(n+variant/2)%2], indices, nil}
			if w.deferred && indices == nil {
				continue
			}
			t.Run(w.String(), w.staysBounded)
		}
	}
}

// Indices that merge early are out of step, so compaction meets more boundaries.
func TestUpkeepStaysBoundedWithEarlyMerges(t *testing.T) {
	for variant := range 16 {
		w := workload{variant&1 != 0, variant&2 != 0, variant&4 != 0, []int64{100, 4 * kib}[variant/8],
			[]string{table.BTree, table.FullText, table.Vector}, usualWeights}
		t.Run(w.String(), w.staysBounded)
	}
}

func (w workload) staysBounded(t *testing.T) {
	most, data, index := w.run(t)
	if most.segments > 8 || most.reuse > 8 || most.fragments > 64 || data > 15 || index > 20 {
		t.Errorf("peaks %+v; each byte is rewritten %.1f times and indexed %.1f times", most, data, index)
	}
}
