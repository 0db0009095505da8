package state

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// ErrFull is matched by the error of each write that found no room. Reads go
// on, and writes succeed again once there is room.
var ErrFull = errors.New("no room for the state store")

// probeBytes is more than a new store and its log take.
const probeBytes = 128 << 10

func explainFull(dir string, err error) error {
	if errors.Is(err, ErrFull) || !lacksRoom(dir, err) {
		return err
	}
	return fullError(dir, err)
}

func fullError(dir string, cause error) error {
	return fmt.Errorf("%w in %s (%w); free space on its volume, or set state_dir to another", ErrFull, dir, cause)
}

func lacksRoom(dir string, err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	switch {
	case !ok:
		return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
	case code(err) == sqlite3.SQLITE_FULL, failure.Code() == sqlite3.SQLITE_IOERR_SHMSIZE:
		return true
	case code(err) == sqlite3.SQLITE_IOERR, code(err) == sqlite3.SQLITE_CANTOPEN:
		// SQLite hides the cause, which may be a quota or a lack of inodes.
		return lacksRoom(dir, probe(dir))
	}
	return false
}

func probe(dir string) error {
	file, err := os.CreateTemp(dir, ".probe-")
	if err != nil {
		return err
	}
	defer file.Close()
	_ = os.Remove(file.Name())
	_, err = file.Write(make([]byte, probeBytes))
	if err != nil {
		return err
	}
	return file.Sync()
}

// cramped is a connection that needs no room. It keeps other processes out, so
// it serves one read, and the next use tries an ordinary connection first.
type cramped struct {
	connection
	refusal error
}

func (cramped) IsValid() bool { return false }

func (c cramped) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) { return nil, c.refusal }

func (c cramped) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	return nil, c.refusal
}

func dialCramped(ctx context.Context, dir string, cause error) (connection, error) {
	path := filepath.Join(dir, fileName)
	// Under an exclusive lock the log's index is kept in memory, and not in a file.
	// Whoever has that lock may have found room and keep it, so the wait is short.
	const patience = 50 * time.Millisecond
	conn, err := dialStored(ctx, path, "mode=rw&_pragma=locking_mode(EXCLUSIVE)&_pragma=cache_spill(0)", patience)
	if code(err) == sqlite3.SQLITE_CANTOPEN && absent(path+"-wal") { // not even an empty log can be made
		conn, err = dialStored(ctx, path, unlogged, patience)
	}
	if err != nil {
		return nil, err
	}
	return cramped{conn, fullError(dir, cause)}, nil
}
