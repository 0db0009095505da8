package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// target is what the TABLE argument of a command stands for.
type target struct {
	config *policy.Config
	uri    string
	tables []string
	// directory is set if it is a directory of tables or a namespace, however many it has.
	directory bool
}

// mostNamespaces is how far above a name its database is sought.
const mostNamespaces = 4

// loadTables takes a table, a directory of them, or LanceDB's name for either. Once the policy
// is read, the target has it, also with an error.
func (a *app) loadTables(ctx context.Context, location string) (t target, err error) {
	t.uri, err = canonical(location)
	if err != nil {
		return t, err
	}
	t.config, err = policy.Load(a.configFile, []string{t.uri})
	if err != nil {
		return target{}, err
	}
	files := t.config.Store(t.uri)
	if table.Is(ctx, files) {
		t.tables = []string{t.uri}
		return t, nil
	}
	_, absent := files.Stat(ctx, "")
	if absent == nil {
		t.tables, err = table.Discover(ctx, files, func(string) bool { return true })
		t.tables = slices.DeleteFunc(t.tables, func(uri string) bool { return !t.config.Covers(uri) })
		t.directory = true
	} else {
		t.tables = named(ctx, files)
		t.directory = len(t.tables) > 1
	}
	if len(t.tables) == 0 {
		return t, cmp.Or(absent, err, fmt.Errorf("%s is %w", t.uri, table.ErrNoTable))
	}
	if absent != nil {
		t.config, err = policy.Load(a.configFile, t.tables)
	}
	return t, err
}

// named returns the tables that a location at which there is nothing may name.
func named(ctx context.Context, s store.Store) []string {
	database := s.URI()
	for range mostNamespaces {
		database = store.Parent(database)
		_, err := s.At(database).Stat(ctx, "")
		if err == nil {
			inside, _ := table.Discover(ctx, s.At(database), func(dir string) bool { return dir == database })
			return slices.DeleteFunc(inside, func(uri string) bool { return !policy.Names(s.URI(), uri) })
		}
	}
	return nil
}

// byDirectory puts their directories in the place of local roots that are LanceDB's names for tables.
func byDirectory(roots []string) (resolved []string) {
	for _, root := range roots {
		tables := []string{root}
		uri, err := canonical(root)
		_, absent := os.Stat(uri)
		if err == nil && absent != nil && !store.Remote(uri) && !strings.HasSuffix(root, "/") {
			found := named(context.Background(), store.Open(uri))
			if len(found) > 0 {
				tables = found
			}
		}
		resolved = append(resolved, tables...)
	}
	return resolved
}

// requireTable says what s is, if it is not a table.
func requireTable(ctx context.Context, s store.Store) error {
	if table.Is(ctx, s) {
		return nil
	}
	_, err := s.Stat(ctx, "")
	return cmp.Or(err, fmt.Errorf("%s is %w", s.URI(), table.ErrNoTable))
}

// forEach does some work on each table, and prints the results. With errReported there is one too.
// In a directory it goes on past a failure, and its JSON is a list under "tables".
func forEach[T any](a *app, t target, work func(uri string) (T, error), show func(T) error) (failure error) {
	results := []any{}
	for i, uri := range t.tables {
		result, err := work(uri)
		described := err == nil || errors.Is(err, errReported)
		if !described && !t.directory {
			return err
		}
		if err != nil {
			failure = errReported
		}
		if i > 0 && !a.asJSON {
			fmt.Println()
		}
		switch {
		case !described:
			fmt.Fprintln(os.Stderr, "lancekeeper:", plainLines(err.Error()))
			results = append(results, map[string]string{"uri": uri, "error": err.Error()})
		case a.asJSON:
			results = append(results, result)
		default:
			failure = cmp.Or(show(result), failure)
		}
	}
	switch {
	case !a.asJSON:
		return failure
	case t.directory:
		return cmp.Or(printJSON(map[string]any{"tables": results}), failure)
	}
	return cmp.Or(printJSON(results[0]), failure)
}
