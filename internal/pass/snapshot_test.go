package pass

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

// lastOfEach returns the last tag in each of the latest periods.
func lastOfEach(taken []plan.Snapshot, count int, period func(time.Time) string) (tags []string) {
	last := map[string]plan.Snapshot{}
	for _, s := range taken {
		if s.Time.After(last[period(s.Time)].Time) {
			last[period(s.Time)] = s
		}
	}
	periods := slices.Sorted(maps.Keys(last))
	for _, name := range periods[len(periods)-count:] {
		tags = append(tags, last[name].Tag)
	}
	return tags
}

func TestNinetyDaysKeepTheSnapshotsThatThePolicyNames(t *testing.T) {
	const settings = "snapshots: {daily: 7, weekly: 4, monthly: 3}, prune: {keep: 1h}"
	zone, err := time.LoadLocation("Europe/Berlin")
	must(t, err)
	r := create(t, lancetest.Spec{Rows: 10}, settings)
	restart := func() {
		r.setPolicy(settings)
		r.runner.Config.Location = zone
	}
	restart()
	r.Tag(t, "lancekeeper-mine", 1)

	var taken []plan.Snapshot
	rows := map[string]int{}
	// Just after midnight, an hour's error would be another day. Summer time starts on the way.
	passOn := func(n int) Report {
		r.ahead = time.Until(time.Date(time.Now().Year()+1, time.February, 1+n, 0, 20, 0, 0, zone))
		report := r.pass()
		for _, s := range plan.Snapshots(r.snapshot()) {
			if rows[s.Tag] == 0 {
				rows[s.Tag] = r.Rows()
				taken = append(taken, s)
			}
		}
		return report
	}
	const quietDays = 4
	for n := range 90 {
		if n < 80 || n >= 80+quietDays {
			r.Append(t, 1)
		}
		passOn(n)
		switch n {
		case 30:
			restart()
		case 50:
			r.runner.State, err = state.Open(t.Context(), t.TempDir())
			must(t, err)
			defer r.runner.State.Close()
			restart()
		case 70:
			before := r.snapshot().Tags
			passOn(n - 20)
			if !maps.Equal(before, r.snapshot().Tags) {
				t.Fatalf("a clock that went back changed the tags from %v to %v", before, r.snapshot().Tags)
			}
		}
	}
	if len(taken) != 90-quietDays {
		t.Errorf("%d snapshots were taken", len(taken))
	}

	want := slices.Concat([]string{"lancekeeper-mine"},
		lastOfEach(taken, 7, func(t time.Time) string { return t.In(zone).Format(time.DateOnly) }),
		lastOfEach(taken, 4, func(t time.Time) string {
			_, week := t.In(zone).ISOWeek()
			return fmt.Sprintf("%02d", week)
		}),
		lastOfEach(taken, 3, func(t time.Time) string { return t.In(zone).Format("01") }))
	slices.Sort(want)
	got := slices.Sorted(maps.Keys(r.snapshot().Tags))
	if !slices.Equal(got, slices.Compact(want)) {
		t.Fatalf("kept %q\nwant %q", got, want)
	}
	if versions := r.versions(); len(versions) > 2*len(got)+3 {
		t.Errorf("%d tags keep the versions %v", len(got), versions)
	}
	for _, s := range plan.Snapshots(r.snapshot()) {
		undo, err := r.runner.PlanRestore(t.Context(), r.Path, s.Tag)
		must(t, err)
		verdict, err := r.runner.Restore(t.Context(), undo, false)
		must(t, err)
		var whole bool
		r.Run(t, fmt.Sprintf(`result = lance.dataset(path).to_table().sort_by("id") == rows(0, %d)`, rows[s.Tag]), &whole)
		if !whole || len(verdict.Problems) > 0 {
			t.Errorf("%s did not come back with its %d rows: %+v", s.Tag, rows[s.Tag], verdict)
		}
	}
}

func TestOurOwnRewritesAreNoReasonForASnapshot(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 100, RowsPerFragment: 50}, "snapshots: {hourly: 5}")
	r.expectRuns(r.pass(), policy.Snapshot)
	r.now(policy.Compact)
	r.ahead = 2 * time.Hour
	r.expectRuns(r.pass())
}

func TestARestoreUndoesNoWriteThatWasNotShown(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 10}, "")
	r.Append(t, 5)
	undo, err := r.runner.PlanRestore(t.Context(), r.Path, "1")
	must(t, err)
	r.Append(t, 5)
	_, err = r.runner.Restore(t.Context(), undo, false)
	if err == nil || undo.Writes != 1 {
		t.Fatalf("got %v after the plan %+v", err, undo)
	}
	r.Check(t)
}
