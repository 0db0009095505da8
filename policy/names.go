package policy

import (
	"path"
	"slices"
	"strings"

	"lancekeeper/internal/store"
)

// Name returns what a table's users call it: LanceDB's name, with slashes after its namespaces and
// the directories below its root. Under several roots it starts with that of its own.
func (c *Config) Name(uri string) string {
	name := path.Base(byName(uri))
	for _, root := range c.lookup.roots {
		below, inside := store.Within(root, byName(uri))
		if inside && below != "" {
			name = below
		}
		if inside && below != "" && len(c.lookup.roots) > 1 {
			name = path.Base(root) + "/" + below
		}
	}
	if namespaced.MatchString(path.Base(uri)) {
		return strings.ReplaceAll(name, "$", "/")
	}
	return name
}

// Names reports whether a location, at which there is nothing, is a way to write a table's name or its namespace.
func Names(location, uri string) bool {
	return slices.ContainsFunc(spellings(uri), func(spelling string) bool {
		return spelling == location || strings.HasPrefix(spelling, location+"/")
	})
}
