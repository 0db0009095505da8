package policy

import (
	"errors"
	"slices"
	"sync"
	"time"

	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// storageOptions never repeats a value, which may be a secret.
var storageOptions = kind[map[string]string]{"options", func(n *node) (map[string]string, error) {
	if n.shape != mapNode {
		return nil, errors.New(`expected "key: value" pairs, such as {region: eu-west-1}`)
	}
	options := map[string]string{}
	for _, p := range n.pairs {
		if p.value.shape != scalarNode {
			return nil, errors.New("every option needs a single value")
		}
		options[p.name] = p.value.text
	}
	return store.CheckOptions(options)
}}

func (r *Rules) addStorageOptions(options map[string]string) {
	r.storageOptions = store.MergeOptions(r.storageOptions, options)
}

// Store opens a canonical location with the storage_options that apply there.
func (c *Config) Store(uri string) store.Store {
	if !store.Remote(uri) {
		return store.Open(uri)
	}
	r := c.Rules(uri)
	// A pattern does not match the directories that are listed to find its tables.
	if !slices.ContainsFunc(c.near(uri), func(e *entry) bool { return e.matches(uri) }) {
		for _, e := range c.listers(uri) {
			r.apply(e.settings)
		}
	}
	return governed{store.OpenWith(uri, r.storageOptions).(store.Bucket), c}
}

// listers returns, in order, the entries whose search lists dir.
func (c *Config) listers(dir string) []*entry {
	positions := append(c.lookup.byPrefix.find(dir), c.lookup.byRoot[dir]...)
	slices.Sort(positions)
	return slices.DeleteFunc(c.entriesAt(slices.Compact(positions)), func(e *entry) bool { return !e.mayHold(dir) })
}

// governed is a place from which each other one is reached with its own options.
type governed struct {
	store.Bucket
	config *Config
}

func (g governed) At(uri string) store.Store {
	if len(g.config.listers(uri)) > 0 {
		return g.config.Store(uri)
	}
	return g.Bucket.At(uri)
}

// knownLife is how long a prefix is taken for a table without asking again.
const knownLife = 24 * time.Hour

// knownTables spares a rescan of a bucket one request for each table.
type knownTables struct {
	mu      sync.Mutex
	sorted  []string
	expires time.Time
}

// search returns a search that lists no more of a bucket than it must, and what to tell its result.
// The search reports each prefix that it passes over as excluded.
func (c *Config) search(root string, excluded func(dir string)) (table.Search, func(found []string)) {
	if !store.Remote(root) {
		return table.Search{Enter: c.MayHold}, func([]string) {}
	}
	k := c.entries[c.lookup.byRoot[root][0]].known
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Now().After(k.expires) {
		k.sorted = nil
		k.expires = time.Now().Add(knownLife)
	}
	known := k.sorted
	search := table.Search{
		Skip: func(dir string) bool {
			if c.excludesAll(dir) {
				excluded(dir)
				return true
			}
			return !c.MayHold(dir)
		},
		Known: func(dir string) bool {
			_, found := slices.BinarySearch(known, dir)
			return found
		},
	}
	return search, func(found []string) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.sorted = found
	}
}

// excludesAll reports whether nothing at or below dir can be covered.
func (c *Config) excludesAll(dir string) bool {
	if c.lookup.leading[dir] {
		return false
	}
	return slices.ContainsFunc(c.near(dir), func(e *entry) bool { return e.matches(dir) && e.excludes(dir) })
}
