package policy

import (
	"slices"
	"strings"
)

// prefixIndex narrows a long list of paths and patterns to the few that could
// match a location, by the text before their first wildcard.
type prefixIndex struct {
	positions map[string][]int
	lengths   []int
}

func (x *prefixIndex) add(prefix string, position int) {
	if x.positions == nil {
		x.positions = map[string][]int{}
	}
	x.positions[prefix] = append(x.positions[prefix], position)
	if !slices.Contains(x.lengths, len(prefix)) {
		x.lengths = append(x.lengths, len(prefix))
	}
}

// find returns the positions in order.
func (x *prefixIndex) find(locations ...string) []int {
	var found []int
	for _, location := range locations {
		location = asDir(location)
		for _, length := range x.lengths {
			if length <= len(location) {
				found = append(found, x.positions[location[:length]]...)
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func asDir(location string) string { return strings.TrimSuffix(location, "/") + "/" }

// fixedPrefix is how every match of a glob below dir starts.
func fixedPrefix(dir, glob string) string {
	wildcard := strings.IndexAny(glob, `*?[{\`)
	if wildcard < 0 {
		return asDir(dir) + glob
	}
	return asDir(dir) + glob[:wildcard]
}

// lookup spares each question about a table a pass over all entries.
type lookup struct {
	byPrefix prefixIndex
	byRoot   map[string][]int
	// leading holds each entry's root and the directories above it.
	leading map[string]bool
	roots   []string
}

func newLookup(entries []entry) lookup {
	l := lookup{byRoot: map[string][]int{}, leading: map[string]bool{}}
	for i, e := range entries {
		l.byPrefix.add(fixedPrefix(e.root, e.glob), i)
		l.byRoot[e.root] = append(l.byRoot[e.root], i)
		for dir := range ancestors(e.root) {
			l.leading[dir] = true
		}
	}
	for i, e := range entries {
		outermost := l.byRoot[e.root][0] == i
		for dir := range ancestors(e.root) {
			if dir != e.root && l.byRoot[dir] != nil {
				outermost = false
			}
		}
		if outermost {
			l.roots = append(l.roots, e.root)
		}
	}
	return l
}

// near returns, in order, the entries that could match a location by its path or its name.
func (c *Config) near(uri string) []*entry {
	return c.entriesAt(c.lookup.byPrefix.find(uri, byName(uri)))
}

func (c *Config) entriesAt(positions []int) []*entry {
	entries := make([]*entry, len(positions))
	for i, position := range positions {
		entries[i] = &c.entries[position]
	}
	return entries
}
