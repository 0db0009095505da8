package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"lancekeeper/internal/plan"

	"github.com/google/uuid"
)

// ErrChanged means that another process saved a table's record after we read it.
var ErrChanged = errors.New("another lancekeeper has changed this table's record since it was read")

// Revision is a table's record as it stood at one moment. The zero value stands for no record.
type Revision struct {
	identity string
	history  string
	// number is the cluster's for it.
	number uint64
}

// rowReader is a database or a transaction.
type rowReader interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func readRevision(ctx context.Context, db rowReader, uri string) (Revision, error) {
	var r Revision
	err := db.QueryRowContext(ctx, "SELECT identity, history FROM tables WHERE uri = ?", uri).Scan(&r.identity, &r.history)
	if errors.Is(err, sql.ErrNoRows) {
		return Revision{}, nil
	}
	return r, err
}

// History returns what is remembered about a table, and the revision to give to Save.
// A table that was recreated under the same URI has another identity, and so starts afresh.
func (s *Store) History(ctx context.Context, uri, identity string) (*plan.History, *Revision, error) {
	read, err := s.readRecord(ctx, uri)
	if err != nil {
		return nil, nil, err
	}
	history := &plan.History{}
	if read.history != "" && read.identity == identity {
		err = json.Unmarshal([]byte(read.history), history)
	}
	return history, &read, err
}

// Update is what a pass has learnt about a table. It is saved as a whole.
type Update struct {
	URI, Identity string
	History       *plan.History
	// Committed are index directories that a manifest was seen to name.
	Committed map[uuid.UUID]bool
	Run       *Run
	// Read is the revision that the update builds on. A Save that succeeds moves it
	// on, so it serves for the next one too. With nil, the record is overwritten.
	Read *Revision
}

// Save writes an update. If the record is no longer u.Read, it writes nothing and returns ErrChanged.
func (s *Store) Save(ctx context.Context, u Update) error {
	history, err := json.Marshal(u.History)
	if err != nil {
		return err
	}
	next := Revision{identity: u.Identity, history: string(history)}
	if s.shared == nil {
		err = s.saveOwn(ctx, u, next)
	} else {
		next.number, err = s.saveShared(ctx, u, next)
	}
	if err == nil && u.Read != nil {
		*u.Read = next
	}
	return err
}

// saveShared records a run here even if the cluster cannot be reached.
func (s *Store) saveShared(ctx context.Context, u Update, next Revision) (uint64, error) {
	number, err := s.shareRecord(ctx, u.URI, u.Read, next)
	if errors.Is(err, ErrChanged) {
		return 0, err
	}
	u.Read = nil
	return number, errors.Join(err, s.saveOwn(ctx, u, next))
}

func (s *Store) saveOwn(ctx context.Context, u Update, next Revision) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		if err := replaceRecord(ctx, tx, u, next); err != nil {
			return err
		}
		for id := range u.Committed {
			if _, err := tx.ExecContext(ctx, "INSERT OR IGNORE INTO segments VALUES (?, ?)", u.URI, id[:]); err != nil {
				return err
			}
		}
		if u.Run == nil {
			return nil
		}
		if err := noteFailing(ctx, tx, u); err != nil {
			return err
		}
		return addRun(ctx, tx, u.Run)
	})
}

// replaceRecord needs no lock of its own: a transaction takes the write lock as it begins.
func replaceRecord(ctx context.Context, tx *sql.Tx, u Update, next Revision) error {
	stored, err := readRevision(ctx, tx, u.URI)
	if err != nil {
		return err
	}
	if u.Read != nil && *u.Read != stored {
		return ErrChanged
	}
	if stored.history != "" && stored.identity != next.identity {
		if _, err := tx.ExecContext(ctx, "DELETE FROM segments WHERE uri = ?", u.URI); err != nil {
			return err
		}
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO tables (uri, identity, history) VALUES (?, ?, ?)
		ON CONFLICT (uri) DO UPDATE SET identity = excluded.identity, history = excluded.history`, u.URI, next.identity, next.history)
	return err
}

// Committed returns the index directories that a manifest was ever seen to name.
func (s *Store) Committed(ctx context.Context, uri, identity string) (map[uuid.UUID]bool, error) {
	rows, err := s.db.QueryContext(ctx, "SELECT uuid FROM segments JOIN tables USING (uri) WHERE uri = ? AND identity = ?", uri, identity)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	ids := map[uuid.UUID]bool{}
	for rows.Next() {
		var id uuid.UUID
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		ids[id] = true
	}
	return ids, rows.Err()
}

// ForgetSegments drops the record of index directories that are gone.
func (s *Store) ForgetSegments(ctx context.Context, uri string, gone map[uuid.UUID]bool) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		for id := range gone {
			if _, err := tx.ExecContext(ctx, "DELETE FROM segments WHERE uri = ? AND uuid = ?", uri, id[:]); err != nil {
				return err
			}
		}
		return nil
	})
}
