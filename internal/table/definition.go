package table

import (
	"cmp"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Definition is how an index was made, as far as that is known.
type Definition struct {
	// Type is as in Index, except that it tells vector indices apart: "ivf_pq".
	Type string `json:"type"`
	// Params go by pylance's names. Values are text, so that they compare the
	// same whether they come from a manifest, a policy or the engine.
	Params map[string]string `json:"params,omitempty"`
}

// The fields of each type's details.
const (
	zoneMapRowsPerZone = 1
	zoneMapUseSeeds    = 2

	fullTextTokenizer       = 1
	fullTextLanguage        = 2
	fullTextWithPosition    = 3
	fullTextMaxTokenLength  = 4
	fullTextLowerCase       = 5
	fullTextStem            = 6
	fullTextRemoveStopWords = 7
	fullTextASCIIFolding    = 8
	fullTextMinNgramLength  = 9
	fullTextMaxNgramLength  = 10
	fullTextPrefixOnly      = 11
	fullTextBlockSize       = 12
	fullTextCode            = 13

	codeSplitIdentifiers = 1
	codeSplitOnNumerics  = 2
	codePreserveOriginal = 3
	codeIndexOperators   = 4

	vectorMetric        = 1
	vectorPartitionSize = 2
	vectorGraph         = 3
	vectorPQ            = 4
	vectorSQ            = 5
	vectorRQ            = 6

	graphConnections    = 1
	graphConstructionEF = 2
	graphMaxLevel       = 3

	pqBits       = 1
	pqSubVectors = 2

	rqBits = 1
)

const defaultBlockSize = 128

// The fields that are plain numbers or flags, by pylance's names.
var (
	zoneMapNumbers  = params{"rows_per_zone": zoneMapRowsPerZone}
	zoneMapFlags    = params{"use_seeds": zoneMapUseSeeds}
	fullTextNumbers = params{
		"max_token_length": fullTextMaxTokenLength,
		"min_ngram_length": fullTextMinNgramLength,
		"max_ngram_length": fullTextMaxNgramLength,
	}
	fullTextFlags = params{
		"with_position":     fullTextWithPosition,
		"lower_case":        fullTextLowerCase,
		"stem":              fullTextStem,
		"remove_stop_words": fullTextRemoveStopWords,
		"ascii_folding":     fullTextASCIIFolding,
		"prefix_only":       fullTextPrefixOnly,
	}
	codeFlags = params{
		"split_identifiers": codeSplitIdentifiers,
		"split_on_numerics": codeSplitOnNumerics,
		"preserve_original": codePreserveOriginal,
		"index_operators":   codeIndexOperators,
	}
	graphNumbers = params{"m": graphConnections, "ef_construction": graphConstructionEF, "max_level": graphMaxLevel}
	pqNumbers    = params{"num_bits": pqBits, "num_sub_vectors": pqSubVectors}
	rqNumbers    = params{"num_bits": rqBits}
)

type params map[string]protowire.Number

type definitionReader struct {
	decoder
	Definition
}

// Definition reads what the manifest records. Old writers record nothing, and
// some parameters are only ever in the index's own files.
func (x Index) Definition() Definition {
	r := &definitionReader{Definition: Definition{Type: x.Type, Params: map[string]string{}}}
	details := r.get(r.get(x.Segments[0].Metadata, indexDetails).b, anyValue).b
	if len(details) == 0 {
		return r.Definition
	}
	switch x.Type {
	case ZoneMap:
		r.numbers(details, zoneMapNumbers)
		r.flags(details, zoneMapFlags)
	case FullText:
		r.fullText(details)
	case Vector:
		r.vector(details)
	}
	if r.err != nil {
		return Definition{Type: x.Type, Params: map[string]string{}}
	}
	return r.Definition
}

func (r *definitionReader) numbers(msg []byte, names params) {
	for name, num := range names {
		r.Params[name] = strconv.FormatUint(r.get(msg, num).n, 10)
	}
}

func (r *definitionReader) flags(msg []byte, names params) {
	for name, num := range names {
		r.Params[name] = strconv.FormatBool(r.get(msg, num).n != 0)
	}
}

func (r *definitionReader) fullText(details []byte) {
	r.Params["base_tokenizer"] = r.text(details, fullTextTokenizer)
	r.Params["language"] = strings.Trim(r.text(details, fullTextLanguage), `"`)
	r.Params["block_size"] = strconv.FormatUint(cmp.Or(r.get(details, fullTextBlockSize).n, defaultBlockSize), 10)
	r.numbers(details, fullTextNumbers)
	r.flags(details, fullTextFlags)
	r.flags(r.get(details, fullTextCode).b, codeFlags)
}

func (r *definitionReader) vector(details []byte) {
	metrics := []string{"l2", "cosine", "dot", "hamming"}
	metric := r.get(details, vectorMetric).n
	if metric < uint64(len(metrics)) {
		r.Params["metric"] = metrics[metric]
	}
	if r.get(details, vectorPartitionSize).n != 0 {
		r.numbers(details, params{"target_partition_size": vectorPartitionSize})
	}
	r.Type = "ivf_"
	graph := r.get(details, vectorGraph)
	if graph.num != 0 {
		r.Type += "hnsw_"
		r.numbers(graph.b, graphNumbers)
	}
	pq := r.get(details, vectorPQ)
	rq := r.get(details, vectorRQ)
	switch {
	case pq.num != 0:
		r.Type += "pq"
		r.numbers(pq.b, pqNumbers)
	case r.get(details, vectorSQ).num != 0:
		r.Type += "sq"
	case rq.num != 0:
		r.Type += "rq"
		r.numbers(rq.b, rqNumbers)
	default:
		r.Type += "flat"
	}
}
