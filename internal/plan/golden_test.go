package plan_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/plan"
	"lancekeeper/policy"
)

var record = flag.Bool("record", false, "write the golden plans anew")

var policyFile = regexp.MustCompile(`\([^()]*/policy\.yaml`)

func TestGoldenPlans(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatal("no golden plans", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var recorded []string
		for golden := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
			input, want, _ := strings.Cut(golden, "\n----\n")
			got := policyFile.ReplaceAllString(render(readScene(t, input).decide()), "(policy.yaml")
			if !strings.HasPrefix(input, "# ") || got != want && !*record {
				t.Errorf("%s:\n%s\n---- want\n%s\n---- got\n%s", file, input, want, got)
			}
			recorded = append(recorded, input+"\n----\n"+got+"\n")
		}
		if *record {
			err = os.WriteFile(file, []byte(strings.Join(recorded, "\n")), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func (s scene) rules() *policy.Rules {
	rules := rulesOf(s.t, s.text("policy", ""))
	rules.StaleHandles = s.lines["stale-handles"] != nil
	words, flags := options(s.text("request", ""))
	var err error
	switch {
	case len(words) == 0:
	case words[0] == "ignore-cooldown":
		rules.IgnoreCooldown()
	case words[0] == "only":
		rules.Only(actionsOf(words[1:])...)
	case flags["column"] != "":
		err = rules.Now(policy.CreateIndex, nil)
		if err == nil {
			err = rules.OneIndex(flags, nil)
		}
	default:
		err = rules.Now(policy.Action(words[0]), flags)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	return rules
}

func actionsOf(names []string) (actions []policy.Action) {
	for _, name := range names {
		actions = append(actions, policy.Action(name))
	}
	return actions
}

// outcome is a plan, with the work of each step that runs as the action will get it.
type outcome struct {
	policy.Plan
	work map[policy.Action][]string
}

func render(o outcome) string {
	var lines []string
	add := func(when bool, format string, args ...any) {
		if when {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	add(o.Refused != "", "refused: %s", o.Refused)
	add(o.Held != "", "held: %s", o.Held)
	for _, step := range o.Steps {
		var marks []string
		for _, mark := range []struct {
			when bool
			text string
		}{
			{step.Run, "RUN"}, {step.Wanted() && !step.Run, "WAIT"}, {step.Alert, "ALERT"},
			{!step.Next.IsZero(), "next in " + step.Next.Sub(noon).String()},
			{step.Bytes != 0, fmt.Sprint(step.Bytes, " bytes")}, {step.Lacks != 0, fmt.Sprint("lacks ", step.Lacks)},
			{step.Inherited != 0, fmt.Sprint(step.Inherited, " inherited")},
			{step.Witnesses != 0, fmt.Sprint(step.Witnesses, " witnesses")},
		} {
			if mark.when {
				marks = append(marks, mark.text)
			}
		}
		add(true, "%s [%s] %s", step.Action, strings.Join(marks, ", "), step.Reason)
		// The rule of an idle step is left out where it is the built-in one.
		add(step.Rule != "" && (step.Wanted() || step.Alert || !strings.HasSuffix(step.Rule, "(built in)")), "    rule: %s", step.Rule)
		for _, line := range o.work[step.Action] {
			add(true, "    %s", line)
		}
	}
	for _, warning := range o.Warnings {
		add(true, "warning: %s", warning)
	}
	add(!o.Next.IsZero(), "next look in %s", o.Next.Sub(noon).Round(time.Nanosecond))
	return strings.Join(lines, "\n")
}

func groupText(groups []plan.Group) string {
	var texts []string
	for _, group := range groups {
		first, last := group[0].ID, group[len(group)-1].ID
		texts = append(texts, fmt.Sprintf("%d..%d(%d)", first, last, len(group)))
	}
	return strings.Join(texts, " ")
}
