package policy

import (
	"path"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"lancekeeper/internal/store"
)

const tableSuffix = ".lance"

// namespaced matches the directory of a table in a LanceDB namespace, such as 1a2b3c4d_prod$audit.
var namespaced = regexp.MustCompile(`^[0-9a-f]{8}_(.+\$.+)$`)

// byName puts LanceDB's full name for a table in the place of its directory's.
func byName(uri string) string {
	dir, name := path.Split(uri)
	if strings.Contains(name, "$") { // far cheaper than the pattern, and asked several times for each look
		parts := namespaced.FindStringSubmatch(name)
		if parts != nil {
			return dir + parts[1]
		}
	}
	if name == tableSuffix {
		return uri
	}
	return strings.TrimSuffix(uri, tableSuffix)
}

// spellings returns all that a person may write to exclude a location, or a
// directory above it. To exclude too much loses nothing.
func spellings(uri string) []string {
	all := []string{uri}
	for location := range ancestors(uri) {
		named := byName(location)
		if named == location {
			continue
		}
		all = append(all, named)
		dir, name := path.Split(named)
		if namespaced.MatchString(path.Base(location)) {
			parts := strings.Split(name, "$")
			all = append(all, dir+strings.Join(parts, "/"), dir+parts[len(parts)-1])
		}
	}
	return all
}

// exclusion is one item of exclude.
type exclusion struct {
	text, origin string
	// fixed is the part before any wildcard, as a canonical location.
	fixed string
	// patterns are absolute.
	patterns []string
}

func (e *entry) addExclusion(text, origin string) {
	pattern := strings.TrimRight(expandHome(text), "/")
	fixed := pattern
	glob := ""
	if strings.ContainsAny(pattern, `*?[{\`) {
		fixed, glob = doublestar.SplitPattern(pattern)
	}
	dirs := []string{e.resolve(fixed)}
	if glob == "" { // the table of that name may be a link
		target := e.resolve(fixed + tableSuffix)
		if target != dirs[0]+tableSuffix {
			dirs = append(dirs, target)
		}
	}
	x := &exclusion{text: text, origin: origin, fixed: dirs[0]}
	for _, dir := range dirs {
		x.patterns = append(x.patterns, strings.TrimSuffix(escapeGlob(asDir(dir))+glob, "/"))
		e.excludeIndex.add(fixedPrefix(dir, glob), len(e.exclude))
	}
	e.exclude = append(e.exclude, x)
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace

// resolve starts at the entry's root, and follows links as a table's URI does.
func (e *entry) resolve(location string) string {
	if store.Remote(e.root) && store.BucketPart(location) == "" {
		scheme, root, _ := strings.Cut(e.root, "://")
		location = scheme + "://" + path.Join(root, location)
	}
	resolved, err := store.Canonical(location, e.root)
	if err != nil {
		return location
	}
	return resolved
}

// exclusionsOf returns those of the entry's exclusions that cover a location.
func (e *entry) exclusionsOf(uri string) []*exclusion {
	if len(e.exclude) == 0 {
		return nil
	}
	var found []*exclusion
	names := spellings(uri)
	for _, position := range e.excludeIndex.find(names...) {
		if e.exclude[position].coversAny(names) {
			found = append(found, e.exclude[position])
		}
	}
	return found
}

func (x *exclusion) coversAny(names []string) bool {
	for _, pattern := range x.patterns {
		for _, name := range names {
			if covers(pattern, name) {
				return true
			}
		}
	}
	return false
}

func (e *entry) excludes(uri string) bool { return len(e.exclusionsOf(uri)) > 0 }
