package plan_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"lancekeeper/internal/plan"
	"lancekeeper/internal/table"
)

const benchRowBytes = 1130

// benchSizes follows the segments of the benchmark's table. Each has its own model or vocabulary.
func benchSizes(kind string, covered int64) int64 {
	rows := float64(covered) / benchRowBytes
	switch kind {
	case table.BTree:
		return int64(20e3 + 16.5*rows)
	case table.Vector:
		return int64(330e3 + 19*rows)
	}
	return int64(60*rows + 3e6*(1-math.Exp(-rows/17_000)))
}

// busyTable takes the benchmark's writes, for any number of rounds.
type busyTable struct {
	*keeper
	upsert bool
	random *rand.Rand
	writes int
	// written is by upkeep, and fragments adds up those that each round leaves.
	written   int64
	fragments int
	// recorded counts the compactions that are added to the reuse index.
	recorded int
}

func runBusyTable(t *testing.T, upsert bool, rounds int) *busyTable {
	k := &keeper{model: newModel(benchRowBytes), rules: rulesOf(t, "oldest_client: 15, cooldown: 4s")}
	b := &busyTable{keeper: k, upsert: upsert, random: rand.New(rand.NewPCG(1, 2))}
	k.sizes = benchSizes
	k.append(500_000)
	k.createIndex(table.BTree, table.FullText, table.Vector)
	k.meanwhile = func() {
		if b.random.IntN(10) == 0 {
			b.write()
		}
	}
	k.before = b.note
	for round := 1; round <= rounds; round++ {
		for b.writes < 10*round {
			b.write()
		}
		k.now = k.now.Add(4 * time.Second)
		k.pass(t)
		b.fragments += len(k.Fragments)
	}
	for _, bytes := range k.indexBytes {
		b.written += bytes
	}
	return b
}

func (b *busyTable) write() {
	if b.upsert {
		b.deleteAnywhere(b.random, 190)
		b.history.Deletes = []time.Time{b.now, b.now}
	}
	b.append(200)
	b.writes++
}

func (b *busyTable) note(d plan.Decision) {
	switch work := d.Work.(type) {
	case plan.Remap:
		b.written += d.Cost.Written
	case plan.Compact:
		b.written += d.Cost.Written
		if work.Defer && b.named(work.Groups[0][0]) {
			b.recorded++
		}
	}
}

// The runs are up to ten times the benchmark's, so that no rule can be fitted to where that ends.
func TestABusyTableIsNotKeptAtItsLimitOfFragments(t *testing.T) {
	for _, c := range []struct {
		upsert bool
		rounds int
		// perByte bounds what upkeep writes for each byte of the writer's.
		perByte float64
	}{{false, 100, 3}, {false, 300, 4}, {false, 1000, 4.5}, {true, 100, 10}, {true, 1000, 10.5}} {
		b := runBusyTable(t, c.upsert, c.rounds)
		perByte := float64(b.written) / float64(b.writes*200*benchRowBytes)
		t.Logf("upsert=%t, %d rounds: %.2f bytes a byte, %d fragments on average, %d compactions in the reuse index",
			c.upsert, c.rounds, perByte, b.fragments/c.rounds, b.recorded)
		if perByte > c.perByte || b.fragments/c.rounds > 25 || b.recorded > c.rounds/6 {
			t.Error("that is too much")
		}
	}
}
