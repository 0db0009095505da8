package policy_test

import (
	"encoding/json"
	"fmt"

	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// decide puts a scene to the planner, with all that a pass could gather.
func (s scene) decide() outcome {
	snap := s.snapshot()
	h := &policy.History{}
	err := json.Unmarshal([]byte("{"+s.text("history", "")+"}"), h)
	if err != nil {
		s.t.Fatal(err)
	}
	h.Engine = table.Release(s.text("engine", "15.0.0"))
	h.Done = actionsOf(s.words("done"))
	h.Asked = s.words("asked")
	h.Unsafe = s.text("unsafe", "")
	if h.Unsafe == "" {
		h.Commits = s.commits(snap)
	}
	snap.Orphans, h.Committed = s.orphans()
	h.Unrecorded = s.lines["unrecorded"] != nil
	if s.lines["copying"] != nil {
		h.Copying = &policy.Copying{Sign: s.text("copying", ""), Until: noon.AddDate(0, 0, 7)}
	}
	if s.lines["volume"] != nil {
		_, volume := options(s.text("volume", ""))
		h.Volume = &policy.Volume{Bytes: s.number(volume["free"]), Inodes: s.number(volume["inodes"]), MinFree: s.number(volume["min"])}
	}
	h.Observe(snap, noon)
	o := outcome{policy.Decide(snap, h, s.rules(), noon), map[policy.Action][]string{}}
	for _, step := range o.Steps {
		if step.Run {
			o.work[step.Action] = workText(step)
		}
		if !step.Serves.IsZero() {
			o.work[step.Action] = append(o.work[step.Action], "serves its schedule")
		}
	}
	return o
}

func workText(step policy.Step) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	switch step.Action {
	case policy.Compact:
		add("groups %s, defer %t, lean %t", groupText(step.Groups), step.Defer, step.Lean)
	case policy.CreateIndex:
		for _, b := range step.Builds {
			add("%s %s on %s %v, ask %t, empty %t, parts %d, keep %d", b.Name, b.Type, b.Column, b.Params, b.Ask, b.Empty, b.Parts, b.Keep)
		}
	case policy.OptimizeIndices:
		for _, w := range step.Indices {
			add("%s: merge %d (%d optional), retrain %t, alone %t, %d stop words", w.Name, w.Merge, w.Optional, w.Retrain, w.Alone, len(w.StopWords))
		}
	case policy.Remap:
		add("distrust versions %t, store the stop words of %d", step.OldWriter, len(step.Indices))
	case policy.Prune:
		add("versions %v, rate %d", step.Versions, step.DeleteRate)
		if step.Seal != nil {
			add("seal fragments %v in place of versions %v", step.Seal.Fragments, step.Seal.Versions)
		}
	case policy.Sweep:
		var numbers []byte
		for _, dir := range step.Dirs {
			numbers = append(numbers, dir.UUID[15])
		}
		add("directories %d, rate %d", numbers, step.DeleteRate)
	}
	if step.Rider {
		add("starts no cooldown")
	}
	return lines
}
