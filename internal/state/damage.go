package state

import (
	"context"
	"errors"
	"os"

	sqlite3 "modernc.org/sqlite/lib"
)

var errDamaged = errors.New("it fails its integrity check")

func isDamage(err error) bool {
	return errors.Is(err, errDamaged) || code(err) == sqlite3.SQLITE_CORRUPT || code(err) == sqlite3.SQLITE_NOTADB
}

func (s *Store) checkIntegrity(ctx context.Context) error {
	var verdict string
	err := s.db.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict)
	if err == nil && verdict != "ok" {
		return errDamaged
	}
	return err
}

// Mend starts afresh if err shows that the store is damaged, and reports whether
// it did. Nothing in the store is needed for safety: a table without history is
// verified before its first deletion.
func (s *Store) Mend(ctx context.Context, err error) bool {
	file := s.file.Load()
	if !isDamage(err) || file == nil {
		return false
	}
	s.mending.Lock()
	defer s.mending.Unlock()
	// Holding the only connection keeps others out. It is closed on its return.
	conn, _ := s.db.Conn(ctx)
	s.db.SetMaxIdleConns(0)
	now, err := os.Stat(s.path)
	if err == nil && os.SameFile(now, *file) { // else another process was first
		for _, suffix := range []string{"-wal", "-shm", ""} {
			_ = os.Rename(s.path+suffix, s.path+".damaged"+suffix) // if this fails, so does the check below
		}
		s.mended = s.path + ".damaged"
	}
	s.file.Store(nil)
	if conn != nil {
		conn.Close()
	}
	s.db.SetMaxIdleConns(1)
	return s.checkIntegrity(ctx) == nil
}

// Mended returns, once, where a damaged store was moved to.
func (s *Store) Mended() (path string) {
	s.mending.Lock()
	defer s.mending.Unlock()
	path = s.mended
	s.mended = ""
	return path
}

// Held is the outcome of a step after which a check failed, so that a person must look.
const Held Outcome = "held"
