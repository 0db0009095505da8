package matrix

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

func tableIn(dir string) string {
	return filepath.Join(dir, "t.lance")
}

func latest(t *testing.T, uri string) *table.Snapshot {
	snapshot, err := table.Open(store.Open(uri)).Read(t.Context())
	must(t, err)
	return snapshot
}

// upkeep is what the daemon has committed, as the manifests tell it.
type upkeep struct {
	engines      []string
	compactions  int
	indexUpdates int
	carried      bool
}

// add counts the table's compactions and index commits, but for the versions that are the client's own upkeep.
func (u *upkeep) add(t *testing.T, uri string, clientsOwn map[uint64]bool) {
	snapshot := latest(t, uri)
	commits, err := table.Open(store.Open(uri)).Commits(t.Context(), snapshot)
	must(t, err)
	for i, commit := range commits {
		switch {
		case clientsOwn[snapshot.Versions[i].Number]:
			continue
		case commit.Compaction:
			u.compactions++
		case commit.Change.Scope == table.SomeIndices:
			u.indexUpdates++
		default:
			continue
		}
		if !slices.Contains(u.engines, string(commit.Writer)) {
			u.engines = append(u.engines, string(commit.Writer))
		}
	}
}

// line is the part of a release that names its major: "8" of 8.0.1, and "0.39" of 0.39.0.
func line(release string) string {
	parts := strings.Split(release, ".")
	if parts[0] == "0" {
		return "0." + parts[1]
	}
	return parts[0]
}
