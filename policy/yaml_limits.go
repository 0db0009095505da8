package policy

import (
	"fmt"

	"github.com/goccy/go-yaml/token"
)

// The parser has no bounds of its own. Its cost grows with the square of a
// mapping's size or depth, and it copies a key for each value below it.
const (
	maxDepth     = 32
	maxPairs     = 1000
	maxKeyLength = 128
)

// tooCostly spares the parser the shapes on which its cost is quadratic.
func tooCostly(tokens token.Tokens) (line int, why string) {
	type block struct{ column, pairs int }
	var blocks []block
	brackets := 0
	prefixes := 0
	for i, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.TagType, token.AnchorType, token.MappingKeyType:
			prefixes++
		case token.MappingValueType, token.SequenceEntryType, token.CollectEntryType:
			prefixes = 0
			if t.Type == token.MappingValueType && i > 0 {
				t = tokens[i-1]
				if len(t.Value) > maxKeyLength {
					return t.Position.Line, fmt.Sprintf("a key is over %d characters long; is a quote missing?", maxKeyLength)
				}
			}
			if brackets > 0 {
				break
			}
			for len(blocks) > 0 && blocks[len(blocks)-1].column > t.Position.Column {
				blocks = blocks[:len(blocks)-1]
			}
			if len(blocks) == 0 || blocks[len(blocks)-1].column < t.Position.Column {
				blocks = append(blocks, block{column: t.Position.Column})
			}
			top := &blocks[len(blocks)-1]
			if t.Type != token.SequenceEntryType {
				top.pairs++
				if top.pairs > maxPairs {
					return t.Position.Line, fmt.Sprintf(`a mapping has more than %d keys; start each entry of tables with "- "`, maxPairs)
				}
			}
		}
		if len(blocks)+brackets+prefixes > maxDepth {
			return t.Position.Line, fmt.Sprintf("values are nested more than %d deep", maxDepth)
		}
	}
	return 0, ""
}
