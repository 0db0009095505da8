package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan/pick"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
)

// column is a column together with what a type check needs to know of it.
type column struct {
	table.Column
	// quoted is the path as Lance parses it.
	quoted string
}

// findColumn takes a path with or without backquotes around its parts.
func findColumn(s *table.Snapshot, path string) (column, error) {
	path = strings.ReplaceAll(path, "`", "")
	i := slices.IndexFunc(s.Columns, func(c table.Column) bool { return c.Path == path })
	if i < 0 {
		return column{}, fmt.Errorf("the table has no column %q; %s", path, columnHint(s, path))
	}
	found := column{Column: s.Columns[i]}
	parent := ""
	for _, c := range s.Columns[:i] {
		if !strings.HasPrefix(path, c.Path+".") || c.Type != "struct" && !strings.Contains(c.Type, "list") {
			continue
		}
		if c.Type != "struct" {
			return column{}, fmt.Errorf("column %q lies inside the list %q; index a column that has one value for each row", path, c.Path)
		}
		found.quoted += quoteName(c.Path[len(parent):]) + "."
		parent = c.Path + "."
	}
	found.quoted += quoteName(path[len(parent):])
	if (found.Type == "list" || found.Type == "large_list") && i+1 < len(s.Columns) {
		found.Type += " of " + s.Columns[i+1].Type
	}
	return found, nil
}

func columnHint(s *table.Snapshot, path string) string {
	const mostListed = 40
	var paths []string
	var meant string
	for _, c := range s.Columns {
		if len(paths) < mostListed {
			paths = append(paths, c.Path)
		}
		if meant == "" && strings.EqualFold(c.Path, path) {
			meant = c.Path
		}
	}
	meant = cmp.Or(meant, words.Closest(path, paths))
	if meant != "" {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	return "its columns include " + strings.Join(paths, ", ")
}

func quoteName(name string) string {
	if strings.Contains(name, ".") {
		return "`" + name + "`"
	}
	return name
}

// dimension is 0 for a column that holds no vectors.
func (c column) dimension() int64 {
	if !strings.Contains(c.Type, "fixed_size_list:") {
		return 0
	}
	n, _ := strconv.ParseInt(c.Type[strings.LastIndexByte(c.Type, ':')+1:], 10, 64)
	return n
}

// width is the size of one value, and 0 where that varies.
func (c column) width() int64 {
	varies := strings.Contains(c.Type, "string") || strings.Contains(c.Type, "binary")
	switch {
	case strings.HasPrefix(c.Type, "fixed_size_list:"):
		item := column{Column: table.Column{Type: strings.Split(c.Type, ":")[1]}}
		return c.dimension() * item.width()
	case c.Type == "bool" || c.Type == "int8" || c.Type == "uint8":
		return 1
	case c.Type == "halffloat":
		return 2
	case c.Type == "float":
		return 4
	case lance.IndexTypes[lance.BTree].Accepts.MatchString(c.Type) && !varies:
		return 8
	}
	return 0
}

// bytes estimates the column's size, which no manifest records. A column of
// varying width is given all that the fixed ones leave, which errs on the high side.
func (c column) bytes(s *table.Snapshot) int64 {
	rows, _ := s.Rows()
	if c.width() > 0 {
		return rows * c.width()
	}
	all := pick.LiveBytes(s.Fragments)
	rest := all
	for _, other := range s.Columns {
		rest -= rows * column{Column: other}.width()
	}
	return max(rest, all/int64(len(s.Columns)))
}

// indexBytes estimates the size of a new index.
func indexBytes(s *table.Snapshot, c column, b Build) int64 {
	rows, _ := s.Rows()
	perRow := int64(tuning.RowIDBytes)
	switch {
	case b.Type == lance.ZoneMap:
		return rows / tuning.RowsPerZoneByte
	case b.Type == lance.BloomFilter:
		return rows * tuning.BloomBytesPerRow
	case b.Type == lance.NGram || b.Params["base_tokenizer"] == "ngram" || b.Params["with_position"] == true:
		return tuning.PositionsFactor*c.bytes(s) + rows*perRow
	case strings.HasSuffix(b.Type, "_pq"):
		perRow += b.Params["num_sub_vectors"].(int64)
	case strings.HasSuffix(b.Type, "_sq") || strings.HasSuffix(b.Type, "_rq"):
		perRow += c.dimension() + tuning.CodeOverhead
	default:
		perRow += c.bytes(s) / max(rows, 1)
	}
	if strings.Contains(b.Type, "hnsw") {
		perRow += tuning.GraphBytesPerRow
	}
	return rows * perRow
}
