package plan_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan"
	"lancekeeper/policy"
)

// rulesOf takes the inside of a one-line defaults mapping.
func rulesOf(t testing.TB, defaults string) *policy.Rules {
	t.Helper()
	return rulesIn(t, "UTC", defaults)
}

func rulesIn(t testing.TB, zone, defaults string) *policy.Rules {
	t.Helper()
	file := filepath.Join(t.TempDir(), "policy.yaml")
	err := os.WriteFile(file, []byte("timezone: "+zone+"\ndefaults: {"+defaults+"}\ntables: [/t]\n"), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	config, err := policy.Load(file, nil)
	if err != nil {
		t.Fatal(err)
	}
	rules := config.Rules("/t")
	rules.StaleHandles = false // the golden plans cover that
	return rules
}

// input has all that a pass could gather.
func (s scene) input() plan.Input {
	rules := s.rules()
	in := plan.Input{
		Table: s.snapshot(), History: &plan.History{}, Settings: &rules.Settings, Request: rules.Request,
		Engine: lance.Release(s.text("engine", "15.0.0")), Now: noon, Unrecorded: s.lines["unrecorded"] != nil,
		Progress: plan.Progress{Done: actionsOf(s.words("done")), Asked: s.words("asked")},
	}
	err := json.Unmarshal([]byte("{"+s.text("history", "")+"}"), in.History)
	if err != nil {
		s.t.Fatal(err)
	}
	in.Proof = &plan.Proof{Unsafe: s.text("unsafe", "")}
	if in.Proof.Unsafe == "" {
		in.Proof.Commits = s.commits(in.Table)
	}
	in.Garbage = &plan.Garbage{}
	in.Garbage.Orphans, in.Garbage.Committed = s.orphans()
	if s.lines["copying"] != nil {
		in.Copy = &plan.Copy{Sign: s.text("copying", ""), Until: noon.AddDate(0, 0, 7)}
	}
	if s.lines["volume"] != nil {
		_, volume := options(s.text("volume", ""))
		in.Volume = &plan.Volume{Bytes: s.number(volume["free"]), Inodes: s.number(volume["inodes"]), MinFree: s.number(volume["min"])}
	}
	in.Pruner = lance.Release(s.text("pruner", ""))
	in.NoEngine = s.text("no-engine", "")
	in.Signs = &plan.Signs{Tantivy: s.lines["tantivy"] != nil}
	if s.lines["backfill"] != nil {
		in.Signs.Backfill = s.ago(s.text("backfill", ""))
	}
	in.History.Observe(in.Table, in.Progress, noon)
	return in
}

func (s scene) decide() outcome {
	decided := plan.Decide(s.input())
	o := outcome{decided.Public(), map[policy.Action][]string{}}
	for _, d := range decided.Decisions {
		lines := workText(d.Work)
		if d.Runs() && d.Urgency == plan.FollowUp {
			lines = append(lines, "starts no cooldown")
		}
		if !d.Serves.IsZero() {
			lines = append(lines, "serves its schedule")
		}
		o.work[d.Action] = lines
	}
	return o
}

func workText(work plan.Work) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	switch work := work.(type) {
	case plan.Compact:
		add("groups %s, defer %t, lean %t", groupText(work.Groups), work.Defer, work.Lean)
		if work.Apart || work.Carried < len(work.Groups) {
			add("apart %t, deletes carried onto the last %d", work.Apart, work.Carried)
		}
	case plan.DescribeIndices:
		return workText(work.CreateIndices)
	case plan.CreateIndices:
		for _, b := range work.Builds {
			add("%s %s on %s %v, ask %t, empty %t, parts %d, keep %d", b.Name, b.Type, b.Column, b.Params, b.Ask, b.Empty, b.Parts, b.Keep)
		}
	case plan.OptimizeIndices:
		for _, w := range work.Indices {
			add("%s: merge %d (%d optional), retrain %t, alone %t, %d stop words",
				w.Name, w.Merge, w.Optional, w.Retrain, w.Alone, len(w.StopWords))
		}
	case plan.RebuildIndices:
		add("rebuild %v", work.Names)
	case plan.Remap:
		add("distrust versions %t, store the stop words of %d", work.Distrust, len(work.StopWords))
		if len(work.Translate) > 0 {
			add("translate %d", len(work.Translate))
		}
	case plan.Prune:
		add("versions %v, rate %d", work.Versions, work.Rate)
		if work.Seal != nil {
			add("seal fragments %v in place of versions %v", work.Seal.Fragments, work.Seal.Versions)
		}
	case plan.Retag:
		add("tag %q, remove %v", work.Name, work.Remove)
	case plan.Sweep:
		var numbers []byte
		for _, dir := range work.Dirs {
			numbers = append(numbers, dir.UUID[15])
		}
		add("directories %d, rate %d", numbers, work.Rate)
	}
	return lines
}
