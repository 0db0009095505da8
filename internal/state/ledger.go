package state

import (
	"context"
	"database/sql"
	"errors"
)

// The figures that every step has, unless they are 0.
const (
	BytesWritten    = "bytes_written"
	BytesFreed      = "bytes_removed"
	CPUMilliseconds = "cpu_milliseconds"
)

// Ledger is what upkeep has cost and saved. It is served as this JSON.
type Ledger struct {
	Steps        int64   `json:"steps"`
	WrittenBytes int64   `json:"written_bytes"`
	FreedBytes   int64   `json:"freed_bytes"`
	CPUSeconds   float64 `json:"cpu_seconds"`
}

// addToLedger counts a run for its table, and for all tables. The latter outlasts any table.
func addToLedger(ctx context.Context, tx *sql.Tx, run *Run) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO ledger VALUES (?1, 1, ?2, ?3, ?4), ('', 1, ?2, ?3, ?4) ON CONFLICT (uri)
		DO UPDATE SET steps = steps + 1, written = written + ?2, freed = freed + ?3, cpu = cpu + ?4`,
		run.URI, run.Figures[BytesWritten], run.Figures[BytesFreed], run.Figures[CPUMilliseconds])
	return err
}

// Ledger returns the totals of a table, or of all for "".
func (s *Store) Ledger(ctx context.Context, uri string) (l Ledger, err error) {
	row := s.db.QueryRowContext(ctx, "SELECT steps, written, freed, cpu / 1000.0 FROM ledger WHERE uri = ?", uri)
	err = row.Scan(&l.Steps, &l.WrittenBytes, &l.FreedBytes, &l.CPUSeconds)
	if errors.Is(err, sql.ErrNoRows) {
		return Ledger{}, nil
	}
	return l, err
}
