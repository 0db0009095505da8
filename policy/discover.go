package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// Discover returns the tables under the roots that the policy maintains, and
// what went wrong or looks like a mistake.
func (c *Config) Discover(ctx context.Context) (tables, warnings []string, err error) {
	var failures []error
	seen := &sightings{byPath: map[*entry]bool{}, byName: map[*entry]string{}, excluding: map[*exclusion]bool{}, skipped: map[string]bool{}}
	for _, root := range c.lookup.roots {
		search, remember := c.search(root, func(dir string) {
			seen.skipped[dir] = true
			seen.note(c, dir)
		})
		found, failure := search.Run(ctx, c.Store(root))
		remember(found)
		for _, uri := range found {
			seen.note(c, uri)
		}
		tables = append(tables, found...)
		failures = append(failures, failure)
	}
	for i := range c.entries {
		warnings = append(warnings, seen.warnings(ctx, &c.entries[i])...)
	}
	tables = slices.DeleteFunc(tables, func(uri string) bool { return !c.Covers(uri) })
	return tables, warnings, errors.Join(failures...)
}

// sightings records which parts of the policy have matched something.
type sightings struct {
	byPath    map[*entry]bool
	byName    map[*entry]string
	excluding map[*exclusion]bool
	// skipped holds the excluded prefixes of buckets, which are not listed.
	skipped map[string]bool
}

func (s *sightings) note(c *Config, uri string) {
	for _, e := range c.near(uri) {
		switch {
		case e.matches(uri):
			s.byPath[e] = true
		case e.overrides(uri) && c.Covers(uri):
			s.byName[e] = uri
		default:
			continue
		}
		for _, x := range e.exclusionsOf(uri) {
			s.excluding[x] = true
		}
	}
}

func (s *sightings) warnings(ctx context.Context, e *entry) []string {
	var warnings []string
	written := strings.TrimSuffix(asDir(e.root)+e.glob, "/")
	switch {
	case s.byPath[e] && s.byName[e] != "" && e.glob == "":
		warnings = append(warnings,
			fmt.Sprintf("%s is a directory, and also the name of %s (%s); end it with / or with %s to mean only one",
				written, s.byName[e], e.origin, tableSuffix))
	case !s.byPath[e] && s.byName[e] == "":
		fix := "check its spelling"
		if !store.Remote(written) && table.Is(ctx, store.Open(written+tableSuffix)) {
			fix = "write " + written + tableSuffix
		}
		warnings = append(warnings, fmt.Sprintf("%s matches no table (%s); %s", written, e.origin, fix))
	}
	for _, x := range e.exclude {
		if !s.excluding[x] && !s.unlisted(x.fixed) {
			warnings = append(warnings,
				fmt.Sprintf("exclude %q matches no table of %s (%s); check its spelling", x.text, written, x.origin))
		}
	}
	return warnings
}

func (s *sightings) unlisted(uri string) bool {
	for dir := range ancestors(uri) {
		if s.skipped[dir] {
			return true
		}
	}
	return false
}
