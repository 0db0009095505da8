package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"lancekeeper/internal/lance"
)

// Index is one entry of indices.
type Index struct {
	// Name is empty where Lance's default will do.
	Name, Column, Type string
	Params             map[string]any
	Replace, Empty     bool
	// Segments is 0 where the engine's cores decide.
	Segments int64
	// Commanded marks an index from the command line. Origin says where it was given.
	Commanded bool
	Origin    string
}

// Label is the name that a new index gets. The default is Lance's own.
func (x Index) Label() string {
	return cmp.Or(x.Name, strings.ReplaceAll(x.Column, "`", "")+"_idx")
}

// WithDefaults fills in the parameters that x leaves open. It passes over those that it does not know.
func (x Index) WithDefaults(params map[string]string) Index {
	own := x.Params
	x.Params = map[string]any{}
	for name, value := range params {
		_ = x.setParam(name, &node{text: value})
	}
	maps.Copy(x.Params, own)
	return x
}

var indexKeys = []key[Index]{
	newKey("column", columnName, "the column to index; name a nested one with dots", func(x *Index, v string) { x.Column = v }),
	newKey("type", indexTypeName, "btree, bitmap, label_list, ngram, bloomfilter, zonemap, fts, or a vector type such as ivf_pq",
		func(x *Index, v string) { x.Type = v }),
	newKey("name", indexName, "the index's name (default COLUMN_idx)", func(x *Index, v string) { x.Name = v }),
	newKey("replace", boolean, "replace an index that is already there", func(x *Index, v bool) { x.Replace = v }),
	newKey("train", boolean, "false commits an empty index, for optimize-indices to fill", func(x *Index, v bool) { x.Empty = !v }),
	newKey("num_segments", count(1), "build in at most this many parallel parts (default: the cores available)",
		func(x *Index, v int64) { x.Segments = v }),
}

var (
	columnName = kind[string]{"column", func(n *node) (string, error) {
		if n.shape == listNode || strings.Contains(n.text, ",") && !strings.Contains(n.text, "`") {
			return "", errors.New("an index covers a single column; make one index for each")
		}
		return text.parse(n)
	}}
	indexName = kind[string]{"text", func(n *node) (string, error) {
		if strings.HasPrefix(strings.TrimSpace(n.text), "__lance_") {
			return "", errors.New("names that start with __lance_ are Lance's own; choose another")
		}
		return text.parse(n)
	}}
	growth = scalar("factor", func(s string) (float64, error) {
		if on, err := parseBool(s); err == nil && !on {
			return 0, nil
		}
		if n, err := strconv.ParseFloat(s, 64); err == nil && n > 1 {
			return n, nil
		}
		return 0, fmt.Errorf("%q is not a number above 1, or off", s)
	})
	// rayAddress never repeats its input, which may hold a password.
	rayAddress = scalar("address", func(s string) (string, error) {
		host, port, err := net.SplitHostPort(strings.TrimPrefix(s, "ray://"))
		_, notPort := strconv.ParseUint(port, 10, 16)
		if err != nil || notPort != nil || host == "" || strings.ContainsAny(host, "/@ ") {
			return "", errors.New("is not a Ray address; write ray://HEAD:10001, or HEAD:6379 on a node of the cluster")
		}
		return s, nil
	})
)

// indices reads the list under that key. Unlike a plain value, it can hold
// several mistakes, each on a line of its own.
func (l *loader) indices(n *node) []Index {
	if n.shape != listNode && !n.failed {
		l.problem(n.line, "indices must be a list such as [{column: id, type: btree}]; write [] for none")
	}
	var all []Index
	for _, item := range n.items {
		before := len(l.problems)
		x := l.index(item)
		if len(l.problems) > before {
			continue
		}
		if slices.ContainsFunc(all, func(other Index) bool { return other.Label() == x.Label() }) {
			l.problem(item.line, "two indices would be named %q; give one of them another name", x.Label())
		}
		all = append(all, x)
	}
	return all
}

