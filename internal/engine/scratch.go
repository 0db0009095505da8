package engine

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

//go:embed worker/*.py
var workerSource embed.FS

const scratchPattern = "lancekeeper-worker-*"

// scratch is a worker's private directory: its source, and the files that
// Lance spills. It is locked while in use, which tells it from one that a
// killed daemon left behind.
type scratch struct {
	path string
	lock *os.File
}

func newScratch() (*scratch, error) {
	removeAbandonedScratch()
	path, err := os.MkdirTemp("", scratchPattern)
	if err != nil {
		return nil, err
	}
	s := &scratch{path: path}
	source, _ := fs.Sub(workerSource, "worker")
	s.lock, err = tryLock(path, syscall.LOCK_EX)
	if err == nil {
		err = os.CopyFS(filepath.Join(path, "lancekeeper_worker"), source)
	}
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *scratch) remove() {
	_ = os.RemoveAll(s.path)
	s.lock.Close()
}

func removeAbandonedScratch() {
	paths, _ := filepath.Glob(filepath.Join(os.TempDir(), scratchPattern))
	for _, path := range paths {
		info, err := os.Lstat(path)
		if err != nil || !info.IsDir() {
			continue
		}
		ours := int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
		// A new one is unlocked for an instant.
		if !ours || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		lock, err := tryLock(path, syscall.LOCK_EX)
		if err == nil {
			(&scratch{path, lock}).remove()
		}
	}
}

// tryLock takes syscall.LOCK_EX or syscall.LOCK_SH.
func tryLock(path string, how int) (*os.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB)
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
