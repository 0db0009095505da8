package daemon

import (
	"fmt"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

func TestALastingProblemIsLoggedOnceThoughItsFiguresChange(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	all := newStatuses(nil, state.Pauses{}, nil, zap.New(core))
	record := func(n int, index string) {
		reason := fmt.Sprintf("%d deleted rows (%d.5 MiB) under %q cannot be reclaimed; pause the writers for %ds", n, n, index, n)
		l := lookAt(minute(n), rulesOf(t, ""), 0, policy.Step{Action: policy.Compact, Alert: true, Reason: reason})
		l.report.Warnings = []string{reason}
		all.recordLook("/t", l)
	}
	for n := 5; n < 15; n++ {
		record(n, "index-1")
	}
	if logs.Len() != 2 {
		t.Errorf("want one alert and one warning, got %v", logs.All())
	}
	logs.TakeAll()
	record(15, "index-2")
	if logs.Len() != 2 {
		t.Errorf("those of another index are news, but got %v", logs.All())
	}
}
