package advise

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"lancekeeper/internal/parse"
	"lancekeeper/policy"
)

var plainWord = regexp.MustCompile(`^[A-Za-z/][\w./-]*$`)

// scalar spells a value so that the policy's loader reads it back as it is. JSON is YAML.
func scalar(value any) string {
	text, isText := value.(string)
	_, isSwitch := parse.Bool(text)
	if isText && !isSwitch && plainWord.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	var encoded strings.Builder
	out := json.NewEncoder(&encoded)
	out.SetEscapeHTML(false)
	_ = out.Encode(value) // it was read from a policy or a manifest
	return strings.ReplaceAll(strings.TrimSpace(encoded.String()), "${", "$${")
}

func entry(uri string, lines []string) string {
	return "  - path: " + scalar(uri) + "\n    " + strings.Join(lines, "\n    ") + "\n"
}

// indexLines repeats the indices that the policy declares, and adds the advised ones.
func indexLines(rules *policy.Rules, all []Advice) []string {
	lines := []string{"indices:"}
	for _, x := range rules.Indices {
		lines = append(lines, indexLine(x))
	}
	for _, a := range all {
		if a.Index != nil {
			lines = append(lines, indexLine(policy.Index{Column: a.Index.Column, Type: a.Index.Type, Name: a.Index.Name}))
		}
	}
	return lines
}

func indexLine(x policy.Index) string {
	line := fmt.Sprintf("  - {column: %s, type: %s", scalar(x.Column), x.Type)
	for _, key := range []struct {
		name  string
		set   bool
		value any
	}{
		{"name", x.Name != "", x.Name}, {"replace", x.Replace, true}, {"train", x.Empty, false},
		{"num_segments", x.Segments > 0, x.Segments}, {"params", len(x.Params) > 0, x.Params},
	} {
		if key.set {
			line += fmt.Sprintf(", %s: %s", key.name, scalar(key.value))
		}
	}
	return line + "}"
}

// Text is one entry of the policy's tables with all the advice on one table, and the reasons as comments.
func Text(all []Advice) string {
	var text strings.Builder
	var lines []string
	indices := ""
	for _, a := range all {
		fmt.Fprintf(&text, "  # %s.\n", strings.Join(strings.Fields(a.Reason), " "))
		if a.line != "" {
			lines = append(lines, "    "+a.line+"\n")
		}
		if a.Index != nil {
			_, indices, _ = strings.Cut(a.Policy, "\n")
		}
	}
	return text.String() + "  - path: " + scalar(all[0].URI) + "\n" + indices + strings.Join(lines, "")
}
