package policy

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const minutesPerDay = 24 * 60

var windowPattern = regexp.MustCompile(`^(\d{1,2}):([0-5]\d) ?[-–] ?(\d{1,2}):([0-5]\d)$`)

// Window is a daily stretch of wall-clock time, in minutes after midnight. It
// may run past midnight. A nil window is always open.
type Window struct{ from, to int }

func parseWindow(s string) (*Window, error) {
	if strings.EqualFold(s, "any") {
		return nil, nil
	}
	parts := windowPattern.FindStringSubmatch(s)
	if parts != nil {
		w := Window{minuteOfDay(parts[1], parts[2]), minuteOfDay(parts[3], parts[4])}
		if w.from < minutesPerDay && w.to <= minutesPerDay && w.from != w.to {
			return &w, nil
		}
	}
	return nil, fmt.Errorf(`%q is not a window; write two different times of day such as "22:00-05:00", or any`, s)
}

func minuteOfDay(hour, minute string) int {
	hours, _ := strconv.Atoi(hour)
	minutes, _ := strconv.Atoi(minute)
	return hours*60 + minutes
}

func (w *Window) String() string {
	return fmt.Sprintf("%02d:%02d-%02d:%02d", w.from/60, w.from%60, w.to/60, w.to%60)
}

// Contains reports whether the window is open at t.
func (w *Window) Contains(t time.Time) bool {
	if w == nil {
		return true
	}
	minute := t.Hour()*60 + t.Minute()
	if w.from < w.to {
		return minute >= w.from && minute < w.to
	}
	return minute >= w.from || minute < w.to
}

// Opening returns the first moment from t on at which both windows are open,
// and zero if they never are. Walking the minutes is right across clock changes.
func (w *Window) Opening(t time.Time, other *Window) time.Time {
	for range 3 * minutesPerDay {
		if w.Contains(t) && other.Contains(t) {
			return t
		}
		t = t.Truncate(time.Minute).Add(time.Minute)
	}
	return time.Time{}
}
