package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"lancekeeper/internal/table"
)

// A table keeps every sample of the last hours, and one an hour before that.
const (
	fineSamples = 3 * time.Hour
	keptSamples = 500
)

// Sample is a table's figures at one time. It is stored and served as this JSON.
type Sample struct {
	Time time.Time `json:"time"`
	table.Summary
	// DiskBytes is the size of all its files, or zero if that was not measured.
	DiskBytes int64 `json:"disk_bytes,omitempty"`
	// ReclaimableBytes is the part of that which prune and sweep may remove, now, later or with a keep.
	ReclaimableBytes int64 `json:"reclaimable_bytes,omitempty"`
}

// AddSample records one, and thins out the table's older ones.
func (s *Store) AddSample(ctx context.Context, uri string, sample Sample) error {
	record, err := json.Marshal(sample)
	if err != nil {
		return err
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		const insert = "INSERT OR REPLACE INTO samples VALUES (?, ?, ?)"
		if _, err := tx.ExecContext(ctx, insert, uri, sample.Time.Unix(), string(record)); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `DELETE FROM samples WHERE uri = ?1 AND time NOT IN (SELECT max(time) FROM samples WHERE uri = ?1
			GROUP BY iif(time < ?2, time / 3600, time) ORDER BY 1 DESC LIMIT ?3)`, uri, sample.Time.Add(-fineSamples).Unix(), keptSamples)
		return err
	})
}

// Samples returns a table's latest, newest first. A limit of -1 gives all.
func (s *Store) Samples(ctx context.Context, uri string, limit int) ([]Sample, error) {
	return records[Sample](ctx, s, "SELECT sample FROM samples WHERE uri = ? ORDER BY time DESC LIMIT ?", uri, limit)
}
