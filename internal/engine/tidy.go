package engine

import (
	"os"
	"path/filepath"
	"syscall"
	"time"

	"go.uber.org/zap"
)

const (
	// unusedFor is how long an engine that installed itself stays without a job.
	unusedFor = 30 * 24 * time.Hour
	tidyEvery = 24 * time.Hour
)

// tidy notes that an engine is being used and, once a day, removes those that are not.
func (e *Engine) tidy(used Info) {
	if !used.Managed {
		return
	}
	env := environmentOf(used)
	env.touch()
	e.mu.Lock()
	due := time.Since(e.tidied) >= tidyEvery
	if due {
		e.tidied = time.Now()
	}
	e.mu.Unlock()
	if due {
		removeUnused(env.cache, e.log)
	}
}

// touch may fail, as in a read-only cache, from which nothing can be removed either.
func (v environment) touch() {
	_ = os.Chtimes(filepath.Join(v.dir(), readyFile), time.Time{}, time.Now())
}

// removeUnused spares the engines that were installed by hand, which a host without a network could not get back.
func removeUnused(cache string, log *zap.Logger) {
	lock, err := tryLock(cache, syscall.LOCK_EX)
	if err != nil {
		return
	}
	defer lock.Close()
	for _, env := range environments(cache) {
		its, _ := lineOf(env.version)
		chosen := env.version == selected(cache) || env.version == addedRelease(cache, its)
		marker, err := os.Stat(filepath.Join(env.dir(), readyFile))
		if chosen || err != nil || time.Since(marker.ModTime()) < unusedFor {
			continue
		}
		err = env.remove()
		if err != nil {
			log.Debug("kept an unused engine", zap.String("pylance", env.version), zap.Error(err))
			continue
		}
		log.Info("removed an engine that had no job for 30 days", zap.String("pylance", env.version))
	}
}

// remove fails while a worker of any process runs in the environment.
func (v environment) remove() error {
	lock, err := tryLock(v.dir(), syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer lock.Close()
	former := v.dir() + formerSuffix
	_ = os.RemoveAll(former)
	err = os.Rename(v.dir(), former)
	if err != nil {
		return err
	}
	return os.RemoveAll(former)
}
