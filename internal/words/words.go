// Package words spells values for people.
package words

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Span prints a duration as the policy file would have it.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	if d >= day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	if d > 10*time.Second {
		d = d.Round(time.Second)
	}
	s := d.Round(time.Millisecond).String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// Bytes prints a size.
func Bytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// Count prints a number with its noun.
func Count[N int | int64](n N, noun string) string { return english.Plural(int(n), noun, "") }

// Closest returns the first of known that name may be a slip for, or "".
func Closest(name string, known []string) string {
	for _, candidate := range known {
		if len(name) < 64 && levenshtein.ComputeDistance(strings.ToLower(name), candidate) <= 2 {
			return candidate
		}
	}
	return ""
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Command joins arguments so that a shell reads them back as they are.
func Command(args ...string) string {
	quoted := slices.Clone(args)
	for i, arg := range args {
		if !plainWord.MatchString(arg) {
			quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
