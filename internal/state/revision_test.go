package state

import (
	"errors"
	"testing"

	"lancekeeper/internal/plan"
)

func TestASaveFailsIfTheRecordChangedSinceItWasRead(t *testing.T) {
	dir := t.TempDir()
	first := mustOpen(t, dir)
	second := mustOpen(t, dir)
	read := func(s *Store, identity string, version uint64) Update {
		t.Helper()
		_, revision, err := s.History(t.Context(), "/t", identity)
		if err != nil {
			t.Fatal(err)
		}
		return Update{URI: "/t", Identity: identity, History: &plan.History{FirstVersion: version}, Read: revision, Run: &Run{URI: "/t"}}
	}
	// The record is absent, then present, then that of the table's predecessor.
	for round, identity := range []string{"old", "old", "new"} {
		version := uint64(10 * (round + 1))
		loser := read(second, identity, 1)
		winner := read(first, identity, version)
		save(t, first, winner)
		if err := second.Save(t.Context(), loser); !errors.Is(err, ErrChanged) {
			t.Fatalf("round %d: a stale save gave %v", round, err)
		}
		winner.History.FirstVersion++
		save(t, first, winner) // its own save is no change
		history, _, err := second.History(t.Context(), "/t", identity)
		if err != nil || history.FirstVersion != version+1 {
			t.Fatalf("round %d: stored is %+v, %v", round, history, err)
		}
	}
	if runs, err := first.Runs(t.Context(), "/t", 100); err != nil || len(runs) != 6 {
		t.Errorf("%d runs are stored, %v; want the winner's 6", len(runs), err)
	}
}
