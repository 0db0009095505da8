package pass

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// clones finds the tables that take files from others. Nothing in the source
// records them, so every table in sight is read, excluded ones too.
type clones struct {
	mu    sync.Mutex
	scans map[string]cloneScan
}

type cloneScan struct {
	// borrowers are the tables that have base paths.
	borrowers map[string]table.Loans
	// unread has the error of each table or directory that may be one.
	unread  map[string]error
	expires time.Time
}

// A scan stands for this many times as long as it took, which bounds the share
// of time spent on it among very many tables. A quick one is always repeated.
const (
	scanLifetime = 20
	quickScan    = 50 * time.Millisecond
)

// of returns a clone of source under the policy's roots or beside source, or "".
// It fails if something in sight could be one and cannot be read.
func (c *clones) of(ctx context.Context, source *table.Table, config *policy.Config) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	uri := source.Store().URI()
	parent := store.Parent(uri)
	scans := []cloneScan{c.scan(ctx, source.Store().At(parent), false)}
	for _, root := range config.Roots() {
		// A table in a bucket has no way to a local one's files.
		if store.Remote(uri) || !store.Remote(root) {
			scans = append(scans, c.scan(ctx, config.Store(root), true))
		}
	}
	for _, scan := range scans {
		for _, place := range slices.Sorted(maps.Keys(scan.unread)) {
			if place != uri {
				return "", fmt.Errorf("%s cannot be read (%w); mend it, or move it out of sight", place, scan.unread[place])
			}
		}
		for _, clone := range slices.Sorted(maps.Keys(scan.borrowers)) {
			borrows, err := borrowsFrom(ctx, scan.borrowers[clone], source)
			if clone != uri && (borrows || err != nil) {
				return clone, err
			}
		}
	}
	return "", nil
}

// scan reads the tables at any depth below a root of the policy, or those directly inside another directory.
func (c *clones) scan(ctx context.Context, dir store.Store, isRoot bool) cloneScan {
	key := fmt.Sprint(isRoot, dir.URI())
	start := time.Now()
	if c.scans[key].expires.After(start) {
		return c.scans[key]
	}
	scan := cloneScan{borrowers: map[string]table.Loans{}, unread: map[string]error{}}
	// Outside the roots we have no claim to read, unless a name promises a table.
	tables, err := table.Discover(ctx, dir, func(below string) bool {
		return isRoot || below == dir.URI() || strings.HasSuffix(below, ".lance")
	})
	denied, _ := errors.AsType[*fs.PathError](err)
	outOfSight := !isRoot && errors.Is(err, fs.ErrPermission) && denied != nil && denied.Path == dir.URI()
	if err != nil && !outOfSight && (len(tables) > 0 || !errors.Is(err, fs.ErrNotExist)) {
		scan.unread["a directory in "+dir.URI()] = err
		return scan
	}
	for _, uri := range tables {
		loans, err := table.Open(dir.At(uri)).Loans(ctx)
		switch {
		case errors.Is(err, fs.ErrNotExist): // it was dropped just now
		case err != nil:
			scan.unread[uri] = err
		case len(loans.Bases) > 0:
			scan.borrowers[uri] = loans
		}
		if errors.Is(err, store.ErrUnreachable) || ctx.Err() != nil {
			scan.unread[dir.URI()+"/"] = errors.Join(err, ctx.Err())
			return scan
		}
	}
	took := time.Since(start)
	if took > quickScan {
		if c.scans == nil {
			c.scans = map[string]cloneScan{}
		}
		scan.expires = time.Now().Add(scanLifetime * took)
		c.scans[key] = scan
	}
	return scan
}

// borrowsFrom goes by the files themselves where a base path leads nowhere or
// elsewhere. Its writer may have had other mounts, or another working directory.
func borrowsFrom(ctx context.Context, loans table.Loans, source *table.Table) (bool, error) {
	uri := source.Store().URI()
	resolved := true
	for _, base := range loans.Bases {
		if namesTable(base, uri) {
			return true, nil
		}
		resolved = resolved && leadsElsewhere(base, uri)
	}
	if resolved {
		return false, nil
	}
	return source.Lends(ctx, loans)
}

// leadsElsewhere reports whether a base path is proven to be another place than the table at uri.
func leadsElsewhere(base, uri string) bool {
	resolved, err := store.Canonical(base, "")
	if err != nil {
		return false
	}
	if store.Remote(resolved) {
		return true
	}
	there, err := os.Stat(resolved)
	here, _ := os.Stat(uri)
	return err == nil && !os.SameFile(here, there) // one directory can be mounted twice
}

// namesTable reports whether a base path could be the table at uri or one of its
// branches. A relative one starts at a directory that we do not know.
func namesTable(base, uri string) bool {
	if resolved, err := store.Canonical(base, ""); err == nil {
		_, inside := store.Within(uri, resolved)
		return inside
	}
	for base = path.Clean(base); strings.HasPrefix(base, "../"); {
		base = base[len("../"):]
	}
	for ; base != "." && base != "/"; base = path.Dir(base) {
		if strings.HasSuffix(uri, "/"+base) {
			return true
		}
		if !strings.Contains(base, "/tree") {
			break
		}
	}
	return false
}
