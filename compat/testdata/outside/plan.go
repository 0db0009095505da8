package main

import (
	"encoding/json"
	"time"

	"lancekeeper/policy"
)

func usePlans() {
	noon := time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	full := policy.Step{
		Action: policy.Compact, Run: true, Reason: "why", Rule: "where", Alert: true, Next: noon,
		Bytes: 1, Lacks: 2, Defer: true, Versions: []uint64{3, 4}, Inherited: 5,
		Indices: []policy.IndexWork{{Name: "a_idx", Merge: 6, Retrain: true}},
		Builds:  []policy.Build{{Name: "b_idx", Column: "b", Type: "fts", Params: map[string]any{"stem": true}, Ask: true}},
	}
	text := asJSON(policy.Plan{
		Steps: []policy.Step{{Action: policy.Prune}, full},
		Next:  noon, Held: "held", Refused: "refused", Warnings: []string{"warning"},
	})
	say("plan", text)

	var read policy.Plan
	check(json.Unmarshal([]byte(text), &read))
	due, found := read.Due()
	say("plan read", asJSON(read) == text, due.Action, found, due.Wanted(), read.Steps[0].Wanted())
}
