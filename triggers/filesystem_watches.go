package triggers

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

// fileID tells a directory from another that had the same path.
type fileID struct{ device, inode uint64 }

// directoryID gives false for anything but a directory, even a link to one.
func directoryID(path string) (id fileID, exists bool) {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		return fileID{}, false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return fileID{}, false
	}
	return fileID{uint64(stat.Dev), stat.Ino}, true //nolint:unconvert // Dev is narrower on macOS.
}

// watches is the set of watched directories.
type watches struct {
	log *zap.Logger
	// Tests replace these two to make the kernel's limits bite.
	open  func() (*fsnotify.Watcher, error)
	watch func(*fsnotify.Watcher, string) error

	watcher *fsnotify.Watcher // nil until it could be opened
	events  <-chan fsnotify.Event
	// overflowed signals that events were lost.
	overflowed chan struct{}
	// exhausted is set when a directory went unwatched for want of resources.
	exhausted bool

	ids   map[string]fileID
	paths map[fileID]string
	// displaced lists paths whose watch went to another path, taking any
	// unread events with it.
	displaced []string

	draining                             sync.WaitGroup
	exhaustedLog, failedLog, overflowLog rate.Sometimes
}

func newWatches(log *zap.Logger) *watches {
	return &watches{
		log: log, open: fsnotify.NewWatcher, watch: (*fsnotify.Watcher).Add,
		overflowed: make(chan struct{}, 1),
		ids:        map[string]fileID{}, paths: map[fileID]string{},
		exhaustedLog: rate.Sometimes{First: 1},
		failedLog:    rate.Sometimes{Interval: time.Hour},
		overflowLog:  rate.Sometimes{Interval: time.Minute},
	}
}

// add watches the directory that is at dir now, unless it is watched already.
// It reports whether there is one.
func (w *watches) add(dir string) bool {
	for {
		id, exists := directoryID(dir)
		if exists && w.ids[dir] == id {
			return true
		}
		w.remove(dir)
		if !exists {
			return false
		}
		// The kernel watches inodes and fsnotify names them by path. A watch left
		// from before a rename would report this directory under its old name.
		if old, watched := w.paths[id]; watched {
			now, _ := directoryID(old)
			if now == id {
				return true // a bind mount: one name has to do
			}
			w.remove(old)
			w.displaced = append(w.displaced, old)
		}
		err := w.start()
		if err == nil {
			err = w.watch(w.watcher, dir)
		}
		// Go round again, since the directory may have been replaced meanwhile.
		if err == nil {
			w.ids[dir] = id
			w.paths[id] = dir
		} else if w.watcher == nil || !errors.Is(err, fs.ErrNotExist) {
			w.refused(dir, err)
			return true
		}
	}
}

func (w *watches) refused(dir string, err error) {
	switch {
	case w.watcher == nil, errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EMFILE),
		errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.ENOMEM):
		w.exhausted = true
		w.exhaustedLog.Do(func() {
			w.log.Warn("out of filesystem watches, so tables are polled until there are enough; raise "+limitBehind(err),
				zap.String("dir", dir), zap.Error(err))
		})
	default:
		w.failedLog.Do(func() {
			w.log.Warn("cannot watch a directory, so changes in it wait for the next rescan; let this user read it",
				zap.String("dir", dir), zap.Error(err))
		})
	}
}

func limitBehind(err error) string {
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		return "the sysctl fs.inotify.max_user_instances, or the limit on open files"
	}
	return "the sysctl fs.inotify.max_user_watches"
}

func (w *watches) remove(dir string) {
	id, watched := w.ids[dir]
	if !watched {
		return
	}
	delete(w.ids, dir)
	delete(w.paths, id)
	_ = w.watcher.Remove(dir) // fails when the watch went with its directory
}

// removeAll is for when it is not known which watches still work.
func (w *watches) removeAll() {
	for dir := range w.ids {
		w.remove(dir)
	}
}

// removeDead forgets watches that ended without an event, as on an unmount.
func (w *watches) removeDead() {
	if w.watcher == nil {
		return
	}
	alive := map[string]bool{}
	for _, dir := range w.watcher.WatchList() {
		alive[dir] = true
	}
	for dir := range w.ids {
		if !alive[dir] {
			w.remove(dir)
		}
	}
}

func (w *watches) start() error {
	if w.watcher != nil {
		return nil
	}
	watcher, err := w.open()
	if err != nil {
		return err
	}
	w.watcher = watcher
	w.events = watcher.Events
	// fsnotify can send an error while holding the lock that Add needs, so the
	// goroutine that adds watches must not be the one that reads errors.
	w.draining.Go(func() {
		for err := range watcher.Errors {
			w.failed(err)
		}
	})
	return nil
}

func (w *watches) failed(err error) {
	if errors.Is(err, syscall.EINVAL) { // a directory was renamed, then deleted with its watch
		return
	}
	w.overflowLog.Do(func() {
		w.log.Warn("filesystem events were lost, so every table is rescanned; "+
			"if this is frequent, raise the sysctl fs.inotify.max_queued_events", zap.Error(err))
	})
	select {
	case w.overflowed <- struct{}{}:
	default:
	}
}

func (w *watches) close() {
	if w.watcher != nil {
		_ = w.watcher.Close() // nothing was written through it
		w.draining.Wait()
	}
}
