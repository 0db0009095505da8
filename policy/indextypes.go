package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lancekeeper/internal/lance"
)

var indexTypeName = scalar("type", func(s string) (string, error) {
	name := strings.ReplaceAll(strings.ToLower(s), "-", "_")
	if name == "inverted" {
		name = lance.FullText
	}
	if _, known := lance.IndexTypes[name]; !known {
		return "", fmt.Errorf("%q is not an index type; choose from %s", s, strings.Join(slices.Sorted(maps.Keys(lance.IndexTypes)), ", "))
	}
	return name, nil
})

// param reads a parameter's value as pylance takes it.
type param func(*node) (any, error)

func paramOf[V any](k kind[V]) param { return func(n *node) (any, error) { return k.parse(n) } }

func oneOf(choices string) kind[string] {
	list := strings.Fields(choices)
	return scalar("text", func(s string) (string, error) {
		i := slices.IndexFunc(list, func(choice string) bool { return strings.EqualFold(choice, s) })
		if i >= 0 {
			return list[i], nil
		}
		return "", fmt.Errorf("%q is not one of %s", s, strings.Join(list, ", "))
	})
}

func between(least, most int64) param {
	return func(n *node) (any, error) {
		value, err := count(least).parse(n)
		if err == nil && value > most {
			err = fmt.Errorf("%d is over %d", value, most)
		}
		return value, err
	}
}

var indexParams = func() map[string]param {
	params := map[string]param{
		"base_tokenizer": func(n *node) (any, error) {
			// These two name a language model in a directory of the user's.
			if strings.HasPrefix(n.text, "jieba/") || strings.HasPrefix(n.text, "lindera/") {
				return n.text, nil
			}
			return oneOf("simple whitespace raw ngram icu icu/split code jieba/MODEL lindera/MODEL").parse(n)
		},
		"language": paramOf(oneOf(`Arabic Danish Dutch English Finnish French German Greek Hungarian Italian
			Norwegian Portuguese Romanian Russian Spanish Swedish Tamil Turkish`)),
		"custom_stop_words": func(n *node) (any, error) {
			words, err := parseNames(n)
			if err != nil {
				return nil, errors.New("expected a list of words, such as [a, the]")
			}
			return append([]string{}, words...), nil
		},
		"block_size": func(n *node) (any, error) {
			size, err := oneOf("128 256").parse(n)
			return json.Number(size), err
		},
		"probability": func(n *node) (any, error) {
			p, err := ratio.parse(n)
			if err == nil && (p == 0 || p == 1) {
				err = errors.New("must be above 0 and below 1")
			}
			return p, err
		},
		"metric":           paramOf(oneOf("l2 cosine dot hamming")),
		"num_bits":         between(1, 9),
		"max_token_length": between(0, 1<<31-1),
	}
	for name := range strings.FieldsSeq(`use_seeds with_position lower_case stem remove_stop_words ascii_folding prefix_only
		split_identifiers split_on_numerics preserve_original index_operators`) {
		params[name] = paramOf(boolean)
	}
	for name := range strings.FieldsSeq(`rows_per_zone number_of_items min_ngram_length max_ngram_length
		num_partitions target_partition_size num_sub_vectors m ef_construction max_level`) {
		params[name] = between(1, 1<<31-1)
	}
	return params
}()