func (l *loader) index(n *node) Index {
	x := Index{Params: map[string]any{}, Origin: l.origin(n.line)}
	decode(l, n, "", indexKeys, []string{"params"}, func(_ string, _ int, set func(*Index)) { set(&x) })
	if n.shape != mapNode && n.shape != nullNode {
		return x
	}
	for _, required := range []string{"column", "type"} {
		if n.get(required).shape == nullNode {
			l.problem(n.line, "this index needs a %s", required)
		}
	}
	params := n.get("params")
	if params.shape != mapNode && params.shape != nullNode && !params.failed {
		l.problem(params.line, `params takes "key: value" pairs, not %s`, params.shape)
	}
	if x.Type == "" {
		return x
	}
	for _, p := range params.pairs {
		if err := x.setParam(p.name, p.value); err != nil && !p.value.failed {
			l.problem(p.line, "%s", p.value.redact(err))
		}
	}
	if why := x.contradiction(); why != "" {
		l.problem(params.line, "%s", why)
	}
	return x
}

func (x *Index) setParam(name string, n *node) error {
	switch known := lance.IndexTypes[x.Type].Params; {
	case len(known) == 0:
		return fmt.Errorf("unknown parameter %q; a %s index takes none", name, x.Type)
	case !slices.Contains(known, name):
		return fmt.Errorf("unknown parameter %q for %s; %s", name, x.Type, suggest(name, known))
	case n.shape == nullNode:
		return fmt.Errorf("%s has no value; give one or remove the key", name)
	}
	value, err := indexParams[name](n)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	x.Params[name] = value
	return nil
}

var codeParams = []string{"split_identifiers", "split_on_numerics", "preserve_original", "index_operators"}

// contradiction names parameters that are each right, and wrong together.
func (x Index) contradiction() string {
	number := func(name string, otherwise int64) int64 {
		if n, given := x.Params[name].(int64); given {
			return n
		}
		return otherwise
	}
	switch bits := number("num_bits", 8); {
	case number("min_ngram_length", 3) > number("max_ngram_length", 3):
		return "min_ngram_length is over max_ngram_length; each is 3 unless given"
	case x.Params["base_tokenizer"] == "ngram" && x.Params["with_position"] == true:
		return "the ngram tokenizer cannot record positions; remove with_position"
	case x.Params["base_tokenizer"] != "code" && slices.ContainsFunc(codeParams, func(name string) bool { return x.Params[name] == true }):
		return strings.Join(codeParams, ", ") + " need base_tokenizer: code"
	case strings.HasSuffix(x.Type, "_pq") && bits != 4 && bits != 8:
		return "num_bits is 4 or 8 for " + x.Type
	case number("num_partitions", 0) > 0 && number("target_partition_size", 0) > 0:
		return "give num_partitions or target_partition_size, not both"
	}
	return ""
}

// IndexOptions lists the keys of one index, for a command to offer as flags.
func IndexOptions() []Option {
	var options []Option
	for _, k := range indexKeys {
		options = append(options, Option{k.path, k.kind, k.help})
	}
	return options
}

// OneIndex puts an index given on the command line in place of the Index
// ones. Flags maps its keys to values, and params are written NAME=VALUE.
func (r *Rules) OneIndex(flags map[string]string, params []string) error {
	var problems Problems
	problem := func(format string, args ...any) {
		problems = append(problems, Problem{Text: fmt.Sprintf(format, args...)})
	}
	x := Index{Params: map[string]any{}, Commanded: true, Origin: flagOrigin}
	for _, k := range indexKeys {
		flag := "--" + strings.ReplaceAll(k.path, "_", "-")
		if value, given := flags[k.path]; given {
			if set, err := k.parse(&node{text: value}); err != nil {
				problem("%s: %v", flag, err)
			} else {
				set(&x)
			}
		} else if k.path == "column" || k.path == "type" {
			problem("the index needs a %s", flag)
		}
	}
	for _, p := range params {
		if name, value, ok := strings.Cut(p, "="); !ok {
			problem("--param: write %q as NAME=VALUE", p)
		} else if x.Type != "" {
			if err := x.setParam(name, &node{text: value}); err != nil {
				problem("--param: %v", err)
			}
		}
	}
	if why := x.contradiction(); why != "" {
		problem("--param: %s", why)
	}
	r.Indices = []Index{x}
	return problems.err()
}

// DeclaresIndices reports whether there is any index to build or to keep.
func (r *Rules) DeclaresIndices() bool { return len(r.Indices) > 0 }
