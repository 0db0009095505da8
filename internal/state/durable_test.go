package state

import (
	"testing"

	"lancekeeper/internal/plan"
)

// In WAL mode, SQLite syncs at a commit only from level FULL on.
func TestASaveIsOnDiskWhenItReturns(t *testing.T) {
	const full = 2
	s := mustOpen(t, t.TempDir())
	s.db.SetMaxIdleConns(0) // the setting belongs to a connection, and each new one needs it
	save(t, s, Update{URI: "/t", History: &plan.History{}})
	var level int
	err := s.db.QueryRow("PRAGMA synchronous").Scan(&level)
	if err != nil || level < full {
		t.Fatalf("synchronous is %d: %v", level, err)
	}
}
