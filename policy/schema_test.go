package policy

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lancekeeper/internal/lance"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const schemaFile = "../configs/policy.schema.json"

var update = flag.Bool("update", false, "write "+schemaFile+" anew")

type object = map[string]any

func ref(name string) object { return object{"$ref": "#/$defs/" + name} }

func matching(pattern string) object { return object{"type": "string", "pattern": pattern} }

func anyOf(choices ...object) object { return object{"anyOf": choices} }

// valueSchemas check the form of a value. Only the loader checks its range.
func valueSchemas() object {
	variable, loose := matching(`\$\{`), object{"type": []string{"string", "number", "boolean"}}
	onOff := anyOf(object{"type": "boolean"},
		matching(`^(true|false|yes|no|on|off|True|False|Yes|No|On|Off|TRUE|FALSE|YES|NO|ON|OFF)$`), variable)
	return object{
		"boolean":  onOff,
		"mode":     anyOf(object{"const": "auto"}, ref("boolean")),
		"duration": anyOf(matching(`^(0|(\d+(\.\d+)? ?[a-z]+ ?)+)$`), object{"const": 0}, variable),
		"size": anyOf(matching(`^(0|\d{5,}|\d+(\.\d+)? ?[A-Za-z]+)$`),
			object{"type": "integer", "minimum": 1 << 16}, object{"const": 0}, variable),
		"ratio":   anyOf(object{"type": "number", "minimum": 0, "maximum": 1}, matching(`^[\d.]+ ?%?$`), variable),
		"integer": anyOf(object{"type": "integer", "minimum": 0}, matching(`^[\d_]+$`), variable),
		"release": anyOf(object{"type": "number"}, matching(releasePattern.String()), variable),
		"window":  anyOf(object{"const": "any"}, matching(windowPattern.String()), variable),
		"type":    anyOf(object{"enum": slices.Sorted(maps.Keys(lance.IndexTypes))}, variable),
		"names":   anyOf(object{"type": "array", "items": ref("text")}, ref("text")),
		"options": object{"type": "object", "additionalProperties": ref("text")},
		"text":    loose,
	}
}

func mapping(properties object) object {
	return object{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
}

func properties[T any](keys []key[T], prefix string) object {
	found := object{}
	for _, name := range children(keys, prefix) {
		if k, ok := findKey(keys, prefix+name); !ok {
			found[name] = mapping(properties(keys, prefix+name+"."))
		} else if _, own := valueSchemas()[k.kind]; own {
			found[name] = with(ref(k.kind), object{"description": k.help})
		} else {
			found[name] = with(ref("text"), object{"description": k.help})
		}
	}
	return found
}

func with(base, more object) object {
	maps.Copy(base, more)
	return base
}

func schema() object {
	anchors := object{"patternProperties": object{"^(x-|<<$)": true}}
	rules := with(properties(ruleKeys, ""), object{
		"indices": object{"type": "array", "items": ref("index"), "description": "indices to build if missing"},
	})
	defs, inEntry := valueSchemas(), object{
		"path":    with(ref("text"), object{"description": "a table, a directory of tables, a glob, or a prefix in s3://, az:// or gs://"}),
		"exclude": with(ref("names"), object{"description": "patterns that start at path"}),
	}
	for name := range rules {
		inEntry[name] = ref("defaults/properties/" + name)
	}
	params := object{
		"type":          []string{"object", "null"},
		"propertyNames": object{"enum": slices.Sorted(maps.Keys(indexParams))},
		"description":   "parameters of the type",
	}
	defs["defaults"] = with(mapping(rules), anchors)
	defs["entry"] = with(with(mapping(inEntry), anchors), object{"type": []string{"object", "string"}, "required": []string{"path"}})
	defs["index"] = with(with(mapping(with(properties(indexKeys, ""), object{"params": params})), anchors),
		object{"required": []string{"column", "type"}})
	top := with(properties(configKeys, ""), object{"defaults": ref("defaults"), "tables": object{"type": "array", "items": ref("entry")}})
	return with(with(mapping(top), anchors), object{
		"$schema": "https://json-schema.org/draft/2020-12/schema",
		"title":   "lancekeeper policy", "required": []string{"tables"}, "$defs": defs,
	})
}

func TestSchemaIsInStep(t *testing.T) {
	var want bytes.Buffer
	encoder := json.NewEncoder(&want)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(schema()); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(schemaFile, want.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(schemaFile); !bytes.Equal(got, want.Bytes()) {
		t.Errorf("%s is out of date; run go test ./policy -run TestSchemaIsInStep -update", schemaFile)
	}
}

func TestSchemaAndLoaderAgree(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("KEEP", "2d")
	const one = "tables: [{path: /t, "
	valid := map[string]bool{
		"tables: [/t]": true,
		"x-a: &a {cooldown: 1h30m}\ntables: [{path: /t, <<: *a}]": true,
		one + "prune: {keep: '${KEEP}', enabled: no}}]":           true,
		one + "compact: {deleted_ratio: 10%, target_size: 1GB}}]": true,
		"workers: 2":                                                     false,
		"wrokers: 2\ntables: [/t]":                                       false,
		"tables: [{cooldown: 1m}]":                                       false,
		one + "cooldown: 60}]":                                           false,
		one + "prune: {kepe: 1d}}]":                                      false,
		one + "compact: {deleted_ratio: 7}}]":                            false,
		one + "heavy: {window: night}}]":                                 false,
		one + "indices: [{column: id}]}]":                                false,
		one + "indices: [{column: id, type: hash}]}]":                    false,
		one + "indices: [{column: a, type: fts, params: {stemm: no}}]}]": false,
	}
	for _, name := range []string{"../configs/minimal.yaml", "../configs/full.yaml", "../packaging/policy.yaml"} {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		valid[string(text)] = true
	}
	for text, want := range valid {
		file := filepath.Join(t.TempDir(), "policy.yaml")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		asJSON, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
		if err != nil {
			t.Fatal(err)
		}
		_, byLoader := Load(file, nil)
		if bySchema := compiled.Validate(value); (bySchema == nil) != want || (byLoader == nil) != want {
			t.Errorf("%.80s\nthe schema says %v\nthe loader says %v", strings.TrimSpace(text), bySchema, byLoader)
		}
	}
}
