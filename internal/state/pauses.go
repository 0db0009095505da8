package state

import (
	"context"
	"database/sql"
	"maps"
	"os"
	"path/filepath"
	"time"
)

// Pauses gives the time at which each table was paused. "" stands for all tables.
type Pauses map[string]time.Time

// Covers reports whether a table is paused, by itself or with all others.
func (p Pauses) Covers(uri string) bool { return !p[uri].IsZero() || !p[""].IsZero() }

// Pauses returns those in force.
func (s *Store) Pauses(ctx context.Context) (Pauses, error) {
	pauses, err := s.ownPauses(ctx)
	if err != nil || s.shared == nil {
		return pauses, err
	}
	shared, _, err := s.sharedPauses(ctx)
	maps.Copy(pauses, shared)
	return pauses, err
}

func (s *Store) ownPauses(ctx context.Context) (Pauses, error) {
	pauses := Pauses{}
	err := s.each(ctx, func(rows *sql.Rows) error {
		var uri string
		var since int64
		err := rows.Scan(&uri, &since)
		pauses[uri] = time.Unix(since, 0)
		return err
	}, "SELECT uri, since FROM pauses")
	return pauses, err
}

// SetPaused sets or lifts the pause of one table, or for "" the overall one.
// The two kinds do not affect each other.
func (s *Store) SetPaused(ctx context.Context, uri string, paused bool) (err error) {
	if s.shared != nil {
		return s.setSharedPause(ctx, uri, paused)
	}
	if paused {
		_, err = s.db.ExecContext(ctx, "INSERT OR IGNORE INTO pauses VALUES (?, ?)", uri, time.Now().Unix())
	} else {
		_, err = s.db.ExecContext(ctx, "DELETE FROM pauses WHERE uri = ?", uri)
	}
	return err
}

// Exists reports whether dir holds a store.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, fileName))
	return dir != "" && err == nil
}
