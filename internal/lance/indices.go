package lance

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Index types, as the policy file and reports spell them.
const (
	BTree       = "btree"
	Bitmap      = "bitmap"
	LabelList   = "label_list"
	NGram       = "ngram"
	BloomFilter = "bloomfilter"
	ZoneMap     = "zonemap"
	FullText    = "fts"
	Vector      = "vector"
	JSON        = "json"
)

// IndexType is a type of index that lancekeeper can build.
type IndexType struct {
	// Params are all that may be given. Lance would ignore any other in silence.
	Params []string
	// Accepts matches Lance's logical type of the column, and Wants says the same in words.
	Accepts *regexp.Regexp
	Wants   string
}

const (
	textColumn    = `(large_)?string`
	listOf        = `(large_)?list of `
	hashedColumn  = `u?int\d+|float|double|` + textColumn + `|(large_)?binary|(date32|date64|time|time32|time64|timestamp):.*`
	orderedColumn = hashedColumn + `|bool|halffloat|(decimal|duration|fixed_size_binary):.*`
	vectorColumn  = `(list of )?fixed_size_list:(halffloat|float|double|uint8):\d+`

	textParams = `base_tokenizer language with_position max_token_length lower_case stem remove_stop_words
		custom_stop_words ascii_folding min_ngram_length max_ngram_length prefix_only block_size
		split_identifiers split_on_numerics preserve_original index_operators`
)

func newIndexType(params, columns, wants string) IndexType {
	return IndexType{strings.Fields(params), regexp.MustCompile(`^(` + columns + `)$`), wants}
}

// IndexTypes has them by name. A vector type's starts with "ivf_".
var IndexTypes = func() map[string]IndexType {
	const ordered = "a number, string, binary, boolean, date or time"
	types := map[string]IndexType{
		BTree:       newIndexType("", orderedColumn, ordered),
		Bitmap:      newIndexType("", orderedColumn, ordered),
		ZoneMap:     newIndexType("rows_per_zone use_seeds", orderedColumn, ordered),
		BloomFilter: newIndexType("number_of_items probability", hashedColumn, "an integer, float, string, binary, date or time"),
		LabelList:   newIndexType("", listOf+`(`+orderedColumn+`)`, "a list of plain values"),
		NGram:       newIndexType("", textColumn, "a string"),
		FullText:    newIndexType(textParams, `(`+listOf+`)?`+textColumn+`|json`, "a string, a list of strings or JSON"),
	}
	graphs := map[string]string{"": "", "hnsw_": "m ef_construction max_level"}
	quantizers := map[string]string{"flat": "", "sq": "", "pq": "num_sub_vectors num_bits", "rq": "num_bits"}
	for graph, graphParams := range graphs {
		for quantizer, ownParams := range quantizers {
			params := "metric num_partitions target_partition_size " + ownParams + " " + graphParams
			types["ivf_"+graph+quantizer] = newIndexType(params, vectorColumn, "a fixed-size list of floats or bytes")
		}
	}
	return types
}()

// UsualTextParams are the defaults of a full-text index.
var UsualTextParams = map[string]string{
	"base_tokenizer": "simple", "language": "English", "with_position": "false", "max_token_length": "40", "lower_case": "true",
	"stem": "true", "remove_stop_words": "true", "ascii_folding": "true", "min_ngram_length": "3", "max_ngram_length": "3",
	"prefix_only": "false", "block_size": "128", "split_identifiers": "false", "split_on_numerics": "false",
	"preserve_original": "false", "index_operators": "false",
}

// Family gives a type as a manifest has it, where all vector types are one.
func Family(indexType string) string {
	if strings.HasPrefix(indexType, "ivf_") {
		return Vector
	}
	return indexType
}

// FollowsRows reports whether an index keeps the rows that a compaction moves.
// Lance cannot remap the other types, or a JSON index that wraps one or has stable
// row ids, so those get their rows back from the next index update. The writers
// that recorded no type had only types that follow.
func FollowsRows(family string) bool {
	return slices.Contains([]string{BTree, Bitmap, LabelList, NGram, FullText, Vector, "minhashlsh", ""}, family)
}

// ByPosition reports whether an index describes ranges of rows.
func ByPosition(family string) bool { return family == ZoneMap || family == BloomFilter }

// HoldsRowIDs reports whether an index is of those whose format on stable row ids has changed.
func HoldsRowIDs(family string) bool {
	return family != FullText && family != Vector && !ByPosition(family)
}

// Rebuildable reports whether our tests show that one segment of an index can be built anew.
func Rebuildable(family string) bool {
	_, scalar := IndexTypes[family]
	return scalar || family == Vector
}

// StrayTypeURL reports whether a segment has its details in the package that held them for a
// short while, around Lance 0.36. Next to a segment of any other release it makes every query on the column fail.
func StrayTypeURL(family, url string) bool {
	moved := slices.Contains([]string{BTree, Bitmap, LabelList, NGram, ZoneMap, FullText}, family)
	return moved && strings.HasPrefix(url, "/lance.index.pb.")
}

// ParamText spells a parameter's value in one way, whether it comes from a manifest, a policy or the engine.
func ParamText(value any) string {
	switch v := value.(type) {
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case []any:
		words := make([]string, len(v))
		for i, word := range v {
			words[i] = fmt.Sprint(word)
		}
		return ParamText(words)
	case []string:
		return fmt.Sprintf("%q", slices.Compact(slices.Sorted(slices.Values(v))))
	case nil:
		return "unset"
	}
	return fmt.Sprint(value)
}
