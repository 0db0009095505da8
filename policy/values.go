package policy

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a minimal host has no zone files

	"github.com/dustin/go-humanize"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/parse"
)

// kind is a type of value. Values are read from their text, whatever YAML
// would make of it, so that a flag and a key mean the same.
type kind[V any] struct {
	name  string
	parse func(*node) (V, error)
}

func scalar[V any](name string, read func(string) (V, error)) kind[V] {
	return kind[V]{name, func(n *node) (value V, err error) {
		if n.shape != scalarNode {
			return value, fmt.Errorf("expected a single value (%s), not %s", name, n.shape)
		}
		return read(strings.TrimSpace(n.text))
	}}
}

var (
	duration         = scalar("duration", parseDuration)
	positiveDuration = scalar("duration", func(s string) (time.Duration, error) {
		d, err := parseDuration(s)
		if err == nil && d == 0 {
			err = errors.New("must be more than zero")
		}
		return d, err
	})
	sizeOrZero = scalar("size", func(s string) (int64, error) {
		if s == "0" {
			return 0, nil
		}
		return parseSize(s)
	})
	size       = scalar("size", parseSize)
	ratio      = scalar("ratio", parseRatio)
	boolean    = scalar("boolean", parseBool)
	timeWindow = scalar("window", parseWindow)
	schedule   = scalar("schedule", parseSchedule)
	release    = scalar("release", parseRelease)
	natsURL    = scalar("url", parseNATSURL)
	names      = kind[[]string]{"names", parseNames}

	text = scalar("text", func(s string) (string, error) {
		if s == "" {
			return "", errors.New("is empty; give a value or remove the key")
		}
		return s, nil
	})
	deferral = scalar("mode", func(s string) (DeferMode, error) {
		if strings.EqualFold(s, "auto") {
			return DeferAuto, nil
		}
		on, err := parseBool(s)
		if err != nil {
			return "", fmt.Errorf("%q is not auto, true or false", s)
		}
		return DeferMode(strconv.FormatBool(on)), nil
	})
	timezone = scalar("timezone", func(s string) (*time.Location, error) {
		location, err := time.LoadLocation(s)
		if err != nil || s == "" {
			return nil, fmt.Errorf("%q is not a time zone; write a name such as Europe/Berlin or UTC", s)
		}
		return location, nil
	})
	subject = scalar("subject", func(s string) (string, error) {
		if !subjectPattern.MatchString(s) {
			return "", fmt.Errorf("%q is not a NATS subject; use dot-separated words without spaces or wildcards", s)
		}
		return s, nil
	})
	formatVersion = scalar("integer", func(s string) (int64, error) {
		if s != "1" {
			return 0, fmt.Errorf("this lancekeeper reads version 1, not %q; correct it or upgrade lancekeeper", s)
		}
		return 1, nil
	})

	subjectPattern  = regexp.MustCompile(`^[^\s.*>]+(\.[^\s.*>]+)*$`)
	numberPattern   = regexp.MustCompile(`^[\d.]+$`)
	durationPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([a-z]+) ?`)
	sizePattern     = regexp.MustCompile(`^\d+(\.\d+)? ?[A-Za-z]+$`)
	releasePattern  = regexp.MustCompile(`^v?(\d{1,4})(\.\d+){0,2}$`)
	integerPattern  = regexp.MustCompile(`^(0|[1-9]\d*(_\d+)*)$`)

	durationUnits = map[string]time.Duration{
		"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": day, "w": week,
		"sec": time.Second, "second": time.Second, "seconds": time.Second,
		"min": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"hour": time.Hour, "hours": time.Hour, "day": day, "days": day, "week": week, "weeks": week,
	}
)

// maxCount leaves room to multiply a count without overflow.
const maxCount = 1 << 48

func count(least int64) kind[int64] {
	return scalar("integer", func(s string) (int64, error) {
		n, err := strconv.ParseInt(strings.ReplaceAll(s, "_", ""), 10, 64)
		if err != nil || !integerPattern.MatchString(s) || n < least {
			return 0, fmt.Errorf("%q is not a whole number of at least %d", s, least)
		}
		return min(n, maxCount), nil
	})
}

func parseDuration(s string) (time.Duration, error) {
	if s == "0" {
		return 0, nil
	}
	if numberPattern.MatchString(s) {
		return 0, fmt.Errorf("%s has no unit; write %[1]ss for seconds, %[1]sm for minutes, %[1]sh for hours or %[1]sd for days", s)
	}
	var total float64
	for rest := s; ; {
		m := durationPattern.FindStringSubmatch(rest)
		if m == nil || durationUnits[m[2]] == 0 {
			return 0, fmt.Errorf("%q is not a duration; write one such as 90s, 10m, 1.5h or 7d", s)
		}
		n, _ := strconv.ParseFloat(m[1], 64)
		total += n * float64(durationUnits[m[2]])
		rest = rest[len(m[0]):]
		if rest == "" {
			break
		}
	}
	if total > float64(200*365*day) {
		return 0, fmt.Errorf("%q is over 200 years; to switch an action off, set enabled: false", s)
	}
	return time.Duration(math.Round(total)), nil
}

func parseSize(s string) (int64, error) {
	if numberPattern.MatchString(s) {
		// A large bare number can only be bytes. A small one was probably meant as MB.
		n, err := strconv.ParseInt(s, 10, 64)
		if err == nil && n >= 1<<16 {
			return n, nil
		}
		return 0, fmt.Errorf("%s has no unit; write %[1]sMiB, %[1]sGiB or %[1]sB", s)
	}
	n, err := humanize.ParseBytes(s)
	if err != nil || !sizePattern.MatchString(s) || n == 0 || n > math.MaxInt64 {
		return 0, fmt.Errorf("%q is not a size above zero; write one such as 512MiB or 2GB", s)
	}
	return int64(n), nil
}

func parseRatio(s string) (float64, error) {
	digits, percent := strings.CutSuffix(s, "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if percent {
		n /= 100
	}
	if err != nil || !(n >= 0 && n <= 1) {
		return 0, fmt.Errorf("%q is not a share from 0 to 1; write one such as 0.1 or 10%%", s)
	}
	return n, nil
}

func parseBool(s string) (value bool, err error) {
	value, ok := parse.Bool(s)
	if !ok {
		return false, fmt.Errorf("%q is not true or false", s)
	}
	return value, nil
}

// isOff is for a key that takes either a value or "off". There, 0 could be a port or a minute.
func isOff(s string) bool {
	on, ok := parse.Bool(s)
	return ok && !on && s != "0"
}

func parseRelease(s string) (lance.Release, error) {
	m := releasePattern.FindStringSubmatch(s)
	if m == nil {
		return "", fmt.Errorf(`%q is not a Lance release; write one such as "13" (Lance's number, not LanceDB's)`, s)
	}
	return lance.Release(strings.TrimPrefix(s, "v")).Line(), nil
}

// parseNATSURL never repeats its input, which may hold a password.
func parseNATSURL(s string) (string, error) {
	servers, ok := parse.NATSServers(s)
	if !ok || len(servers) == 0 {
		return "", errors.New("is not a NATS address; write one such as nats://127.0.0.1:4222")
	}
	return s, nil
}

// parseNames takes a list, or one value with commas as a flag has it.
func parseNames(n *node) ([]string, error) {
	var list []string
	if n.shape == scalarNode {
		for name := range strings.SplitSeq(n.text, ",") {
			list = append(list, strings.TrimSpace(name))
		}
	}
	for _, item := range n.items {
		list = append(list, item.text)
	}
	for _, name := range list {
		if name == "" {
			return nil, errors.New("has an entry that is not a name")
		}
	}
	if n.shape == mapNode {
		return nil, errors.New("expected a list of names, such as [id_idx, body_idx]")
	}
	return list, nil
}
