package policy

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// cronError is the cron parser's refusal. Its cause repeats parts of the text.
type cronError struct {
	text  string
	cause error
}

func (e cronError) Error() string {
	return fmt.Sprintf(`%q is not a schedule (%v); write five cron fields such as "0 3 * * *", "@every 10m" or off`, e.text, e.cause)
}

// parseSchedule gives nil for "off".
func parseSchedule(s string) (cron.Schedule, error) {
	if isOff(s) {
		return nil, nil
	}
	every, ok := strings.CutPrefix(s, "@every ")
	if ok {
		d, err := parseDuration(strings.TrimSpace(every))
		if err == nil && d < time.Second {
			err = errors.New("a schedule cannot repeat more than once a second")
		}
		return cron.Every(d), err
	}
	parsed, err := parseCron(s)
	if err != nil {
		return nil, cronError{text: s, cause: err}
	}
	return parsed, nil
}

func parseCron(s string) (cron.Schedule, error) {
	fields := strings.Fields(s)
	// The cron parser panics on a time zone prefix with nothing after it.
	if strings.Contains(s, "TZ=") && len(fields) == 1 {
		return nil, errors.New("no times are given")
	}
	if len(fields) >= 5 {
		fields[len(fields)-1] = sundayAsZero(fields[len(fields)-1])
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	if parsed.Next(time.Unix(0, 0)).IsZero() {
		return nil, errors.New("that date never comes")
	}
	const everyHour = 1<<24 - 1
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok || spec.Hour&everyHour == everyHour { // a change of the clocks leaves these evenly spaced
		return parsed, nil
	}
	daily := wallSchedule{spec: *spec, zone: spec.Location}
	daily.spec.Location = time.UTC
	return daily, nil
}

var weekdayNames = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

// sundayAsZero rewrites a weekday field for the cron parser, whose week ends at
// 6. What it does not understand it leaves for the parser to refuse.
func sundayAsZero(field string) string {
	items := strings.Split(strings.ToLower(field), ",")
	for i, item := range items {
		days, stepText, stepped := strings.Cut(item, "/")
		if !stepped {
			stepText = "1"
		}
		from, to, ranged := strings.Cut(days, "-")
		if !ranged {
			to = from
		}
		first, err := strconv.Atoi(from)
		if err != nil {
			first = slices.Index(weekdayNames, from)
		}
		step, _ := strconv.Atoi(stepText)
		endsAtSeven := to == "7" || to == "sun" && first > 0
		if !endsAtSeven || first < 0 || first > 7 || step < 1 {
			continue
		}
		var list []string
		for weekday := first; weekday <= 7; weekday += min(step, 8) {
			list = append(list, strconv.Itoa(weekday%7))
		}
		items[i] = strings.Join(list, ",")
	}
	return strings.Join(items, ",")
}

// wallSchedule fires once for each time of day that it names, when the clock
// first reaches or passes it. The cron library loses a time that spring skips,
// and doubles one that autumn repeats.
type wallSchedule struct {
	// spec runs on readings of the clock, written as times in UTC.
	spec cron.SpecSchedule
	// zone is time.Local unless the expression names one.
	zone *time.Location
}

func (s wallSchedule) Next(after time.Time) time.Time {
	zone := s.zone
	if zone == time.Local {
		zone = after.Location()
	}
	reading := clockReading(after.In(zone))
	for {
		reading = s.spec.Next(reading)
		if reading.IsZero() {
			return reading
		}
		next := firstReached(reading, zone)
		if next.After(after) {
			return next.In(after.Location())
		}
	}
}

func clockReading(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

func firstReached(reading time.Time, zone *time.Location) time.Time {
	// Near a change of the clocks, Date may pick either side of it.
	t := time.Date(reading.Year(), reading.Month(), reading.Day(), reading.Hour(), reading.Minute(), reading.Second(), 0, zone)
	start, end := t.ZoneBounds()
	switch {
	case clockReading(t).After(reading):
		return start
	case clockReading(t).Before(reading):
		return end
	case start.IsZero():
		return t
	}
	_, formerOffset := start.Add(-time.Second).Zone()
	earlier := reading.Add(-time.Duration(formerOffset) * time.Second)
	if earlier.Before(start) {
		return earlier
	}
	return t
}
