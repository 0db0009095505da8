package state

import (
	"context"
	"database/sql"
)

// OthersWrites returns a number that changes when another process writes to the store. It reads no table.
func (s *Store) OthersWrites(ctx context.Context) (version int64, err error) {
	err = s.db.QueryRowContext(ctx, "PRAGMA data_version").Scan(&version)
	return version, err
}

// Holds returns the stored hold of each table that has one, as JSON.
func (s *Store) Holds(ctx context.Context) (map[string]string, error) {
	holds := map[string]string{}
	err := s.each(ctx, func(rows *sql.Rows) error {
		var uri, hold string
		err := rows.Scan(&uri, &hold)
		holds[uri] = hold
		return err
	}, `SELECT uri, history -> 'hold' AS hold FROM tables WHERE hold IS NOT NULL`)
	return holds, err
}
