package lance

import (
	"cmp"
	"strconv"
	"strings"
)

// OldestEngine is the first release that can be an engine.
const OldestEngine Release = "0.39"

// Line returns the part of a release that its formats depend on: "8" of 8.0.1, and "0.39" of 0.39.0.
func (r Release) Line() Release {
	if r.Major() > 0 {
		return Release(strconv.Itoa(r.Major()))
	}
	return Release("0." + strconv.Itoa(r.minor()))
}

func (r Release) minor() int {
	_, rest, _ := strings.Cut(string(r), ".")
	return Release(rest).Major()
}

// Compare orders releases by their lines.
func (r Release) Compare(other Release) int {
	if r.Major() == 0 && other.Major() == 0 {
		return cmp.Compare(r.minor(), other.minor())
	}
	return cmp.Compare(r.Major(), other.Major())
}

// Precedes reports whether other is the line right after r's.
func (r Release) Precedes(other Release) bool { return other.Major() == r.Major()+1 }

// OldestWithStandIn is the first line for which StandIn has an answer.
const OldestWithStandIn Release = "13"

var harmless = map[Release]Release{OldestWithStandIn: "15", "14": "15"}

// StandIn returns a newer line that "make test-clients" shows to be harmless as the engine for r's clients, or "".
func (r Release) StandIn() Release { return harmless[r.Line()] }

// KnowsFormat reports whether the release can use an index version. It drops an index of any other with its next commit.
// Where the parameters choose the version, we know only the usual one.
func (r Release) KnowsFormat(family string, format int, stableRowIDs bool) bool {
	switch {
	case r.Major() >= Newest:
		return true
	case family == FullText && r.Has(ThirdTextFormat):
		return format <= 3
	case family == FullText && r.Has(SecondTextFormat):
		return format <= 2
	}
	return format <= r.UsualFormat(family, stableRowIDs)
}

// HasUsualFormat reports whether all indices of a family that one release builds have the same version.
func HasUsualFormat(family string) bool {
	_, listed := formats[family]
	return listed && family != Vector
}
