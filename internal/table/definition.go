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

// The numbers of the fields in each type's details, by pylance's names.
var (
	zoneMapNumbers  = params{"rows_per_zone": 1}
	zoneMapFlags    = params{"use_seeds": 2}
	fullTextNumbers = params{"max_token_length": 4, "min_ngram_length": 9, "max_ngram_length": 10}
	fullTextFlags   = params{"with_position": 3, "lower_case": 5, "stem": 6, "remove_stop_words": 7, "ascii_folding": 8, "prefix_only": 11}
	codeFlags       = params{"split_identifiers": 1, "split_on_numerics": 2, "preserve_original": 3, "index_operators": 4}
	graphNumbers    = params{"m": 1, "ef_construction": 2, "max_level": 3}
	pqNumbers       = params{"num_bits": 1, "num_sub_vectors": 2}
	rqNumbers       = params{"num_bits": 1}
)

const (
	fullTextTokenizer = 1
	fullTextLanguage  = 2
	fullTextBlockSize = 12
	fullTextCode      = 13

	vectorMetric        = 1
	vectorPartitionSize = 2
	vectorGraph         = 3
	vectorPQ            = 4
	vectorSQ            = 5
	vectorRQ            = 6

	defaultBlockSize = 128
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
