package triggers

import (
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	"go.uber.org/zap"
)

// watchRetry is how often tables are polled while watches have run out.
const watchRetry = 30 * time.Second

// FilesystemHandlers steers the walk and receives changes. Calls never overlap.
type FilesystemHandlers struct {
	// Enter says whether a directory that is not a table is worth descending into.
	Enter func(dir string) bool
	// Wanted says whether a table at uri is ours. It is also asked about a
	// directory that Enter refused, which may be about to become a table.
	Wanted func(uri string) bool
	// Look is called for a table that has a new manifest, appeared or went away.
	Look func(uri string)
	// Missed is called when changes may have gone unseen.
	Missed func()
}

// Filesystem watches local tables for commits.
type Filesystem struct {
	tree    *tree // owned by run
	rescan  chan struct{}
	stop    chan struct{}
	done    chan struct{}
	closing sync.Once
}

// StartFilesystem watches the tables at or below roots, which are canonical
// local paths and need not exist yet. The watches are in place when it returns;
// Look is not called for the tables that are already there.
func StartFilesystem(roots []string, on FilesystemHandlers, log *zap.Logger) (*Filesystem, error) {
	return startFilesystem(roots, on, newWatches(log), watchRetry)
}

func startFilesystem(roots []string, on FilesystemHandlers, w *watches, retry time.Duration) (*Filesystem, error) {
	for _, root := range roots {
		if !filepath.IsAbs(root) || root != filepath.Clean(root) {
			return nil, fmt.Errorf("cannot watch %q; give a clean, absolute local path", root)
		}
	}
	f := &Filesystem{rescan: make(chan struct{}, 1), stop: make(chan struct{}), done: make(chan struct{})}
	f.tree = newTree(roots, on, w)
	f.tree.on.Look = func(string) {}
	f.tree.walk()
	f.tree.on.Look = on.Look
	go f.run(retry)
	return f, nil
}

// Rescan asks for a new walk, which adds any missing watches and calls Look for
// the tables that came or went unseen. It does not wait, so handlers may call it.
func (f *Filesystem) Rescan() {
	select {
	case f.rescan <- struct{}{}:
	default:
	}
}

// Close removes the watches.
func (f *Filesystem) Close() {
	f.closing.Do(func() { close(f.stop) })
	<-f.done
}

func (f *Filesystem) run(retryEvery time.Duration) {
	t := f.tree
	w := f.tree.watches
	defer close(f.done)
	defer w.close()
	retry := time.NewTicker(retryEvery)
	defer retry.Stop()
	for {
		t.revisitDisplaced()
		select {
		case <-f.stop:
			return
		case event := <-w.events:
			if event.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename) {
				t.changed(filepath.Clean(event.Name), event.Has(fsnotify.Create))
			}
		case <-f.rescan:
			t.walk()
		case <-w.overflowed:
			w.removeAll()
			t.walk()
			t.on.Missed()
		case <-retry.C:
			if w.exhausted {
				w.exhausted = false
				t.walk()
				t.on.Missed()
			}
		}
	}
}
