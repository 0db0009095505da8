package policy_test

import (
	"errors"
	"strings"
	"testing"

	"lancekeeper/policy"
)

func TestMistakesInIndicesAreFoundWithoutATable(t *testing.T) {
	for entry, want := range map[string]string{
		"{column: a, type: hash}":                                   `"hash" is not an index type; choose from bitmap,`,
		"{column: [a, b], type: btree}":                             "make one index for each",
		"{column: a, type: btree, num_segments: 0}":                 `num_segments: "0" is not a whole number of at least 1`,
		"{column: a, type: btree, replce: true}":                    `did you mean "replace"?`,
		"{type: btree}":                                             "needs a column",
		"{column: a}":                                               "needs a type",
		"{column: id, type: bitmap}":                                `two indices would be named "id_idx"`,
		"{column: a, type: btree, name: __lance_frag_reuse}":        "Lance's own",
		"{column: a, type: btree, params: {stem: true}}":            "a btree index takes none",
		"{column: a, type: fts, params: {stemm: true}}":             `unknown parameter "stemm" for fts; did you mean "stem"?`,
		"{column: a, type: fts, params: {language: Klingon}}":       `language: "Klingon" is not one of Arabic,`,
		"{column: a, type: fts, params: {min_ngram_length: 4}}":     "over max_ngram_length",
		"{column: a, type: fts, params: {index_operators: true}}":   "need base_tokenizer: code",
		"{column: a, type: fts, params: [stem]}":                    "not a list",
		"{column: a, type: ivf_flat, params: {num_sub_vectors: 4}}": `unknown parameter "num_sub_vectors" for ivf_flat`,
		"{column: a, type: ivf_pq, params: {num_bits: 5}}":          "4 or 8",
		"{column: a, type: bloomfilter, params: {probability: 1}}":  "below 1",

		"{column: a, type: fts, params: {base_tokenizer: ngram, with_position: true}}":     "cannot record positions",
		"{column: a, type: ivf_sq, params: {num_partitions: 2, target_partition_size: 9}}": "not both",
		"a": "not a single value",
	} {
		_, err := loadIn(t, t.TempDir(), "tables:\n- path: /t\n  indices:\n  - {column: id, type: btree}\n  - "+entry+"\n")
		problems, _ := errors.AsType[policy.Problems](err)
		if len(problems) != 1 || problems[0].Line != 5 || !strings.Contains(problems[0].Text, want) {
			t.Errorf("%s: got %v, want %q on line 5", entry, err, want)
		}
	}
}

func TestALaterListOfIndicesReplacesAnEarlierOne(t *testing.T) {
	config := mustLoad(t, t.TempDir(), "defaults: {indices: [{column: id, type: btree}]}\ntables: [/t, {path: /t/bare, indices: []}]\n")
	if !config.Rules("/t/other").DeclaresIndices() || config.Rules("/t/bare").DeclaresIndices() {
		t.Error("the empty list should hold for /t/bare alone")
	}
}

func TestRayAddresses(t *testing.T) {
	for address, valid := range map[string]bool{
		"ray://head:10001": true, "10.0.0.1:6379": true, "[::1]:6379": true,
		"auto": false, "local": false, "http://head:8265": false, "ray://me:secret@head:1": false,
	} {
		config, err := loadIn(t, t.TempDir(), "engine: {ray: {address: '"+address+"'}}\ntables: [/t]\n")
		if valid && (err != nil || config.Engine.RayAddress != address) ||
			!valid && (err == nil || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%s: %v", address, err)
		}
	}
}
