package e2e

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/store"
)

// neglect makes a LanceDB database whose three tables have 2,000 versions between them.
const neglect = `
import numpy as np
random = np.random.default_rng(1)
def batch(lo, n):
    vectors = pa.FixedSizeListArray.from_arrays(random.random(n * 32, dtype=np.float32), 32)
    return pa.table({"id": range(lo, lo + n), "text": [f"note {i}" for i in range(lo, lo + n)], "vector": vectors})
db = lancedb.connect(path)
events, notes, memory = (db.create_table(name, batch(0, 2000)) for name in ("events", "notes", "memory"))
events.create_scalar_index("id")
for i in range(799):
    events.add(batch(2000 + 5 * i, 5))
for i in range(399):
    notes.delete(f"id = {i}")
    notes.add(batch(i, 1))
for i in range(399):
    memory.add(batch(0, 200), mode="overwrite")
`

const readAll = `
import hashlib
db = lancedb.connect(path)
tables = [db.open_table(name).to_arrow().sort_by("id") for name in ("events", "notes", "memory")]
result = hashlib.sha256(repr([t.to_pydict() for t in tables]).encode()).hexdigest()
`

func diskUse(t *testing.T, dir string) int64 {
	usage, err := store.Open(dir).Usage(t.Context(), "")
	must(t, err)
	return usage.Bytes
}

// readmeCommands returns the arguments of each command under a heading.
func readmeCommands(t *testing.T, heading, root string) (commands [][]string) {
	text, err := os.ReadFile("../README.md")
	must(t, err)
	_, section, _ := strings.Cut(string(text), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, line := range regexp.MustCompile(`(?m)^bin/lancekeeper ([^#\n]+)`).FindAllStringSubmatch(section, -1) {
		commands = append(commands, strings.Fields(strings.ReplaceAll(line[1], "/path/to/tables", root)))
	}
	return commands
}

func TestTheReadmeGetsANeglectedDatabasesDiskBack(t *testing.T) {
	h := newHost(t)
	app := lancetest.LanceDB(t, "0.40.0")
	at := map[string]any{"path": h.root}
	app.Call(t, neglect, at, nil)
	var rowsBefore, rowsAfter string
	app.Call(t, readAll, at, &rowsBefore)
	before := diskUse(t, h.root)

	plain, _ := h.run(0, "plan", h.root)
	expectText(t, plain, "3 tables, ", "--keep", "\nnotes (")
	if strings.Contains(plain, "remap") {
		t.Errorf("an idle action is shown:\n%s", plain)
	}
	commands := readmeCommands(t, "Getting disk back", h.root)
	if len(commands) != 2 || commands[0][0] != "plan" {
		t.Fatalf("the README says %q", commands)
	}
	var planned struct {
		Total struct {
			Free  int64 `json:"free_bytes"`
			Write int64 `json:"write_bytes"`
		}
	}
	h.runJSON(&planned, commands[0]...)
	h.run(0, commands[1]...)

	after := diskUse(t, h.root)
	promised := planned.Total.Free - planned.Total.Write
	t.Logf("from %d to %d bytes; plan said %+v", before, after, planned.Total)
	if math.Abs(float64(before-after-promised)) > 0.1*float64(promised) || after > before/10 {
		t.Errorf("the disk went from %d to %d bytes, and plan promised %d", before, after, promised)
	}
	app.Call(t, readAll, at, &rowsAfter)
	if rowsAfter != rowsBefore {
		t.Error("the rows have changed")
	}
}

func TestCommandsTakeADirectoryOrATablesName(t *testing.T) {
	h := newHost(t)
	first := h.create("first.lance", small)
	second := h.create("second.lance", small)
	first.Append(t, 10)
	second.Append(t, 10)
	for _, command := range [][]string{{"inspect"}, {"verify"}, {"optimize-indices"}, {"sweep"}, {"prune", "--keep", "1d"}} {
		var found struct{ Tables []struct{ URI string } }
		h.runJSON(&found, append(command, h.root)...)
		if fmt.Sprint(found.Tables) != fmt.Sprintf("[{%s} {%s}]", first.Path, second.Path) {
			t.Errorf("%s gave %v", command[0], found.Tables)
		}
	}
	byName := h.inspect(filepath.Join(h.root, "second"))
	if byName.Rows != int64(second.Rows()) || byName.UnindexedRows != 0 {
		t.Errorf("by its name, the table is %+v", byName)
	}
	_, stderr := h.run(2, "once", h.root, "--keep", "1s")
	expectText(t, stderr, "--allow-short-retention")
	_, stderr = h.run(2, "plan", h.root, "--keep", "soon")
	expectText(t, stderr, "--keep")
}
