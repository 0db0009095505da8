package engine

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
)

// line is a series of Lance releases that read each other's tables: a major, or before 1.0 a minor.
type line struct{ major, minor int }

var (
	oldestLine = line{minor: 39}
	// oldestDefault is the first that can prune chosen versions, and say beforehand what it would remove.
	oldestDefault = line{major: 13}

	releasePattern = regexp.MustCompile(`^\d+\.\d+\.\d+[0-9a-z.]*$`)
	linePattern    = regexp.MustCompile(`^(?:0\.(\d{1,6})|([1-9]\d{0,5}))(?:\.|$)`)
)

func lineOf(release string) (line, error) {
	parts := linePattern.FindStringSubmatch(release)
	if parts == nil {
		return line{}, fmt.Errorf("%q is not a Lance release", release)
	}
	minor, _ := strconv.Atoi(parts[1])
	major, _ := strconv.Atoi(parts[2])
	return line{major: major, minor: minor}, nil
}

func (l line) String() string {
	if l.major == 0 {
		return "0." + strconv.Itoa(l.minor)
	}
	return strconv.Itoa(l.major)
}

func (l line) compare(other line) int {
	return cmp.Or(cmp.Compare(l.major, other.major), cmp.Compare(l.minor, other.minor))
}

func (l line) has(release string) bool {
	its, err := lineOf(release)
	return err == nil && its == l
}

func compareLines(a, b string) int {
	first, _ := lineOf(a)
	second, _ := lineOf(b)
	return first.compare(second)
}

func canBeDefault(release string) bool { return compareLines(release, oldestDefault.String()) >= 0 }

func checkDrivable(release string) error {
	its, err := lineOf(release)
	if err != nil || !releasePattern.MatchString(release) {
		return fmt.Errorf("%q is not a pylance release; give one such as %s", release, Pinned)
	}
	if its.compare(oldestLine) < 0 {
		return fmt.Errorf("pylance %s is too old: lancekeeper drives %s and later", release, oldestLine)
	}
	return nil
}
