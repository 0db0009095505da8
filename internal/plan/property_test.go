package plan_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"lancekeeper/internal/plan"
	"lancekeeper/internal/table"
)

// seeded makes a run repeatable, unless -rapid.seed asks for another.
func seeded(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("20261"); err != nil {
			t.Fatal(err)
		}
	}
}

func anyPolicy(t *rapid.T) string {
	pick := func(name string, values ...string) string {
		return name + ": " + rapid.SampledFrom(values).Draw(t, name)
	}
	return fmt.Sprintf("%s, %s, compact: {%s, %s, %s, %s}, optimize_indices: {%s, %s}, remap: {%s}",
		pick("cooldown", "0", "1m", "1h"), pick("oldest_client", "8", "15"),
		pick("min_small_fragments", "2", "3", "8"), pick("deleted_ratio", "0", "0.1", "0.9"),
		pick("target_size", "64KiB", "8MiB", "512MiB"), pick("defer_index_remap", "auto", "true", "false"),
		pick("min_unindexed_rows", "1", "1000"), pick("max_segments", "1", "2", "8"), pick("max_reuse_versions", "1", "8"))
}

func anyRows(t *rapid.T) int64 {
	return 1 + rapid.Int64Range(0, 1<<rapid.IntRange(0, 20).Draw(t, "scale")).Draw(t, "rows")
}

// churn makes random writes and passes, some with an append during each step.
func churn(t *rapid.T, k *keeper) {
	for range rapid.IntRange(1, 120).Draw(t, "events") {
		switch event := rapid.IntRange(0, 19).Draw(t, "event"); {
		case event < 10 || len(k.Fragments) == 0:
			k.append(anyRows(t))
		case event < 14:
			at := rapid.IntRange(0, len(k.Fragments)-1).Draw(t, "fragment")
			k.delete(at, min(anyRows(t), k.Fragments[at].Live()))
		case event == 14 && len(k.Indices) < 4:
			k.createIndex([]string{table.BTree, table.Vector, table.ZoneMap, table.FullText}[len(k.Indices)])
		default:
			if k.now = k.now.Add(time.Minute); event > 17 {
				k.meanwhile = func() { k.append(10) }
			}
			k.pass(t)
			k.meanwhile = nil
		}
	}
}

func TestEveryCompactionGainsAndPassesReachAFixedPoint(t *testing.T) {
	seeded(t)
	rapid.Check(t, func(r *rapid.T) {
		k := &keeper{model: newModel(rapid.SampledFrom([]int64{8, 1000, mib}).Draw(r, "row bytes")), rules: rulesOf(t, anyPolicy(r))}
		if rapid.Bool().Draw(r, "segments record their size") {
			k.weights = usualWeights
		}
		k.before = func(step plan.Decision) {
			for _, group := range groupsOf(step) {
				if len(group) < 2 && group[0].Deleted == 0 {
					r.Fatalf("%s: a group leaves as many fragments and deleted rows", step.Reason)
				}
			}
		}
		churn(r, k)
		rows, _ := k.Rows()

		// With the writers gone, the planner's own alarms must run out.
		for passes := 0; ; passes++ {
			ran, left := k.pass(r)
			if len(ran) == 0 && left.Next.IsZero() {
				break
			}
			if passes == 40 {
				r.Fatalf("still at work after %d passes: %+v\n%s", passes, left, layout(&k.Snapshot))
			}
			if k.now = k.now.Add(time.Second); len(ran) == 0 {
				k.now = left.Next
			}
		}
		k.now = k.now.AddDate(1, 0, 0)
		if ran, _ := k.pass(r); len(ran) > 0 {
			r.Fatalf("work became due without an alarm: %+v", ran)
		}
		if got := k.Summary(); got.Rows != rows || got.UnindexedRows != 0 || got.ReuseVersions != 0 {
			r.Fatalf("%d rows ended as %+v", rows, got)
		}
	})
}

func TestEqualBatchesAreIndexedCloseToTheOptimum(t *testing.T) {
	for segments, optimum := range map[int]float64{4: 8.0, 8: 4.3} {
		rules := rulesOf(t, fmt.Sprintf("compact: {enabled: false}, optimize_indices: {max_segments: %d}", segments))
		k := &keeper{model: newModel(100), rules: rules}
		k.createIndex(table.BTree)
		for range 1000 {
			k.append(1000)
			k.now = k.now.Add(time.Minute)
			k.pass(t)
		}
		if times := float64(k.indexed) / (1000 * 1000 * 100); times > 1.1*optimum {
			t.Errorf("with %d segments each byte is indexed %.1f times, and the optimum is %.1f", segments, times, optimum)
		}
	}
}
