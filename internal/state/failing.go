package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"lancekeeper/internal/plan"
)

// Failure is an action, or the update of one index, whose last try did not succeed.
type Failure struct {
	// Key is its name in History.Attempts.
	Key string
	// Since is the end of the first try of those in a row that did not succeed.
	Since time.Time
	plan.Attempt
}

func noteFailing(ctx context.Context, tx *sql.Tx, u Update) error {
	keys := []string{}
	for key, attempt := range u.History.Attempts {
		if attempt.Failures == 0 {
			continue
		}
		keys = append(keys, key)
		if _, err := tx.ExecContext(ctx, "INSERT OR IGNORE INTO failing VALUES (?, ?, ?)", u.URI, key, u.Run.End.UnixMilli()); err != nil {
			return err
		}
	}
	list, _ := json.Marshal(keys)
	_, err := tx.ExecContext(ctx, "DELETE FROM failing WHERE uri = ? AND attempt NOT IN (SELECT value FROM json_each(?))", u.URI,
		string(list))
	return err
}

// Failures returns a table's, oldest first.
func (s *Store) Failures(ctx context.Context, uri string) (failures []Failure, err error) {
	err = s.each(ctx, func(rows *sql.Rows) error {
		var key string
		var since int64
		var stored []byte
		var history plan.History
		if err := rows.Scan(&key, &since, &stored); err != nil {
			return err
		}
		err := json.Unmarshal(stored, &history)
		attempt := history.Attempts[key]
		if attempt.Failures > 0 { // else the table was recreated
			failures = append(failures, Failure{key, time.UnixMilli(since), attempt})
		}
		return err
	}, "SELECT attempt, since, history FROM failing JOIN tables USING (uri) WHERE uri = ? ORDER BY since, attempt", uri)
	return failures, err
}
