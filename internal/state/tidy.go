package state

import (
	"context"
	"database/sql"
	"slices"
	"time"
)

const (
	// missingGrace outlasts a volume that is unmounted for a while, and keeps
	// the record of deletions for whoever asks what became of a table.
	missingGrace = 30 * 24 * time.Hour

	// These bound the store however many tables there are.
	allRuns    = 200_000
	allSamples = 500_000
)

// Tidy forgets the tables that gone has reported for 30 days, and the oldest
// runs and samples beyond what all tables may keep together.
func (s *Store) Tidy(ctx context.Context, now time.Time, gone func(uri string) bool) error {
	return s.tidy(ctx, now, gone, allRuns, allSamples)
}

func (s *Store) tidy(ctx context.Context, now time.Time, gone func(uri string) bool, runs, samples int) error {
	var uris []string
	since := map[string]int64{}
	err := s.each(ctx, func(rows *sql.Rows) error {
		var uri string
		var missing sql.NullInt64
		err := rows.Scan(&uri, &missing)
		uris = append(uris, uri)
		if missing.Valid {
			since[uri] = missing.Int64
		}
		return err
	}, "SELECT uri, since FROM tables LEFT JOIN missing USING (uri)")
	if err != nil {
		return err
	}
	uris = slices.DeleteFunc(uris, func(uri string) bool { return !gone(uri) })
	for _, uri := range uris {
		first, known := since[uri]
		if s.shared != nil && known && now.Sub(time.Unix(first, 0)) >= missingGrace {
			_ = s.shared.Delete(ctx, recordKey(uri)) // one that stays does no harm
		}
	}
	return s.write(ctx, func(tx *sql.Tx) (err error) {
		exec := func(query string, args ...any) {
			if err == nil {
				_, err = tx.ExecContext(ctx, query, args...)
			}
		}
		exec("DELETE FROM missing")
		for _, uri := range uris {
			first, known := since[uri]
			if !known {
				first = now.Unix()
			}
			if now.Sub(time.Unix(first, 0)) < missingGrace {
				exec("INSERT INTO missing VALUES (?, ?)", uri, first)
				continue
			}
			for _, name := range []string{"tables", "segments", "runs", "pauses", "failing", "samples", "ledger"} {
				exec("DELETE FROM "+name+" WHERE uri = ?", uri)
			}
		}
		exec("DELETE FROM runs WHERE id <= (SELECT id FROM runs ORDER BY id DESC LIMIT 1 OFFSET ?)", runs)
		exec(`DELETE FROM samples WHERE (SELECT count(*) FROM samples) > ?1
			AND time <= (SELECT time FROM samples ORDER BY time DESC LIMIT 1 OFFSET ?1)`, samples)
		return err
	})
}
