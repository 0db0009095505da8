package policy

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"lancekeeper/internal/words"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize = 1 << 20
	// maxNodes counts values with every alias written out.
	maxNodes = 200_000
)

type shape int

const (
	scalarNode shape = iota
	nullNode
	listNode
	mapNode
)

func (s shape) String() string {
	return [...]string{"a single value", "nothing", "a list", "a mapping"}[s]
}

// node is a YAML value with aliases, merges and ${VAR} resolved.
type node struct {
	shape shape
	line  int
	text  string
	// source is the text as written, where a variable has changed it.
	source string
	items  []*node
	pairs  []pair
	// weight is the number of nodes here and below.
	weight int
	// failed marks a value whose problem has been reported.
	failed bool
}

type pair struct {
	name  string
	line  int
	value *node
}

func (n *node) get(name string) *node {
	i := slices.IndexFunc(n.pairs, func(p pair) bool { return p.name == name })
	if i >= 0 {
		return n.pairs[i].value
	}
	return &node{shape: nullNode, line: n.line}
}

// parseYAML returns nil if the text is not YAML at all.
func (l *loader) parseYAML(data []byte) *node {
	if len(data) > maxFileSize {
		l.problem(0, "the file is over %s; use globs in place of long lists of tables", words.Bytes(maxFileSize))
		return nil
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		l.problem(0, "the file is not UTF-8 text; save it as UTF-8")
		return nil
	}
	// The lexer does not fold a quoted value that goes on after a CR.
	tokens := lexer.Tokenize(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	line, why := tooCostly(tokens)
	if why != "" {
		l.problem(line, "%s", why)
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		l.syntaxProblem(err)
		return nil
	}
	root := &node{shape: nullNode}
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		next := l.convert(doc.Body)
		if root.shape != nullNode {
			l.problem(next.line, "a second YAML document starts here; remove the --- line before it")
			break
		}
		root = next
	}
	if root.weight > maxNodes || l.merged > maxNodes {
		l.problem(0, "the file expands to more than %d values; use fewer aliases", maxNodes)
		return nil
	}
	return root
}

// syntaxProblem leaves out the parser's full message. That quotes the source, which may hold secrets.
func (l *loader) syntaxProblem(err error) {
	line := 0
	message := "it cannot be parsed"
	syntax, ok := errors.AsType[yaml.Error](err)
	if ok && syntax.GetToken() != nil {
		line = syntax.GetToken().Position.Line
		message = syntax.GetMessage()
	}
	l.problem(line, "not valid YAML: %s; indent with plain spaces, and quote values that start with @ or * or hold ${...} inside braces",
		message)
}

func (l *loader) convert(source ast.Node) *node {
	n := &node{weight: 1}
	if source == nil || source.GetToken() == nil {
		n.shape = nullNode
		return n
	}
	n.line = source.GetToken().Position.Line
	switch v := source.(type) {
	case *ast.NullNode:
		n.shape = nullNode
	case *ast.TagNode:
		if strings.HasPrefix(v.Start.Value, "!!") {
			return l.convert(v.Value)
		}
		// Dropping it would turn the pattern "!keep *" or a password into another.
		l.problem(n.line, "YAML reads a leading ! as a tag; put the value in quotes")
		n.failed = true
	case *ast.AnchorNode:
		n = l.convert(v.Value)
		l.anchors[v.Name.GetToken().Value] = n
	case *ast.AliasNode:
		if target, ok := l.anchors[v.Value.GetToken().Value]; ok {
			return target
		}
		l.problem(n.line, "this alias has no anchor before it; if it is a pattern, put it in quotes")
		n.failed = true
	case *ast.SequenceNode:
		n.shape = listNode
		for _, item := range v.Values {
			n.items = append(n.items, n.count(l.convert(item)))
		}
	case *ast.MappingNode:
		l.convertPairs(n, v.Values)
	case *ast.MappingValueNode:
		l.convertPairs(n, []*ast.MappingValueNode{v})
	case *ast.LiteralNode:
		l.expand(n, v.Value.Value)
	default:
		l.expand(n, source.GetToken().Value)
	}
	return n
}

func (n *node) count(child *node) *node {
	n.weight = min(n.weight+child.weight, maxNodes+1)
	return child
}

func (l *loader) convertPairs(n *node, entries []*ast.MappingValueNode) {
	n.shape = mapNode
	lines := map[string]int{}
	var merged []*node
	for _, entry := range entries {
		key := entry.Key.GetToken()
		value := n.count(l.convert(entry.Value))
		first, repeated := lines[key.Value]
		switch {
		case entry.Key.IsMergeKey() && value.shape == listNode:
			merged = append(merged, value.items...)
		case entry.Key.IsMergeKey():
			merged = append(merged, value)
		case repeated:
			l.problem(key.Position.Line, "%q is already set on line %d; keep one of them", key.Value, first)
		default:
			lines[key.Value] = key.Position.Line
			n.pairs = append(n.pairs, pair{key.Value, key.Position.Line, value})
		}
	}
	for _, source := range merged {
		l.merged += len(source.pairs)
		if l.merged > maxNodes {
			return
		}
		if source.shape != mapNode && !source.failed {
			l.problem(source.line, "<< merges a mapping, not %s", source.shape)
		}
		for _, p := range source.pairs {
			if _, set := lines[p.name]; !set {
				lines[p.name] = p.line
				n.pairs = append(n.pairs, p)
			}
		}
	}
}
