package matrix

import (
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"
)

// LlamaIndex keeps one default handle, and rebuilds its text index on the first hybrid query after each write.
// Any compaction or index update between the two would fail that query, and all later ones until the next write.
func TestLlamaIndexQueriesBetweenBursts(t *testing.T) {
	if !*all {
		return // it is part of make test-clients alone
	}
	result := newResult(t, "LlamaIndex store 0.6.0, lancedb 0.42.1", "No error in 50 rounds")
	requirements := []string{
		"llama-index-vector-stores-lancedb==0.6.0", "llama-index-core==0.14.26", "lancedb==0.42.1", "pylance==15.0.0", "pandas==2.2.3",
	}
	client := startDriver(t, python("llamaindex_client.py", requirements...)(t))
	daemon := startDaemon(t, "")
	dir := filepath.Join(daemon.root, "db")
	uri := tableIn(dir)
	s := newScript(t)
	clientsOwn := map[uint64]bool{}

	write := func(op string, rows []row) {
		failure := client.run(dir, step{Op: op, Rows: rows}).Error
		if failure != "" {
			t.Fatalf("%s: %s", op, failure)
		}
	}
	write("create", s.newRows(5))
	result.lance = string(latest(t, uri).Writer)
	for round := range 50 {
		// Every tenth burst passes the threshold for an index update. Together they pass the highest one for compaction.
		size := 2
		if round%10 == 1 {
			size = 110
		}
		var rows []row
		for range 12 {
			rows = s.newRows(size)
			write("add", rows)
		}
		daemon.settle(uri, time.Time{})
		before := latest(t, uri).Version
		hits := client.run(dir, step{Op: "hybrid", Text: rows[0].Text})
		for version := latest(t, uri).Version; version > before; version-- {
			clientsOwn[version] = true
		}
		if !slices.Contains(hits.Values, strconv.Itoa(rows[0].ID)) {
			result.differences++
			t.Errorf("round %d: a search for the text of row %d gives %+v", round, rows[0].ID, hits)
		}
	}
	daemon.settle(uri, time.Time{})
	daemon.checkRuns(uri)
	result.add(t, uri, clientsOwn)
	t.Logf("%d fragments at the end, after %d compactions", len(latest(t, uri).Fragments), result.compactions)
}
