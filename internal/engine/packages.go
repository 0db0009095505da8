package engine

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// PinnedRay is the Ray release that is installed unless another is chosen.
const PinnedRay = "2.61.0"

// locks has the hashes of every package. "make locks" writes them.
//
//go:embed locks/*.txt
var locks embed.FS

// Locked returns the pylance releases that install from a list of hashes, one for each line, oldest first.
func Locked() []string {
	files, _ := fs.Glob(locks, "locks/pylance-*.txt")
	var releases []string
	for _, file := range files {
		releases = append(releases, strings.TrimSuffix(strings.TrimPrefix(file, "locks/pylance-"), ".txt"))
	}
	slices.SortFunc(releases, compareLines)
	return releases
}

// Packages names the releases in an environment. Ray is empty without it.
type Packages struct {
	Lance string `json:"lance"`
	Ray   string `json:"ray,omitempty"`
}

// exact puts the release that we have hashes for in place of a bare line, such as "8", and checks the rest.
func (p Packages) exact() (Packages, error) {
	for _, release := range Locked() {
		its, _ := lineOf(release)
		if p.Lance == its.String() {
			p.Lance = release
		}
	}
	if p.Ray != "" && !releasePattern.MatchString(p.Ray) {
		return p, fmt.Errorf("%q is not a Ray release; give the cluster's, such as %s", p.Ray, PinnedRay)
	}
	return p, checkDrivable(p.Lance)
}

// requirement is one package with all that it needs.
type requirement struct {
	name, version string
	// list is in pip's format. It has hashes if locked.
	list   []byte
	locked bool
}

// lanceRequirement takes a release, or a line for its newest.
func lanceRequirement(version string) requirement {
	wanted := requirement{name: "pylance", version: version}
	own, err := locks.ReadFile("locks/pylance-" + version + ".txt")
	switch {
	case err == nil:
		common, _ := locks.ReadFile("locks/common.txt")
		wanted.list = slices.Concat(common, own)
		wanted.locked = true
	case releasePattern.MatchString(version):
		wanted.list = []byte("pylance==" + version + "\nnumpy\n")
	default:
		wanted.list = []byte("pylance==" + version + ".*\nnumpy\n")
	}
	return wanted
}

func rayRequirement(version string) requirement {
	if version == PinnedRay {
		list, _ := locks.ReadFile("locks/ray.txt")
		return requirement{name: "Ray", version: version, list: list, locked: true}
	}
	return requirement{name: "Ray", version: version, list: []byte("ray[client]==" + version + "\n")}
}
