package daemon

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/pass"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/state"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return noon.Add(time.Duration(n) * time.Minute) }

func rulesOf(t *testing.T, defaults string) *policy.Rules {
	t.Helper()
	file := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(file, []byte("tables: [{path: /t}]\ndefaults: {"+defaults+"}"), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := policy.Load(file, nil)
	if err != nil {
		t.Fatal(err)
	}
	return config.Rules("/t")
}

func lookAt(at time.Time, rules *policy.Rules, backlog int64, steps ...policy.Step) look {
	return look{time: at, rules: rules, report: pass.Report{
		Looking: 1, Table: table.Summary{Version: 1, UnindexedRows: backlog, Fragments: int(backlog)}, Plan: policy.Plan{Steps: steps},
	}}
}

func expectState(t *testing.T, s *tableStatus, at time.Time, want api.State, problem string) {
	t.Helper()
	if got, problems := s.state(at, want == api.Paused); got != want || !strings.Contains(strings.Join(problems, "\n"), problem) {
		t.Errorf("at %s: %s %q, want %s %q", at.Format(time.TimeOnly), got, problems, want, problem)
	}
}

func TestAnErrorThatNamesItsFixIsNotPutDownToDamage(t *testing.T) {
	for _, text := range []string{"no; upgrade the application to Lance 8", "too many open files; raise LimitNOFILE"} {
		s := &tableStatus{}
		l := lookAt(noon, rulesOf(t, ""), 0, policy.Step{Action: policy.Compact, Run: true})
		l.failures = []state.Failure{{Key: "compact", Since: noon, Attempt: plan.Attempt{Error: text}}}
		s.update(l)
		problems := s.problems(minute(60), false)
		if len(problems) != 1 || strings.Contains(problems[0], "verify") {
			t.Errorf("got %q", problems)
		}
	}
}

func TestALostRaceIsNotPutDownToDamage(t *testing.T) {
	for _, conflict := range []bool{false, true} {
		s := &tableStatus{}
		l := lookAt(noon, rulesOf(t, ""), 0, policy.Step{Action: policy.Compact, Run: true})
		l.failures = []state.Failure{{Key: "compact", Since: noon, Attempt: plan.Attempt{Error: "no", Conflict: conflict}}}
		s.update(l)
		problems := s.problems(minute(60), false)
		if len(problems) != 1 || strings.Contains(problems[0], "verify") == conflict || strings.Contains(problems[0], "pause") != conflict {
			t.Errorf("after a conflict (%t): %q", conflict, problems)
		}
	}
}

func TestAnActionMayFailForThreeCadences(t *testing.T) {
	s, rules := &tableStatus{}, rulesOf(t, "")
	l := lookAt(noon, rules, 0, policy.Step{Action: policy.Prune, Run: true})
	l.failures = []state.Failure{{Key: "prune", Since: noon, Attempt: plan.Attempt{Error: "disk on fire"}}}
	s.update(l)
	expectState(t, s, minute(29), api.Waiting, "")
	expectState(t, s, minute(31), api.Unhealthy, "prune has not succeeded since it first failed at 2026-01-01 12:00:00 UTC: disk on fire")
	expectState(t, s, minute(31), api.Paused, "")

	l.report.Steps[0].Run = false // another program did the work
	s.update(l)
	expectState(t, s, minute(31), api.OK, "")

	l.failures = []state.Failure{{Key: plan.IndexKey("a/b"), Since: noon, Attempt: plan.Attempt{Retry: minute(60)}}}
	s.update(l)
	expectState(t, s, minute(4), api.Unhealthy, `optimize_indices of "a/b" has not succeeded`)
	expectState(t, s, minute(64), api.OK, "") // never tried again, so it was dropped
}

func TestWorkThatNeverStartsIsUnhealthy(t *testing.T) {
	s := &tableStatus{}
	s.update(lookAt(noon, rulesOf(t, ""), 0, policy.Step{Action: policy.Prune, Run: true, Next: minute(10)}))
	expectState(t, s, minute(129), api.Waiting, "")
	expectState(t, s, minute(131), api.Unhealthy, "prune has been due since")

	s = &tableStatus{health: health{lockedSince: noon}}
	expectState(t, s, minute(119), api.Waiting, "")
	expectState(t, s, minute(121), api.Unhealthy, "locked")
}

func TestATableThatCannotBeReadIsUnhealthyUntilItCan(t *testing.T) {
	s, good := &tableStatus{}, lookAt(noon, rulesOf(t, ""), 7)
	s.update(good)
	s.update(look{time: noon, err: errors.New("permission denied")})
	if expectState(t, s, noon, api.Unhealthy, "permission denied"); s.summary.Fragments != 7 {
		t.Error("the last known figures were lost")
	}
	s.update(good)
	expectState(t, s, noon, api.OK, "")
}

func TestOnlyARisingFloorIsAGrowingBacklog(t *testing.T) {
	rising := func(m int) int64 { return int64(1000 + 100*m + 5000*(m%2)) }
	for name, test := range map[string]struct {
		defaults string
		action   policy.Action
		backlog  func(minute int) int64
		waits    time.Duration
		problem  string
	}{
		"rows outrun the indexer":     {"", policy.OptimizeIndices, rising, 0, "unindexed rows keep growing"},
		"fragments outrun compaction": {"", policy.Compact, rising, 0, "fragments keep growing"},
		"ever higher peaks":           {"", policy.OptimizeIndices, func(m int) int64 { return int64(1000 + 1000*m*(m%2)) }, 0, ""},
		"a slight drift":              {"", policy.OptimizeIndices, func(m int) int64 { return int64(1000 + m) }, 0, ""},
		"it has caught up since":      {"", policy.OptimizeIndices, func(m int) int64 { return rising(m % 56) }, 0, ""},
		"waiting for a window":        {"", policy.OptimizeIndices, rising, 5 * time.Hour, ""},
		"an index is left out":        {"optimize_indices: {index_names: [a]}", policy.OptimizeIndices, rising, 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s, rules := &tableStatus{}, rulesOf(t, test.defaults)
			for m := range 60 {
				s.update(lookAt(minute(m), rules, test.backlog(m),
					policy.Step{Action: test.action, Run: true, Next: minute(m).Add(test.waits)}))
				if m < 30 {
					expectState(t, s, minute(m), api.Waiting, "")
				}
			}
			if test.problem == "" {
				expectState(t, s, minute(60), api.Waiting, "")
			} else {
				expectState(t, s, minute(60), api.Unhealthy, test.problem)
			}
		})
	}
}
