package state

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"lancekeeper/internal/plan"
)

// Shared is where replicas keep what binds them all: the pauses, and each table's record.
// Runs, samples and totals stay with the replica that made them, as does a copy of its records.
type Shared interface {
	// Get gives nil and 0 for a key that has no value.
	Get(ctx context.Context, key string) (value []byte, revision uint64, err error)
	// Put returns ErrChanged unless the key is still at that revision.
	Put(ctx context.Context, key string, value []byte, revision uint64) (next uint64, err error)
	Delete(ctx context.Context, key string) error
	// Announce tells the others of a change to a table's hold, or for "" to the pauses.
	Announce(uri string)
}

// Share must come before any other use of the store.
func (s *Store) Share(shared Shared) { s.shared = shared }

const pausesKey = "pauses"

func recordKey(uri string) string { return fmt.Sprintf("table.%x", sha256.Sum256([]byte(uri))) }

// sharedRecord is stored as this JSON.
type sharedRecord struct {
	URI      string          `json:"uri"`
	Identity string          `json:"identity"`
	History  json.RawMessage `json:"history"`
}

// readRecord falls back on our own record of a table that the cluster does not know yet.
func (s *Store) readRecord(ctx context.Context, uri string) (Revision, error) {
	if s.shared == nil {
		return readRevision(ctx, s.db, uri)
	}
	stored, number, err := s.shared.Get(ctx, recordKey(uri))
	if err != nil {
		return Revision{}, err
	}
	if stored == nil {
		return readRevision(ctx, s.db, uri)
	}
	var record sharedRecord
	err = json.Unmarshal(stored, &record)
	return Revision{identity: record.Identity, history: string(record.History), number: number}, err
}

// shareRecord returns the number of the next revision.
func (s *Store) shareRecord(ctx context.Context, uri string, read *Revision, next Revision) (uint64, error) {
	if read == nil {
		stored, err := s.readRecord(ctx, uri)
		if err != nil {
			return 0, err
		}
		read = &stored
	}
	value, err := json.Marshal(sharedRecord{uri, next.identity, json.RawMessage(next.history)})
	if err != nil {
		return 0, err
	}
	number, err := s.shared.Put(ctx, recordKey(uri), value, read.number)
	if err == nil && read.hold() != next.hold() {
		s.shared.Announce(uri)
	}
	return number, err
}

func (r Revision) hold() string {
	var history struct{ Hold json.RawMessage }
	_ = json.Unmarshal([]byte(r.history), &history) // no record has no hold
	return string(history.Hold)
}

func (s *Store) sharedPauses(ctx context.Context) (pauses Pauses, revision uint64, err error) {
	pauses = Pauses{}
	stored, revision, err := s.shared.Get(ctx, pausesKey)
	if err == nil && stored != nil {
		err = json.Unmarshal(stored, &pauses)
	}
	return pauses, revision, err
}

// changePauses also moves those into the cluster that were made before this store joined it.
func (s *Store) changePauses(ctx context.Context, change func(Pauses)) error {
	own, err := s.ownPauses(ctx)
	if err != nil {
		return err
	}
	for err = ErrChanged; errors.Is(err, ErrChanged); {
		var pauses Pauses
		var revision uint64
		pauses, revision, err = s.sharedPauses(ctx)
		if err != nil {
			return err
		}
		maps.Copy(pauses, own)
		change(pauses)
		value, _ := json.Marshal(pauses)
		_, err = s.shared.Put(ctx, pausesKey, value, revision)
	}
	if err != nil {
		return err
	}
	s.shared.Announce("")
	if len(own) > 0 {
		_, err = s.db.ExecContext(ctx, "DELETE FROM pauses")
	}
	return err
}

func (s *Store) setSharedPause(ctx context.Context, uri string, paused bool) error {
	return s.changePauses(ctx, func(pauses Pauses) {
		if !paused {
			delete(pauses, uri)
		} else if pauses[uri].IsZero() {
			pauses[uri] = time.Now()
		}
	})
}

// HandOver gives the cluster what this store knew before it joined. A file in its directory marks that as done.
func (s *Store) HandOver(ctx context.Context, cluster string) error {
	mark := filepath.Join(filepath.Dir(s.path), "joined-"+cluster)
	if !absent(mark) {
		return nil
	}
	err := s.changePauses(ctx, func(Pauses) {})
	if err != nil {
		return err
	}
	var uris []string
	err = s.each(ctx, func(rows *sql.Rows) error {
		uris = append(uris, "")
		return rows.Scan(&uris[len(uris)-1])
	}, "SELECT uri FROM tables")
	for _, uri := range uris {
		if err == nil {
			err = s.handOverRecord(ctx, uri)
		}
	}
	if err != nil {
		return err
	}
	return os.WriteFile(mark, nil, 0o600)
}

// handOverRecord allows for a replica that joined first, and took the table for a new one.
func (s *Store) handOverRecord(ctx context.Context, uri string) error {
	own, err := readRevision(ctx, s.db, uri)
	if err != nil {
		return err
	}
	shared, err := s.readRecord(ctx, uri)
	if err != nil || shared.identity != own.identity {
		return err
	}
	var ours, theirs plan.History
	err = errors.Join(json.Unmarshal([]byte(own.history), &ours), json.Unmarshal([]byte(shared.history), &theirs))
	if err != nil {
		return err
	}
	theirs.TakeOver(&ours)
	history, _ := json.Marshal(theirs)
	_, err = s.shareRecord(ctx, uri, &shared, Revision{identity: own.identity, history: string(history)})
	return err
}
