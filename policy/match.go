package policy

import (
	"context"
	"errors"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"lancekeeper/internal/store"
)

// entry is one item of tables.
type entry struct {
	// root is canonical. glob, if any, is relative to it.
	root, glob string
	// directory says that root is not LanceDB's name for a table beside it.
	directory    bool
	exclude      []*exclusion
	excludeIndex prefixIndex
	settings     []setting
	origin       string
	// known is nil for a local root.
	known *knownTables
}

func (c *Config) newEntry(location string) (entry, error) {
	location = expandHome(location)
	bucket := store.BucketPart(location)
	if bucket != "" {
		return newBucketEntry(location, bucket)
	}
	root, err := store.Canonical(location, c.base)
	if err != nil {
		return entry{}, err
	}
	_, err = store.Open(root).Stat(context.Background(), "")
	exists := err == nil // then any brackets are part of a real name
	if exists || !strings.ContainsAny(location, "*?[{") {
		return entry{root: root, directory: exists || strings.HasSuffix(location, "/")}, nil
	}
	return newGlobEntry(location, c.base)
}

func newGlobEntry(location, base string) (entry, error) {
	fixed, glob := doublestar.SplitPattern(strings.TrimRight(location, "/"))
	if !doublestar.ValidatePattern(glob) {
		return entry{}, errors.New("not a valid pattern; close every bracket, or put a backslash before it")
	}
	root, err := store.Canonical(fixed, base)
	return entry{root: root, glob: glob, directory: strings.HasSuffix(location, "/")}, err
}

var query = regexp.MustCompile(`\?[^/]*=`)

// newBucketEntry asks the server nothing, so brackets always make a pattern.
func newBucketEntry(location, bucket string) (e entry, err error) {
	if strings.ContainsAny(location, "*?[{") && !strings.ContainsAny(bucket, "*?[{") && !query.MatchString(location) {
		e, err = newGlobEntry(location, "")
	} else {
		e.root, err = store.Canonical(location, "")
	}
	e.known = &knownTables{}
	e.directory = strings.HasSuffix(location, "/")
	return e, err
}

// covers reports whether pattern matches name or a directory above it.
func covers(pattern, name string) bool {
	return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name)
}

func (e *entry) matches(uri string) bool {
	below, ok := store.Within(e.root, uri)
	return ok && (e.glob == "" || below != "" && covers(e.glob, below))
}

// overrides reports whether the entry gives LanceDB's name for a table. That
// changes the table's rules, but does not bring it under the policy.
func (e *entry) overrides(uri string) bool {
	named := byName(uri)
	if e.directory || named == uri {
		return false
	}
	below, ok := store.Within(e.root, named)
	return ok && doublestar.MatchUnvalidated(e.glob, below)
}

// Covers reports whether the policy maintains the table at a canonical URI. An
// excluded table comes back only by a later entry that names it exactly, so
// that a broad override cannot undo an exclusion by accident.
func (c *Config) Covers(uri string) bool {
	covered := false
	excluded := false
	for _, e := range c.near(uri) {
		if e.matches(uri) {
			covered = true
			excluded = e.excludes(uri) || excluded && e.root != uri
		} else if e.overrides(uri) {
			excluded = excluded || e.excludes(uri)
		}
	}
	return covered && !excluded
}

// Rules returns the rules for a table. The caller may change them.
func (c *Config) Rules(uri string) *Rules {
	r := builtIn(c.Location)
	r.apply(c.defaults)
	for _, e := range c.near(uri) {
		if e.matches(uri) || e.overrides(uri) {
			r.apply(e.settings)
		}
	}
	r.apply(c.flags)
	r.Python = c.interpreter(r.Python)
	return r
}

func (r *Rules) apply(settings []setting) {
	for _, s := range settings {
		s.apply(r)
		r.origins[s.path] = s.origin
	}
}

// Roots returns the directories under which all the policy's tables lie. None
// is inside another.
func (c *Config) Roots() []string { return slices.Clone(c.lookup.roots) }

// ancestors yields a canonical location and every directory above it.
func ancestors(uri string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(uri) && uri != store.Parent(uri) {
			uri = store.Parent(uri)
		}
	}
}

// MayHold reports whether a table of the policy could lie below dir.
func (c *Config) MayHold(dir string) bool {
	return c.lookup.leading[dir] || slices.ContainsFunc(c.near(dir), func(e *entry) bool { return e.mayHold(dir) })
}

// mayHold is for the directories from the entry's root down.
func (e *entry) mayHold(dir string) bool {
	below, inside := store.Within(e.root, dir)
	if !inside || below == "" || e.glob == "" || strings.Contains(e.glob, "{") {
		return inside
	}
	parts := strings.Split(e.glob, "/")
	return covers(path.Join(parts[:min(len(parts), strings.Count(below, "/")+1)]...), below)
}
