package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/plan"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

func stepOf(plan policy.Plan, action policy.Action) policy.Step {
	return plan.Steps[slices.IndexFunc(plan.Steps, func(s policy.Step) bool { return s.Action == action })]
}

func TestDecide(t *testing.T) {
	const optimize, compact, never = policy.OptimizeIndices, policy.Compact, time.Duration(0)
	appends := func(rows ...int64) func(*keeper) { return func(k *keeper) { k.append(rows...) } }
	tried := func(attempt plan.Attempt, rows ...int64) func(*keeper) {
		return func(k *keeper) { k.append(rows...); k.attempted(string(optimize), attempt) }
	}
	deletes := func(rows int64) func(*keeper) { return func(k *keeper) { k.delete(0, rows) } }
	indexed := func(fragments int) func(*keeper) {
		return func(k *keeper) {
			k.Indices = nil
			k.append(slices.Repeat([]int64{2000}, fragments)...)
			k.createIndex(table.BTree)
		}
	}
	recently := plan.Attempt{End: noon.Add(-20 * time.Second)}
	for _, c := range []struct {
		name, policy string
		change       func(*keeper)
		action       policy.Action
		run          bool
		reason       string
		next         time.Duration
	}{
		{"at the threshold", "", appends(1000), optimize, true, "1,000 unindexed rows", never},
		{"under the threshold", "", appends(999), optimize, false, "under 1000", 10 * time.Minute},
		{"in a cooldown", "", tried(recently, 1000), optimize, false, "cooling down", 40 * time.Second},
		{"an action's own cooldown", "cooldown: 1h, optimize_indices: {cooldown: 20s}", tried(recently, 1000), optimize, true, "", never},
		{"after a failure", "", tried(plan.Attempt{Failures: 1, Retry: noon.Add(time.Hour), Error: "disk"}, 1000),
			optimize, false, "after: disk", time.Hour},
		{"inside a window", `optimize_indices: {window: "11:00-12:01"}`, appends(1000), optimize, true, "", never},
		{"outside a window", `optimize_indices: {window: "22:00-05:00"}`, appends(1000),
			optimize, false, "outside the window", 10 * time.Hour},
		{"a schedule ahead", `optimize_indices: {schedule: "5 12 * * *"}`, appends(1), optimize, false, "under 1000", 5 * time.Minute},
		{"disabled", "optimize_indices: {enabled: false}", appends(1000), optimize, false, "disabled", never},
		{"observing", "observe_only: true", appends(1000), optimize, false, "only observing", never},

		{"seven small fragments", "", appends(1, 1, 1, 1, 1, 1, 1), compact, false, "no run of them", never},
		{"eight small fragments", "", appends(1, 1, 1, 1, 1, 1, 1, 1), compact, true, "rewrite 8 fragments", never},
		{"fresh fragments ahead of indexing", "", appends(500, 500), compact, true, "ahead of indexing", never},
		{"fresh fragments wait for indexing", "", tried(recently, 1000, 1000, 1000, 1, 1, 1, 1, 1, 1, 1, 1),
			compact, false, "index update", 40 * time.Second},
		{"32 indexed fragments", "", indexed(32), compact, false, "no run of them", never},
		{"33 indexed fragments", "", indexed(33), compact, true, "rewrite 33 fragments", never},
		{"8 indexed fragments and a threshold", "compact: {min_small_fragments: 8}", indexed(8),
			compact, true, "rewrite 8 fragments", never},
		{"at deleted_ratio", "", deletes(100_000), compact, false, "no run of them", never},
		{"past deleted_ratio", "", deletes(100_001), compact, true, "dropping 100,001 deleted rows", never},
		{"a heavy job", `heavy: {over: 256MiB, window: "13:00-14:00"}`, deletes(200_000),
			compact, false, "waits for the window", time.Hour},
		{"a light job", `heavy: {over: 256MiB, window: "13:00-14:00"}`, appends(500, 500), compact, true, "", never},
		{"deleted rows under a large index", "oldest_client: 13", deletes(200_000), compact, true, "defer the remap", never},
		{"deferral with an old client", "oldest_client: 8, compact: {defer_index_remap: true}", deletes(200_000),
			compact, true, "oldest_client is before", never},
	} {
		t.Run(c.name, func(t *testing.T) {
			k := &keeper{model: newModel(1000), rules: rulesOf(t, c.policy)}
			k.append(1_000_000)
			k.createIndex(table.BTree)
			c.change(k)
			plan := k.decide()
			checkPlan(t, plan, k.now)
			step, next := stepOf(plan, c.action), time.Time{}
			if c.next != never {
				next = noon.Add(c.next)
			}
			if step.Run != c.run || !strings.Contains(step.Reason, c.reason) || !step.Next.Equal(next) {
				t.Errorf("run: %t, reason: %q, next: %s", step.Run, step.Reason, step.Next)
			}
		})
	}
}

func TestAWindowFollowsTheTimeZoneAcrossAClockChange(t *testing.T) {
	k := &keeper{model: newModel(1000), rules: rulesIn(t, "Europe/Berlin", `compact: {window: "04:00-05:00"}`)}
	k.now = time.Date(2026, 3, 28, 12, 0, 0, 0, time.UTC) // that night the clocks go forward
	k.append(1, 1, 1, 1, 1, 1, 1, 1)
	if got, want := stepOf(k.decide(), policy.Compact).Next, time.Date(2026, 3, 29, 2, 0, 0, 0, time.UTC); !got.Equal(want) {
		t.Errorf("the window opens at %s, want %s", got.UTC(), want)
	}
}

func TestABigFragmentIsNeverRewrittenForTinyAppends(t *testing.T) {
	k := &keeper{model: newModel(1000), rules: rulesOf(t, "optimize_indices: {min_unindexed_rows: 1, max_segments: 1}")}
	k.append(100_000)
	k.createIndex(table.BTree)
	for range 100 {
		k.append(10)
		k.now = k.now.Add(5 * time.Minute)
		k.pass(t)
	}
	if k.Fragments[0].ID != 0 || len(k.Fragments) > 3 {
		t.Fatal(layout(&k.Snapshot))
	}
}

func TestRefusals(t *testing.T) {
	for want, change := range map[string]func(*keeper){
		"engine install --lance-version 16.0.1": func(k *keeper) { k.history.NewestWriter = "16.0.1" },
		"bit 40":                                func(k *keeper) { k.Flags = 1 << 40 },
		"index version 9":                       func(k *keeper) { k.Indices[0].Segments[0].Format = 9 },
	} {
		k := &keeper{model: newModel(1000), rules: rulesOf(t, "")}
		k.createIndex(table.BTree)
		k.append(5000)
		change(k)
		plan := k.decide()
		if !strings.Contains(plan.Refused, want) || !strings.Contains(plan.Refused, "engine install") || len(plan.Steps) > 0 {
			t.Errorf("want a refusal with %q: %+v", want, plan)
		}
	}
}
