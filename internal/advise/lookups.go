package advise

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/words"
)

// leastUses tells a habit from a cleanup by hand.
const leastUses = 2

// Lookup is a column by which the application finds rows, without an index.
type Lookup struct {
	Column   string
	evidence string
}

var (
	literal = regexp.MustCompile(`'(?:[^']|'')*'`)
	// comparison finds a bare column before an operator that an index can serve.
	comparison = regexp.MustCompile("(?i)(?:^|\\b(?:and|or|not)\\b)[\\s(]*((?:`[^`]+`|\"[^\"]+\"|[\\pL\\pN_]+|\\.)+)" +
		`(?:\s*(?:=|<=?[^>]|>=?)|\s+(?:in|between)\b)`)
	unquote = strings.NewReplacer("`", "", `"`, "")
)

// Lookups never quotes a predicate, whose values may be secret.
func (in Input) Lookups() (found []Lookup) {
	if !Large(in.Table) {
		return nil
	}
	deletes := in.deletesByColumn()
	upserts := len(in.Upserts())
	key := ""
	if len(in.MergeKeys) > 0 && !slices.ContainsFunc(in.MergeKeys, in.findsRows) {
		key = in.MergeKeys[0]
	}
	for _, c := range in.Table.Columns {
		var evidence []string
		uses := deletes[strings.ToLower(c.Path)]
		if uses >= leastUses {
			evidence = append(evidence, fmt.Sprintf("%s went by it", words.Count(uses, "recent delete")))
		}
		if c.PrimaryKey {
			evidence = append(evidence, "it is the primary key")
		}
		if c.Path == key && upserts >= leastUses {
			evidence = append(evidence, words.Count(upserts, "recent upsert")+" kept its values, so it seems to be their key")
		}
		if evidence != nil && !in.findsRows(c.Path) && plan.ScalarColumn(in.Table, c.Path) != "" {
			why := fmt.Sprintf("each lookup by %q scans the column, and %s", c.Path, strings.Join(evidence, ", and "))
			found = append(found, Lookup{c.Path, why})
		}
	}
	return found
}

func (in Input) findsRows(column string) bool {
	return indexed(in.Table, in.Rules, column, func(family string) bool { return family != lance.FullText && family != lance.NGram })
}

// Upserts returns the versions in which rows replaced others.
func (in Input) Upserts() (versions []uint64) {
	for _, w := range in.Writes {
		if w.Moves {
			versions = append(versions, w.Version)
		}
	}
	return versions
}

// deletesByColumn has the columns in lower case, since Lance takes any.
func (in Input) deletesByColumn() map[string]int {
	counts := map[string]int{}
	for _, w := range in.Writes {
		seen := map[string]bool{}
		for _, match := range comparison.FindAllStringSubmatch(literal.ReplaceAllString(w.Predicate, "''"), -1) {
			seen[strings.ToLower(unquote.Replace(match[1]))] = true
		}
		for column := range seen {
			counts[column]++
		}
	}
	return counts
}
