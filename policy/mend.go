package policy

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"lancekeeper/internal/table"
)

// usualTextParams are Lance's defaults, which a command need not spell out.
var usualTextParams = map[string]string{
	"base_tokenizer": "simple", "language": "English", "with_position": "false", "max_token_length": "40", "lower_case": "true",
	"stem": "true", "remove_stop_words": "true", "ascii_folding": "true", "min_ngram_length": "3", "max_ngram_length": "3",
	"prefix_only": "false", "block_size": "128", "split_identifiers": "false", "split_on_numerics": "false",
	"preserve_original": "false", "index_operators": "false",
}

// RebuildAdvice says how to build x again as its manifest entry describes it.
func RebuildAdvice(uri string, x table.Index) string {
	def := x.Definition()
	kind, declarable := indexTypes[def.Type]
	untold := def.Type == "" || def.Type == table.Vector // as old writers left it
	if untold {
		def.Type = "TYPE"
	} else if !declarable || len(x.Columns) != 1 {
		return fmt.Sprintf("rebuild it with pylance's create_scalar_index(..., name=%q, replace=True)", x.Name)
	}
	column := strings.Join(x.Columns, ",")
	words := []string{"lancekeeper", "create-index", uri, "--column", column, "--type", def.Type, "--name", x.Name, "--replace"}
	for _, param := range slices.Sorted(maps.Keys(def.Params)) {
		value := def.Params[param]
		if slices.Contains(kind.params, param) && value != usualTextParams[param] {
			words = append(words, "--param", param+"="+value)
		}
	}
	return "rebuild the index with `" + command(words...) + "`"
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// command joins words so that a shell reads them back as they are.
func command(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
