package policy

import (
	"fmt"
	"time"

	"github.com/robfig/cron/v3"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/words"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
)

// Settings are the values of a table's keys.
type Settings struct {
	Location *time.Location
	// UsualCooldown is for the actions that have none of their own.
	UsualCooldown time.Duration
	Observing     bool
	// OldestClient is a line of Lance, and empty unless set.
	OldestClient lance.Release
	// Python is the application's own interpreter, and empty unless set.
	Python string
	// StaleHandles is false if every handle of the application refreshes before it builds an index.
	StaleHandles bool
	Heavy        struct {
		Over   int64
		Window *Window
	}
	Timing  map[Action]*Timing
	Indices []Index
	ActionSettings

	// origins says where each key that is not built in was set. It is for messages alone.
	origins map[string]string
}

// Timing holds the keys that every action takes. Each pointer is nil unless set.
type Timing struct {
	Disabled bool
	Cooldown *time.Duration
	Window   *Window
	Schedule cron.Schedule
}

func builtIn(location *time.Location) *Rules {
	s := Settings{
		Location: location, UsualCooldown: time.Minute, StaleHandles: true, ActionSettings: builtInActionSettings(),
		Timing: map[Action]*Timing{}, origins: map[string]string{},
	}
	s.Heavy.Over = 256 << 20
	for _, action := range Actions {
		s.Timing[action] = &Timing{}
		if actionRows[action].cooldown != 0 {
			s.Timing[action].Cooldown = new(actionRows[action].cooldown)
		}
	}
	return &Rules{Settings: s}
}

// CooldownOf is the least time between two runs of an action.
func (s *Settings) CooldownOf(action Action) time.Duration {
	own := s.Timing[action].Cooldown
	if own != nil {
		return *own
	}
	return s.UsualCooldown
}

// Origin names a key together with the line that set it.
func (s *Settings) Origin(key string) string {
	where, ok := s.origins[key]
	if !ok {
		where = "built in"
	}
	return key + " (" + where + ")"
}

// ShortSetting is a value that could delete files from under a reader or a running build.
type ShortSetting struct {
	Action    Action
	Key, Text string
}

// ShortRetention lists those that the user has not vouched for.
func (s *Settings) ShortRetention() []ShortSetting {
	var found []ShortSetting
	check := func(action Action, name string, value, floor time.Duration, allowed bool) {
		if value >= floor || allowed {
			return
		}
		key := string(action) + "." + name
		text := fmt.Sprintf("%s is %s, and under %s files can vanish while still in use; raise it or set %s.allow_short_retention: true",
			key, words.Span(value), words.Span(floor), action)
		found = append(found, ShortSetting{action, key, text})
	}
	check(Prune, "keep", s.Prune.Keep, 10*time.Minute, s.Prune.AllowShortRetention)
	check(Sweep, "empty_after", s.Sweep.EmptyAfter, 10*time.Minute, s.Sweep.AllowShortRetention)
	check(Sweep, "expired_after", s.Sweep.ExpiredAfter, day, s.Sweep.AllowShortRetention)
	return found
}

// ParseDuration reads a duration as the policy file spells it.
func ParseDuration(text string) (time.Duration, error) { return parseDuration(text) }
