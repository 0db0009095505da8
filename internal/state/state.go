// Package state keeps history and cooldowns in SQLite, where commands can share
// them with a running daemon.
package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const fileName = "state.db"

// migrations[n] takes the format from version n to n+1. A released one is never
// edited: add another. One that does more than add tables needs a change to dialStored.
var migrations = []string{`
CREATE TABLE tables (uri TEXT PRIMARY KEY, identity TEXT NOT NULL, history TEXT NOT NULL);
CREATE TABLE segments (uri TEXT NOT NULL, uuid BLOB NOT NULL, PRIMARY KEY (uri, uuid)) WITHOUT ROWID;
CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, uri TEXT NOT NULL, run TEXT NOT NULL);
CREATE INDEX runs_by_table ON runs (uri, id);
CREATE TABLE pauses (uri TEXT PRIMARY KEY, since INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE failing (uri TEXT NOT NULL, attempt TEXT NOT NULL, since INTEGER NOT NULL, PRIMARY KEY (uri, attempt)) WITHOUT ROWID;
CREATE TABLE samples (uri TEXT NOT NULL, time INTEGER NOT NULL, sample TEXT NOT NULL, PRIMARY KEY (uri, time)) WITHOUT ROWID;
CREATE TABLE missing (uri TEXT PRIMARY KEY, since INTEGER NOT NULL) WITHOUT ROWID;
`, `
CREATE TABLE ledger (uri TEXT PRIMARY KEY, steps INTEGER NOT NULL, written INTEGER NOT NULL, freed INTEGER NOT NULL,
	cpu INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO ledger SELECT uri, count(*), total(run ->> '$.figures.bytes_rewritten'), total(run ->> '$.figures.bytes_removed'), 0
	FROM runs WHERE json_valid(run) GROUP BY uri;
INSERT INTO ledger SELECT '', total(steps), total(written), total(freed), 0 FROM ledger;
`}

// Store is safe for concurrent use, also by several processes.
type Store struct {
	db   database
	path string
	// shared is nil unless the store belongs to a cluster.
	shared Shared

	mending sync.Mutex
	// file is what path named when it was opened. It is nil in a read-only store, and until there was room for one.
	file   atomic.Pointer[os.FileInfo]
	mended string
}

// Open opens the store in dir, and creates it if need be. On a full volume it
// gives a store that can be read, and whose writes fail with ErrFull until there is room.
func Open(ctx context.Context, dir string) (*Store, error) {
	if dir == "" {
		return nil, errors.New("there is no home directory to keep state in; set state_dir in the policy, or XDG_STATE_HOME")
	}
	s := &Store{path: filepath.Join(dir, fileName)}
	s.db = newDatabase(dir, s.connect)
	err := s.checkIntegrity(ctx)
	if err != nil && !s.Mend(ctx, err) {
		s.Close()
		return nil, describe(dir, err)
	}
	return s, nil
}

// writable syncs each commit, or a power cut could roll back a hold, a pause or the mark of an unchecked rewrite.
const writable = "_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=fullfsync(1)&_txlock=immediate"

func (s *Store) connect(ctx context.Context) (connection, error) {
	err := os.MkdirAll(filepath.Dir(s.path), 0o750)
	if err != nil {
		return nil, err
	}
	conn, err := dialMigrated(ctx, s.path, writable)
	file, statErr := os.Stat(s.path)
	if statErr == nil {
		s.file.CompareAndSwap(nil, &file)
	}
	return conn, err
}

// OpenReadOnly creates no store. Where there is none, it acts as an empty one.
func OpenReadOnly(ctx context.Context, dir string) (*Store, error) {
	s := &Store{path: filepath.Join(dir, fileName)}
	s.db = newDatabase(dir, func(ctx context.Context) (connection, error) {
		if dir == "" || absent(s.path) {
			return dialEmpty(ctx)
		}
		if absent(s.path + "-wal") {
			return dialStored(ctx, s.path, unlogged, busyTimeout)
		}
		return dialStored(ctx, s.path, "mode=ro", busyTimeout)
	})
	err := s.db.PingContext(ctx)
	if err != nil {
		s.Close()
		return nil, describe(dir, err)
	}
	return s, nil
}

func absent(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func describe(dir string, err error) error {
	switch code(err) {
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return fmt.Errorf("the state store in %s is damaged (%w); \"lancekeeper run\" or \"lancekeeper once\" replaces it", dir, err)
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM:
	default:
		if _, ok := errors.AsType[*fs.PathError](err); !ok {
			return fmt.Errorf("the state store in %s: %w", dir, err)
		}
	}
	return fmt.Errorf("cannot use the state directory %s (%w); run as its owner, or set state_dir to one that you can write", dir, err)
}

func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

func (s *Store) write(ctx context.Context, change func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return explainFull(s.db.dir, err)
	}
	err = change(tx)
	if err != nil {
		_ = tx.Rollback()
		return explainFull(s.db.dir, err)
	}
	return explainFull(s.db.dir, tx.Commit())
}

// Close closes the store.
func (s *Store) Close() error { return s.db.Close() }
