package state

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	busyTimeout = 30 * time.Second
	// unlogged reads a store that has no write-ahead log. Nobody has it open then, and SQLite would leave a log behind.
	unlogged = "mode=ro&immutable=1"
)

// connection is what SQLite's driver gives.
type connection interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.QueryerContext
}

// database is a pool of one connection.
type database struct {
	*sql.DB
	dir string
}

func newDatabase(dir string, connect func(context.Context) (connection, error)) database {
	db := sql.OpenDB(connector{dir, connect})
	db.SetMaxOpenConns(1)
	return database{db, dir}
}

// ExecContext is for a write of one statement.
func (d database) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	result, err := d.DB.ExecContext(ctx, query, args...)
	return result, explainFull(d.dir, err)
}

type connector struct {
	dir     string
	connect func(context.Context) (connection, error)
}

func (connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	deadline := time.Now().Add(busyTimeout)
	for {
		conn, err := c.connect(ctx)
		if lacksRoom(c.dir, err) {
			conn, err = dialCramped(ctx, c.dir, err)
		}
		// The switch to WAL ignores the busy timeout when two processes start together.
		if code(err) != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return conn, err
		}
		time.Sleep(rand.N(40 * time.Millisecond))
	}
}

func dial(path, options string, patience time.Duration) (connection, error) {
	query := fmt.Sprintf("_pragma=busy_timeout(%d)&%s", patience.Milliseconds(), options)
	location := url.URL{Scheme: "file", Path: path, RawQuery: query}
	conn, err := (&sqlite.Driver{}).Open(location.String())
	if err != nil {
		return nil, err
	}
	return conn.(connection), nil
}

func dialMigrated(ctx context.Context, path, options string) (connection, error) {
	conn, err := dial(path, options, busyTimeout)
	if err != nil {
		return nil, err
	}
	begun, err := beginMigration(ctx, conn)
	if begun && err == nil {
		_, err = conn.ExecContext(ctx, "COMMIT", nil)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// dialStored shows what is stored in today's format, and writes nothing. The tables that an older format lacks are made in memory.
func dialStored(ctx context.Context, path, options string, patience time.Duration) (connection, error) {
	if absent(path) {
		return dialEmpty(ctx)
	}
	conn, err := dial(path, options+"&_pragma=temp_store(MEMORY)", patience)
	if err != nil {
		return nil, err
	}
	version, err := formatVersion(ctx, conn)
	if err == nil && version < len(migrations) {
		lacking := strings.Join(migrations[version:], "")
		_, err = conn.ExecContext(ctx, strings.ReplaceAll(lacking, "CREATE TABLE", "CREATE TEMP TABLE"), nil)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func dialEmpty(ctx context.Context) (connection, error) {
	return dialMigrated(ctx, "/empty", "mode=memory")
}

// beginMigration brings an older format up to date, in a transaction that it leaves open.
func beginMigration(ctx context.Context, conn connection) (begun bool, err error) {
	version, err := formatVersion(ctx, conn)
	if err != nil || version == len(migrations) {
		return false, err
	}
	_, err = conn.ExecContext(ctx, "BEGIN IMMEDIATE", nil)
	if err != nil {
		return false, err
	}
	version, err = formatVersion(ctx, conn) // another process may have been first
	if err != nil {
		return true, err
	}
	for _, migration := range migrations[version:] {
		_, err = conn.ExecContext(ctx, migration, nil)
		if err != nil {
			return true, err
		}
	}
	_, err = conn.ExecContext(ctx, fmt.Sprintf("PRAGMA user_version = %d", len(migrations)), nil)
	return true, err
}

func formatVersion(ctx context.Context, conn connection) (int, error) {
	rows, err := conn.QueryContext(ctx, "PRAGMA user_version", nil)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	row := make([]driver.Value, 1)
	err = rows.Next(row)
	if err != nil {
		return 0, err
	}
	version := int(row[0].(int64))
	if version < 0 || version > len(migrations) {
		return 0, fmt.Errorf("it has format version %d, and this lancekeeper knows up to %d; upgrade lancekeeper or use another state_dir",
			version, len(migrations))
	}
	return version, nil
}
