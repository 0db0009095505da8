package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// ticks lists the times at which a schedule fires within some days.
func ticks(t *testing.T, zone, schedule, from string, days int, layout string) string {
	t.Helper()
	config := mustLoad(t, t.TempDir(), fmt.Sprintf("timezone: %s\ntriggers: {rescan: %q}\ntables: [/t]", zone, schedule))
	start, err := time.ParseInLocation(time.DateOnly, from, config.Location)
	if err != nil {
		t.Fatal(err)
	}
	// A daemon asks at any time, and not only at a tick.
	var found []string
	end := start.AddDate(0, 0, days)
	for now := start; now.Before(end); now = now.Add(7 * time.Minute) {
		next := config.Rescan.Next(now)
		if !next.After(now) {
			t.Fatalf("%s: after %s comes %s", schedule, now, next)
		}
		if next.Before(end) {
			found = append(found, next.Format(layout))
		}
	}
	return strings.Join(slices.Compact(found), ", ")
}

func TestAScheduleRunsOnceOnTheDaysWhenClocksChange(t *testing.T) {
	for _, c := range []struct{ zone, schedule, from, want string }{
		{"Europe/Berlin", "30 2 * * *", "2026-03-28", "28 02:30+01, 29 03:00+02"},
		{"Europe/Berlin", "0,30 2,3 29 3 *", "2026-03-28", "29 03:00+02, 29 03:30+02"},
		{"Europe/Berlin", "30 2 * * *", "2026-10-25", "25 02:30+02, 26 02:30+01"},
		{"America/New_York", "30 2 * * *", "2026-03-08", "08 03:00-04, 09 02:30-04"},
		{"America/New_York", "30 1 * * *", "2026-11-01", "01 01:30-04, 02 01:30-05"},
		{"America/Santiago", "@daily", "2026-09-05", "06 01:00-03"},
		{"Australia/Lord_Howe", "15 2 * * *", "2026-10-04", "04 02:30+11, 05 02:15+11"},
		{"UTC", "CRON_TZ=Europe/Berlin 30 2 * * *", "2026-03-29", "29 01:00+00, 30 00:30+00"},
	} {
		got := ticks(t, c.zone, c.schedule, c.from, 2, "02 15:04-07")
		if got != c.want {
			t.Errorf("%q in %s: got %s, want %s", c.schedule, c.zone, got, c.want)
		}
	}
	hourly := ticks(t, "Europe/Berlin", "30 * * * *", "2026-10-25", 1, "15:04-07")
	if !strings.Contains(hourly, "01:30+02, 02:30+02, 02:30+01, 03:30+01") {
		t.Errorf("an hourly schedule has a gap: %s", hourly)
	}
}

func TestWeekdaySevenIsSunday(t *testing.T) {
	for field, want := range map[string]string{
		"7": "Sun", "0": "Sun", "7-7": "Sun", "1,7": "Mon, Sun", "5-7": "Fri, Sat, Sun", "Sat-7": "Sat, Sun", "sat-sun": "Sat, Sun",
		"1-7/2": "Mon, Wed, Fri, Sun", "2-7/2": "Tue, Thu, Sat", "2,6-7": "Tue, Sat, Sun", "0-7": "Mon, Tue, Wed, Thu, Fri, Sat, Sun",
	} {
		got := ticks(t, "UTC", "0 3 * * "+field, "2026-06-01", 7, "Mon")
		if got != want {
			t.Errorf("%s: got %s, want %s", field, got, want)
		}
	}
	for _, field := range []string{"8", "5-8", "8-7", "1-7/0", "x-7"} {
		_, err := loadIn(t, t.TempDir(), "tables: [/t]\ntriggers: {rescan: '0 3 * * "+field+"'}")
		if err == nil || !strings.Contains(err.Error(), "not a schedule") {
			t.Errorf("%s: %v", field, err)
		}
	}
}
