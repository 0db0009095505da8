package state

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/plan"
)

func mustOpen(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func save(t *testing.T, s *Store, u Update) {
	t.Helper()
	if err := s.Save(t.Context(), u); err != nil {
		t.Error(err)
	}
}

func TestStateBelongsToOneIncarnationOfATable(t *testing.T) {
	dir, id := filepath.Join(t.TempDir(), "odd ?#% name"), uuid.New()
	save(t, mustOpen(t, dir),
		Update{URI: "/t", Identity: "first", History: &plan.History{FirstVersion: 7}, Committed: map[uuid.UUID]bool{id: true}})
	s := mustOpen(t, dir)
	expect := func(identity string, version uint64, committed bool) {
		t.Helper()
		history, _, err := s.History(t.Context(), "/t", identity)
		ids, idsErr := s.Committed(t.Context(), "/t", identity)
		if err != nil || idsErr != nil || history.FirstVersion != version || ids[id] != committed {
			t.Fatalf("%s: %+v, %v, %v, %v", identity, history, ids, err, idsErr)
		}
	}
	expect("first", 7, true)
	expect("second", 0, false)
	save(t, s, Update{URI: "/t", Identity: "second", History: &plan.History{FirstVersion: 1}})
	expect("second", 1, false)
}

func TestSeveralWritersShareABoundedHistory(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	for _, uri := range []string{"/a", "/b", "/c"} {
		writers.Go(func() {
			s, err := Open(t.Context(), dir)
			if err != nil {
				t.Error(err)
				return
			}
			defer s.Close()
			for i := range int64(keptRuns + 5) {
				save(t, s, Update{URI: uri, History: &plan.History{}, Run: &Run{URI: uri, Figures: map[string]int64{"n": i}}})
			}
		})
	}
	writers.Wait()
	s := mustOpen(t, dir)
	all, _ := s.Runs(t.Context(), "", 10*keptRuns)
	one, err := s.Runs(t.Context(), "/b", 1)
	if err != nil || len(all) != 3*keptRuns || one[0].URI != "/b" || one[0].Figures["n"] != keptRuns+4 {
		t.Fatalf("%d runs, the last %+v: %v", len(all), one, err)
	}
}

func TestReadingCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	read := func(want uint64) {
		t.Helper()
		before := lancetest.Files(t, dir)
		s, err := OpenReadOnly(t.Context(), dir)
		if err != nil {
			t.Fatal(err)
		}
		history, _, err := s.History(t.Context(), "/t", "")
		s.Close()
		if err != nil || history.FirstVersion != want || !maps.Equal(before, lancetest.Files(t, dir)) {
			t.Fatalf("%+v, %v, or files changed", history, err)
		}
	}
	read(0)
	s := mustOpen(t, dir)
	save(t, s, Update{URI: "/t", History: &plan.History{FirstVersion: 3}})
	s.Close()
	read(3)
}

func TestANewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	if _, err := mustOpen(t, dir).db.Exec("PRAGMA user_version = 99"); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "upgrade lancekeeper") {
		t.Fatalf("got %v", err)
	}
}

func TestADamagedStoreIsSetAside(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, fileName), []byte(strings.Repeat("junk", 2000)), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if kept, err := os.ReadFile(s.Mended()); len(kept) != 8000 {
		t.Fatalf("%d bytes were kept: %v", len(kept), err)
	}
}
