package compat

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/state"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// restore makes the old store in a new directory.
func restore(t *testing.T) (dir string, db *sql.DB) {
	dump, err := os.ReadFile("testdata/state.sql")
	must(t, err)
	dir = t.TempDir()
	db, err = sql.Open("sqlite", filepath.Join(dir, "state.db"))
	must(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.Exec(string(dump))
	must(t, err)
	return dir, db
}

// column returns the one column of a query.
func column(t *testing.T, db *sql.DB, query string, args ...any) (values []string) {
	t.Helper()
	rows, err := db.Query(query, args...)
	must(t, err)
	defer rows.Close()
	for rows.Next() {
		var value string
		must(t, rows.Scan(&value))
		values = append(values, value)
	}
	must(t, rows.Err())
	if len(values) == 0 {
		t.Fatalf("the old store has nothing for %s %v", query, args)
	}
	return values
}

// flatten notes each value of decoded JSON under its path, and the length of each list.
func flatten(path string, value any, into map[string]any) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			flatten(path+"."+key, inner, into)
		}
	case []any:
		into[path+" length"] = len(value)
		for i, inner := range value {
			flatten(fmt.Sprintf("%s[%d]", path, i), inner, into)
		}
	default:
		into[path] = value
	}
}

// retired is the one field that is let go. It stopped a check that could not
// finish from being tried again, and such a check is now retried with a backoff.
const retired = "history.unchecked.tried"

// expectWhole fails for each stored value that read lacks. Fields may be added.
func expectWhole(t *testing.T, what, stored string, read any) {
	t.Helper()
	values := func(text []byte) map[string]any {
		var decoded any
		must(t, json.Unmarshal(text, &decoded))
		flat := map[string]any{}
		flatten(what, decoded, flat)
		return flat
	}
	encoded, err := json.Marshal(read)
	must(t, err)
	got := values(encoded)
	for path, want := range values([]byte(stored)) {
		if got[path] != want && !strings.HasSuffix(path, retired) {
			t.Errorf("%s was stored as %v, and is read as %v", path, want, got[path])
		}
	}
}

func list(records []string) string { return "[" + strings.Join(records, ",") + "]" }

func expectSame(t *testing.T, what string, stored, read []string) {
	t.Helper()
	slices.Sort(stored)
	slices.Sort(read)
	if !slices.Equal(stored, read) {
		t.Errorf("%s were stored as %q, and are read as %q", what, stored, read)
	}
}

// expectStore compares all that today's store gives with the rows of an untouched copy.
func expectStore(t *testing.T, store *state.Store) {
	_, old := restore(t)
	var failing []string
	for _, uri := range column(t, old, "SELECT uri FROM tables") {
		expectTable(t, store, old, uri)
		failures, err := store.Failures(t.Context(), uri)
		must(t, err)
		for _, failure := range failures {
			failing = append(failing, fmt.Sprint(uri, " ", failure.Key, " ", failure.Since.UnixMilli()))
		}
	}
	expectSame(t, "failures", column(t, old, "SELECT concat_ws(' ', uri, attempt, since) FROM failing"), failing)

	pauses, err := store.Pauses(t.Context())
	must(t, err)
	var paused []string
	for uri, since := range pauses {
		paused = append(paused, fmt.Sprint(since.Unix(), " ", uri))
	}
	expectSame(t, "pauses", column(t, old, "SELECT since || ' ' || uri FROM pauses"), paused)
}

func expectTable(t *testing.T, store *state.Store, old *sql.DB, uri string) {
	stored := func(query string) []string { return column(t, old, query, uri) }
	identity := stored("SELECT identity FROM tables WHERE uri = ?")[0]

	history, _, err := store.History(t.Context(), uri, identity)
	must(t, err)
	expectWhole(t, uri+" history", stored("SELECT history FROM tables WHERE uri = ?")[0], history)

	runs, err := store.Runs(t.Context(), uri, 100)
	must(t, err)
	expectWhole(t, uri+" runs", list(stored("SELECT run FROM runs WHERE uri = ? ORDER BY id DESC")), runs)

	samples, err := store.Samples(t.Context(), uri, -1)
	must(t, err)
	expectWhole(t, uri+" samples", list(stored("SELECT sample FROM samples WHERE uri = ? ORDER BY time DESC")), samples)

	committed, err := store.Committed(t.Context(), uri, identity)
	must(t, err)
	var segments []string
	for id := range committed {
		segments = append(segments, fmt.Sprintf("%X", id[:]))
	}
	expectSame(t, uri+" segments", stored("SELECT hex(uuid) FROM segments WHERE uri = ?"), segments)
}

func TestAnOldStoreOpensWholeForReading(t *testing.T) {
	dir, _ := restore(t)
	store, err := state.OpenReadOnly(t.Context(), dir)
	must(t, err)
	defer store.Close()
	expectStore(t, store)
}

func TestAnOldStoreOpensWholeAndStaysSoWhenSavedAgain(t *testing.T) {
	dir, db := restore(t)
	uris := column(t, db, "SELECT uri FROM tables ORDER BY uri")
	identities := column(t, db, "SELECT identity FROM tables ORDER BY uri")
	store, err := state.Open(t.Context(), dir)
	must(t, err)
	defer store.Close()
	expectStore(t, store)

	for i, uri := range uris {
		history, revision, err := store.History(t.Context(), uri, identities[i])
		must(t, err)
		must(t, store.Save(t.Context(), state.Update{URI: uri, Identity: identities[i], History: history, Read: revision}))
	}
	expectStore(t, store)
}

func TestAnOldStoreStillKnowsSinceWhenATableIsMissing(t *testing.T) {
	dir, db := restore(t)
	var missing string
	var since int64
	must(t, db.QueryRow("SELECT uri, since FROM missing").Scan(&missing, &since))
	store, err := state.Open(t.Context(), dir)
	must(t, err)
	defer store.Close()

	aYearOn := time.Unix(since, 0).AddDate(1, 0, 0)
	must(t, store.Tidy(t.Context(), aYearOn, func(uri string) bool { return uri == missing }))
	runs, err := store.Runs(t.Context(), missing, 1)
	must(t, err)
	if len(runs) > 0 {
		t.Errorf("%s is remembered, as if it had only just gone", missing)
	}
}

func TestAnOldStoresRunsOpenTheLedger(t *testing.T) {
	ways := map[string]func(context.Context, string) (*state.Store, error){"read": state.OpenReadOnly, "write": state.Open}
	for name, open := range ways {
		dir, db := restore(t)
		want := column(t, db, "SELECT count(*) || ' ' || sum(run ->> '$.figures.bytes_removed') FROM runs")[0]
		store, err := open(t.Context(), dir)
		must(t, err)
		ledger, err := store.Ledger(t.Context(), "")
		must(t, err)
		must(t, store.Close())
		if got := fmt.Sprint(ledger.Steps, " ", ledger.FreedBytes); got != want {
			t.Errorf("opened to %s, it has the steps and bytes %s, want %s", name, got, want)
		}
	}
}
