package table

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"lancekeeper/internal/store"
)

const (
	// copySlack is more than passes between the last write to a file and its link or rename into place.
	copySlack = time.Minute
	// clockSlack is more than the clocks of a writer and a store should differ by.
	clockSlack = 10 * time.Minute

	hintFile = VersionsDir + "/latest_version_hint.json"
)

// Arrival is what a table's files show of being copied or moved in.
type Arrival struct {
	// Last is when a file last came with an older time than that, and zero if none did.
	Last time.Time
	// Incomplete names a sign that versions later than the snapshot's have yet to come, or is empty.
	Incomplete string
}

// ArrivalWindow says which changes of a file's status count as its arrival. A
// new owner or a backup by hard links changes it too, and may come every night.
type ArrivalWindow struct{ FirstSeen, Until time.Time }

func (w ArrivalWindow) arrival(t store.Times) time.Time {
	if t.Changed.Sub(t.Modified) < copySlack {
		return time.Time{}
	}
	if t.Modified.Before(w.FirstSeen) && t.Changed.Before(w.Until) || t.Born.IsZero() && t.Modified.Before(w.FirstSeen) {
		return t.Changed
	}
	if t.Born.Sub(t.Modified) >= copySlack {
		return t.Born
	}
	return time.Time{}
}

// Recopied returns when the snapshot's manifest was put here, if that was long
// after its commit and before firstSeen. That shows a copy that sets new
// times, as each one into a bucket does.
func (s *Snapshot) Recopied(firstSeen time.Time) time.Time {
	if s.Time.IsZero() || s.Time.After(firstSeen) || s.Committed().Sub(s.Time) < clockSlack {
		return time.Time{}
	}
	return s.Committed()
}

// Copied reports whether the snapshot's version was committed elsewhere. If it
// was not, an application is using the table, and any copy is over.
func (t *Table) Copied(ctx context.Context, s *Snapshot, w ArrivalWindow) (copied bool, err error) {
	if !s.Recopied(w.FirstSeen).IsZero() {
		return true, nil
	}
	if store.Remote(s.URI) {
		return false, nil
	}
	times, err := store.TimesOf(ctx, t.store, s.path)
	return err == nil && !w.arrival(times).IsZero(), err
}

// Arrival looks at every file of the table.
func (t *Table) Arrival(ctx context.Context, s *Snapshot, w ArrivalWindow) (Arrival, error) {
	found := Arrival{Last: s.Recopied(w.FirstSeen)}
	hinted := false
	err := store.WalkTimes(ctx, t.store, func(e store.Entry, times store.Times) {
		arrived := w.arrival(times)
		if arrived.After(found.Last) {
			found.Last = arrived
		}
		top, rest, _ := strings.Cut(e.Name, "/")
		switch {
		case e.IsDir:
		case e.Name == hintFile:
			hinted = true
		case top == transactionsDir && plannedOn(rest) >= s.Version,
			(top == dataDir || top == deletionsDir || top == indicesDir) && !arrived.IsZero() && times.Modified.After(s.Committed()):
			found.Incomplete = fmt.Sprintf("%s is from after version %d", e.Name, s.Version)
		}
	})
	if err != nil || !hinted {
		return found, err
	}
	hint, err := t.readHint(ctx)
	if hint > s.Version {
		found.Incomplete = fmt.Sprintf("%s names version %d, and the latest here is %d", hintFile, hint, s.Version)
	}
	return found, err
}

// plannedOn takes the name of a transaction file, which starts with the version that it was based on.
func plannedOn(name string) uint64 {
	digits, _, _ := strings.Cut(name, "-")
	version, _ := strconv.ParseUint(digits, 10, 64)
	return version
}

func (t *Table) readHint(ctx context.Context) (uint64, error) {
	data, err := t.store.Read(ctx, hintFile, maxRefSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	var hint struct{ Version uint64 }
	_ = json.Unmarshal(data, &hint) // Lance too goes on without one that it cannot parse
	return hint.Version, nil
}
