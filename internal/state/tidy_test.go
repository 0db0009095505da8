package state

import (
	"testing"
	"time"

	"lancekeeper/internal/plan"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestATableThatStaysGoneIsForgotten(t *testing.T) {
	s, ctx, start := mustOpen(t, t.TempDir()), t.Context(), time.Now()
	uris := []string{"/gone", "/back", "/here"}
	for _, uri := range uris {
		history := &plan.History{FirstVersion: 5, Attempts: map[string]plan.Attempt{"prune": {Failures: 1}}}
		save(t, s, Update{URI: uri, History: history, Run: &Run{URI: uri}})
		check(t, s.AddSample(ctx, uri, Sample{Time: start}))
		check(t, s.SetPaused(ctx, uri, true))
	}
	expect := func(day int, missing map[string]bool, forgotten string) {
		t.Helper()
		check(t, s.Tidy(ctx, start.AddDate(0, 0, day), func(uri string) bool { return missing[uri] }))
		for _, uri := range uris {
			for i, kept := range []bool{
				firstVersion(t, s, uri) == 5, len(must(s.Runs(ctx, uri, 9))) == 1, len(must(s.Samples(ctx, uri, 9))) == 1,
				len(must(s.Failures(ctx, uri))) == 1, must(s.Pauses(ctx)).Covers(uri),
			} {
				if kept == (uri == forgotten) {
					t.Errorf("day %d, %s: record %d kept = %v", day, uri, i, kept)
				}
			}
		}
	}
	both := map[string]bool{"/gone": true, "/back": true}
	expect(0, both, "")
	expect(29, map[string]bool{"/gone": true}, "")
	expect(31, both, "/gone")
}

func TestAllTablesTogetherAreBounded(t *testing.T) {
	s, ctx := mustOpen(t, t.TempDir()), t.Context()
	for i, uri := range []string{"/a", "/b", "/c", "/d"} {
		save(t, s, Update{URI: uri, History: &plan.History{}, Run: &Run{URI: uri}})
		check(t, s.AddSample(ctx, uri, Sample{Time: time.Unix(int64(i), 0)}))
	}
	check(t, s.tidy(ctx, time.Now(), func(string) bool { return false }, 2, 3))
	runs := must(s.Runs(ctx, "", 9))
	if len(runs) != 2 || runs[1].URI != "/c" || len(must(s.Samples(ctx, "/a", 9))) != 0 || len(must(s.Samples(ctx, "/b", 9))) != 1 {
		t.Fatalf("kept %+v", runs)
	}
}

func TestOldSamplesAreThinnedOut(t *testing.T) {
	s, start := mustOpen(t, t.TempDir()), time.Unix(1000*3600, 0)
	for i := range 8 * 6 {
		check(t, s.AddSample(t.Context(), "/t", Sample{Time: start.Add(time.Duration(i) * 10 * time.Minute)}))
	}
	if samples := must(s.Samples(t.Context(), "/t", -1)); len(samples) != 5+3*6+1 {
		t.Fatalf("%d samples", len(samples))
	}
	for i := range keptSamples + 1 {
		check(t, s.AddSample(t.Context(), "/t", Sample{Time: start.AddDate(0, 0, 1+i)}))
	}
	if samples := must(s.Samples(t.Context(), "/t", -1)); len(samples) != keptSamples {
		t.Fatalf("%d samples", len(samples))
	}
}

func TestAFailureDatesFromTheFirstInARow(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	for i, step := range []struct{ failures, since int }{{1, 0}, {2, 0}, {0, -1}, {1, 3}} {
		history := &plan.History{Attempts: map[string]plan.Attempt{"prune": {Failures: step.failures}, "sweep": {}}}
		save(t, s, Update{URI: "/t", History: history, Run: &Run{URI: "/t", End: time.Unix(int64(i), 0)}})
		since := -1
		for _, failure := range must(s.Failures(t.Context(), "/t")) {
			since = int(failure.Since.Unix())
		}
		if since != step.since {
			t.Errorf("after run %d: failing since %d, want %d", i, since, step.since)
		}
	}
}

func firstVersion(t *testing.T, s *Store, uri string) uint64 {
	t.Helper()
	history, _, err := s.History(t.Context(), uri, "")
	if err != nil {
		t.Fatal(err)
	}
	return history.FirstVersion
}
