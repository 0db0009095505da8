package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"lancekeeper/internal/words"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	maxProblems = 100
	natsPrefix  = "triggers.nats."
)

// setting is a rule key with its value, ready to be applied to a table's rules.
type setting struct {
	path, origin string
	apply        func(*Rules)
}

// loader goes on after a mistake, so that all of them are reported at once.
type loader struct {
	file     string
	config   *Config
	anchors  map[string]*node
	problems Problems
	// merged counts the pairs that << has copied.
	merged int
}

func (l *loader) problem(line int, format string, args ...any) {
	if len(l.problems) == maxProblems {
		return
	}
	p := Problem{l.file, line, fmt.Sprintf(format, args...)}
	if !slices.Contains(l.problems, p) {
		l.problems = append(l.problems, p)
	}
}

func (l *loader) sortedProblems() Problems {
	slices.SortStableFunc(l.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return l.problems
}

func (l *loader) origin(line int) string { return l.file + ":" + strconv.Itoa(line) }

func (l *loader) load(data []byte) {
	root := l.parseYAML(data)
	if root == nil {
		return
	}
	c := l.config
	natsLine := 0
	decode(l, root, "", configKeys, []string{"defaults", "tables"}, func(path string, line int, set func(*Config)) {
		set(c)
		if strings.HasPrefix(path, natsPrefix) && path != natsPrefix+"embedded" {
			natsLine = cmp.Or(natsLine, line)
		}
	})
	if c.NATS.Embedded && c.NATS.URL == "" {
		c.NATS.URL = DefaultNATSURL
	}
	if natsLine > 0 && c.NATS.URL == "" && root.get("triggers").get("nats").get("url").shape == nullNode {
		l.problem(natsLine, "triggers.nats needs a url, or embedded: true")
	}
	l.checkCluster(root.get("cluster"))
	if err := c.HTTP.check(); err != nil {
		l.problem(root.get("listen").line, "listen: %v", err)
	}
	c.defaults = l.settings(root.get("defaults"))

	tables := root.get("tables")
	if tables.shape != listNode && tables.shape != nullNode {
		l.problem(tables.line, `tables must be a list; start each entry with "- path:"`)
	} else if len(tables.items) == 0 && len(c.entries) == 0 {
		l.problem(tables.line, `no tables are named; add "tables:" with an entry such as "- path: /srv/lance"`)
	}
	for _, item := range tables.items {
		l.entry(item)
	}
	l.checkRetention()
}

func (l *loader) settings(n *node, own ...string) []setting {
	var settings []setting
	decode(l, n, "", ruleKeys, append(own, "indices"), func(path string, line int, set func(*Rules)) {
		settings = append(settings, setting{path, l.origin(line), set})
	})
	for _, p := range n.pairs {
		if p.name == "indices" {
			indices := l.indices(p.value)
			settings = append(settings, setting{p.name, l.origin(p.line), func(r *Rules) { r.Indices = indices }})
		}
	}
	return settings
}

func (l *loader) entry(n *node) {
	path := n // a bare path is a whole entry
	var settings []setting
	if n.shape != scalarNode {
		path = n.get("path")
		settings = l.settings(n, "path", "exclude")
	}
	exclude := l.patterns(n.get("exclude"))
	if path.failed {
		return
	}
	if path.shape != scalarNode {
		l.problem(path.line, `this entry needs one path, such as "path: /srv/lance" (a lone ~ needs quotes)`)
		return
	}
	e, err := l.config.newEntry(path.text)
	if err != nil {
		l.problem(path.line, "path: %v", err)
		return
	}
	e.origin = l.origin(path.line)
	e.settings = settings
	for _, pattern := range exclude {
		e.addExclusion(pattern.text, l.origin(pattern.line))
	}
	l.config.entries = append(l.config.entries, e)
}

func (l *loader) patterns(n *node) []*node {
	items := n.items
	if n.shape == scalarNode || n.shape == mapNode {
		items = []*node{n}
	}
	var patterns []*node
	for _, item := range items {
		if item.shape == scalarNode && item.text != "" && doublestar.ValidatePattern(item.text) {
			patterns = append(patterns, item)
		} else if !item.failed {
			l.problem(item.line, `exclude: expected patterns such as ["scratch/**"], with every bracket closed`)
		}
	}
	return patterns
}

// checkRetention judges each entry together with the plain paths that it
// overrides. A pattern's settings count for itself only: what several of them
// add up to is caught before each deletion.
func (l *loader) checkRetention() {
	type ranked struct {
		setting
		entry int
	}
	latest := map[string]map[string]ranked{} // by root and key
	for i, e := range l.config.entries {
		var inherited []ranked
		for dir := range ancestors(e.root) {
			inherited = slices.AppendSeq(inherited, maps.Values(latest[dir]))
		}
		slices.SortFunc(inherited, func(a, b ranked) int { return cmp.Compare(a.entry, b.entry) })
		r := builtIn(l.config.Location)
		r.apply(l.config.defaults)
		for _, s := range inherited {
			r.apply([]setting{s.setting})
		}
		r.apply(e.settings)
		for _, short := range r.ShortRetention() {
			line, _ := strconv.Atoi(strings.TrimPrefix(r.origins[short.Key], l.file+":"))
			l.problem(line, "%s", short.Text)
		}
		if e.glob != "" {
			continue
		}
		if latest[e.root] == nil {
			latest[e.root] = map[string]ranked{}
		}
		for _, s := range e.settings {
			latest[e.root][s.path] = ranked{s, i}
		}
	}
}

// decode walks a mapping, and hands each known key's value to take. Keys named
// in own are left to the caller.
func decode[T any](l *loader, n *node, prefix string, keys []key[T], own []string, take func(path string, line int, set func(*T))) {
	if n.shape != mapNode && n.shape != nullNode && !n.failed {
		hint := ""
		if _, ok := findKey(keys, prefix+"enabled"); ok {
			hint = "; to switch it on or off, write {enabled: true} or {enabled: false}"
		}
		l.problem(n.line, "%s takes \"key: value\" pairs, not %s%s", cmp.Or(strings.TrimSuffix(prefix, "."), "this place"), n.shape, hint)
	}
	for _, p := range n.pairs {
		path := prefix + p.name
		k, known := findKey(keys, path)
		switch {
		case slices.Contains(own, p.name) || p.value.failed:
		case strings.HasPrefix(path, "x-"): // room for anchors
		case known && p.value.shape == nullNode:
			// Passing over it could leave a shorter keep in force than was meant.
			l.problem(p.line, "%s has no value; give one or remove the key", path)
		case known:
			set, err := k.parse(p.value)
			if err != nil {
				l.problem(p.line, "%s: %s", path, p.value.redact(err))
			} else {
				take(path, p.line, set)
			}
		case len(children(keys, path+".")) > 0:
			decode(l, p.value, path+".", keys, nil, take)
		case strings.ContainsAny(p.name, ":= "):
			// The rest is a value, and may be a secret.
			l.problem(p.line, "write a colon and a space after %q", prefix+p.name[:strings.IndexAny(p.name, ":= ")])
		case prefix == natsPrefix && p.value.shape == nullNode:
			l.problem(p.line, "triggers.nats has a key without a value; put quotes around a value that holds a comma")
		default:
			l.problem(p.line, "unknown key %q; %s", path, suggest(p.name, append(children(keys, prefix), own...)))
		}
	}
}

// children returns the names that may stand directly under prefix.
func children[T any](keys []key[T], prefix string) []string {
	var found []string
	for _, k := range keys {
		if rest, ok := strings.CutPrefix(k.path, prefix); ok {
			name, _, _ := strings.Cut(rest, ".")
			if !slices.Contains(found, name) {
				found = append(found, name)
			}
		}
	}
	return found
}

func suggest(name string, known []string) string {
	meant := words.Closest(name, known)
	if meant != "" {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	return "the keys here are " + strings.Join(known, ", ")
}
