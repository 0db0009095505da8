package plan_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"lancekeeper/internal/table"
)

func TestLightIndicesMergeEarlyWithinTheirAllowance(t *testing.T) {
	even := func(*rand.Rand) int64 { return 2000 }
	uneven := func(r *rand.Rand) int64 { return 10 << r.IntN(11) }
	for name, c := range map[string]struct {
		kind     string
		weight   float64
		graph    bool
		batch    func(*rand.Rand) int64
		segments int
		// written bounds the index bytes for each byte of new rows.
		written float64
	}{
		"vectors":                  {table.Vector, 0.02, false, even, 2, 0.5},
		"uneven batches":           {table.Vector, 0.02, false, uneven, 5, 0.5},
		"vectors as large as rows": {table.Vector, 0.9, false, even, 8, 4},
		"vectors of unknown size":  {table.Vector, 0, false, even, 8, 0},
		"a graph":                  {table.Vector, 0.02, true, even, 8, 0.1},
		"text":                     {table.FullText, 0.06, false, even, 4, 0.5},
		"a BTree":                  {table.BTree, 0.015, false, even, 2, 0.5},
	} {
		t.Run(name, func(t *testing.T) {
			k := &keeper{model: newModel(kib), rules: rulesOf(t, "compact: {enabled: false}, optimize_indices: {min_unindexed_rows: 1}")}
			k.weights = map[string]float64{c.kind: c.weight}
			k.append(300_000)
			k.createIndex(c.kind)
			if c.graph {
				k.Indices[0].Segments[0].Metadata = ivfHNSWPQ
			}
			random, most, added := rand.New(rand.NewPCG(5, 6)), 0, int64(0)
			for range 100 {
				rows := c.batch(random)
				k.append(rows)
				k.now = k.now.Add(time.Minute)
				k.pass(t)
				most, added = max(most, len(k.Indices[0].Segments)), added+rows*kib
			}
			if written := float64(k.indexBytes[c.kind]) / float64(added); most != c.segments || written > c.written {
				t.Errorf("up to %d segments for %.3f bytes a byte, want %d for at most %g", most, written, c.segments, c.written)
			}
		})
	}
}

func TestAnEarlyMergeNeverMakesRowsWaitForTheHeavyWindow(t *testing.T) {
	for window, segments := range map[string]int{"any": 2, "02:00-03:00": 3} {
		k := &keeper{model: newModel(kib), rules: rulesOf(t, `compact: {enabled: false}, heavy: {over: 3MiB, window: "`+window+`"}`)}
		k.weights = usualWeights
		k.append(300_000)
		k.createIndex(table.Vector)
		for range 2 {
			k.append(100_000)
			k.now = k.now.Add(time.Minute)
			k.pass(t)
		}
		if got := k.Summary(); got.UnindexedRows != 0 || got.Segments != segments {
			t.Errorf("with the window %s: %+v, want %d segments", window, got, segments)
		}
	}
}

func TestALargeTextIndexOnLance8IsMergedWholeInProportionAndWithinMaxDelay(t *testing.T) {
	for _, c := range []struct{ rows, merges int64 }{{2000, 10}, {1000, 10}, {10_000, 50}} {
		k := &keeper{model: newModel(kib), rules: rulesOf(t, "compact: {enabled: false}"), engine: "8.0.1"}
		k.Writer = "8.0.0"
		k.weights = usualWeights
		k.append(1_000_000)
		k.createIndex(table.FullText, table.BTree)
		k.Indices[0].Segments[0].Format = 1
		var merges, waited int64
		for range 100 {
			k.append(c.rows)
			k.now = k.now.Add(time.Minute)
			k.pass(t)
			waited++
			if k.Summary().UnindexedRows == 0 {
				merges++
				waited = 0
			}
			if behind, _ := k.Unindexed(k.Indices[1]); waited > 10 || behind > 0 {
				t.Fatalf("%d rows a minute: the text has waited %d minutes, and the BTree lacks %d rows", c.rows, waited, behind)
			}
		}
		if merges > c.merges {
			t.Errorf("%d rows a minute took %d whole merges", c.rows, merges)
		}
	}
}
