package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// keptRuns bounds the history of each table.
const keptRuns = 500

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Succeeded Outcome = "ok"
	// Conflict means that a writer came first, and the work is redone soon.
	Conflict  Outcome = "conflict"
	Failed    Outcome = "failed"
	Cancelled Outcome = "cancelled"
)

// Run is the record of one step. It is stored and printed as this JSON.
type Run struct {
	URI     string           `json:"uri"`
	Action  policy.Action    `json:"action"`
	Outcome Outcome          `json:"outcome"`
	Reason  string           `json:"reason"`
	Error   string           `json:"error,omitempty"`
	Start   time.Time        `json:"start"`
	End     time.Time        `json:"end"`
	Before  table.Summary    `json:"before"`
	After   table.Summary    `json:"after"`
	Figures map[string]int64 `json:"figures,omitempty"`
	Removed []string         `json:"removed,omitempty"`
}

func addRun(ctx context.Context, tx *sql.Tx, run *Run) error {
	record, err := json.Marshal(run)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "INSERT INTO runs (uri, run) VALUES (?, ?)", run.URI, string(record)); err != nil {
		return err
	}
	err = addToLedger(ctx, tx, run)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM runs WHERE uri = ?1
		AND id <= (SELECT id FROM runs WHERE uri = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)`, run.URI, keptRuns)
	return err
}

// Runs returns the latest runs on a table, or on all tables for "", newest first.
func (s *Store) Runs(ctx context.Context, uri string, limit int) ([]Run, error) {
	query := "SELECT run FROM runs WHERE uri = ? ORDER BY id DESC LIMIT ?"
	if uri == "" {
		query = "SELECT run FROM runs WHERE uri != ? ORDER BY id DESC LIMIT ?"
	}
	return records[Run](ctx, s, query, uri, limit)
}

// LastRuns returns the latest run on each table.
func (s *Store) LastRuns(ctx context.Context) ([]Run, error) {
	return records[Run](ctx, s, "SELECT run FROM runs WHERE id IN (SELECT max(id) FROM runs GROUP BY uri)")
}
