package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"go.uber.org/zap"
)

// formerSuffix marks an environment on its way out.
const formerSuffix = ".former"

// Installation says how an engine is installed by hand.
type Installation struct {
	// Force builds the environment anew even if it is there.
	Force bool
	// Add makes it the engine for the tables of its line, and leaves the default engine as it is.
	Add bool
}

// Install prepares a pylance release and makes it the default engine.
func Install(ctx context.Context, version string, force bool, log *zap.Logger) error {
	return InstallPackages(ctx, Packages{Lance: version}, force, log)
}

// InstallPackages is Install with the choice of adding Ray.
func InstallPackages(ctx context.Context, packages Packages, force bool, log *zap.Logger) error {
	return Installation{Force: force}.FromIndex(ctx, packages, log)
}

// FromIndex installs from the package index.
func (how Installation) FromIndex(ctx context.Context, packages Packages, log *zap.Logger) error {
	return how.install(ctx, packages, source{}, log)
}

func (how Installation) install(ctx context.Context, packages Packages, from source, log *zap.Logger) error {
	packages, err := packages.exact()
	if err != nil {
		return err
	}
	if !how.Add && !canBeDefault(packages.Lance) {
		return fmt.Errorf("pylance %s is too old to be the default engine, which needs %s or later; "+
			"with --add it keeps the tables of its own release", packages.Lance, oldestDefault)
	}
	cache, err := CacheDir()
	if err != nil {
		return err
	}
	err = environment{cache, packages.Lance}.prepare(ctx, packages.Ray, from, how.Force, log)
	if err != nil {
		return err
	}
	if how.Add {
		its, _ := lineOf(packages.Lance)
		return replaceFile(filepath.Join(cache, addedPrefix+its.String()), packages.Lance+"\n")
	}
	// Without the file, a later lancekeeper moves on to its own pinned release.
	if packages.Lance == Pinned {
		return os.RemoveAll(filepath.Join(cache, selectedFile))
	}
	return replaceFile(filepath.Join(cache, selectedFile), packages.Lance+"\n")
}

func replaceFile(path, text string) error {
	draft := filepath.Join(filepath.Dir(path), ".new-"+filepath.Base(path))
	err := os.WriteFile(draft, []byte(text), 0o644)
	if err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// Prepare makes the environment for a pylance release unless it is there, and
// returns its interpreter.
func Prepare(ctx context.Context, version string, force bool, log *zap.Logger) (string, error) {
	err := checkDrivable(version)
	if err != nil {
		return "", err
	}
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	env := environment{cache, version}
	return env.python(), env.prepare(ctx, "", source{}, force, log)
}

// ensure installs an engine on first need.
func (e *Engine) ensure(ctx context.Context, info Info) error {
	if info.Installed {
		return nil
	}
	return e.failures.attempt(ctx, info.Python, func() error {
		err := environmentOf(info).prepare(ctx, "", source{}, false, e.log)
		if err != nil {
			return fmt.Errorf(`%w; then run "%s"`, err, installCommand(info))
		}
		return nil
	})
}

func (v environment) prepare(ctx context.Context, ray string, from source, force bool, log *zap.Logger) error {
	v.touch()
	if v.ready() && !force && (ray == "" || ray == v.installed("ray")) {
		return nil
	}
	lock, err := lockCache(ctx, v.cache, log)
	if err != nil {
		return fmt.Errorf("%w: %w; set LANCEKEEPER_CACHE_DIR to a writable directory", ErrUnavailable, err)
	}
	defer lock.Close()
	if !v.ready() || force {
		message := "installing the engine from the bundle"
		if from.wheels == "" {
			message = "installing the engine (about 100 MB to download, once)"
			ray = cmp.Or(ray, v.installed("ray"))
		}
		log.Info(message, zap.String("pylance", v.version), zap.String("into", v.dir()))
		err = v.replace(ctx, from, log)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		log.Info("engine installed")
	}
	if ray == "" || ray == v.installed("ray") {
		return nil
	}
	err = v.addRay(ctx, ray, from, log)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}

func lockCache(ctx context.Context, cache string, log *zap.Logger) (*os.File, error) {
	err := os.MkdirAll(cache, 0o755)
	if err != nil {
		return nil, err
	}
	for tries := 0; ; tries++ {
		lock, err := tryLock(cache, syscall.LOCK_EX)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return lock, err
		}
		if tries == 0 {
			log.Info("waiting for another install of the engine to finish")
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// replace builds the environment in place, since one cannot be moved, and puts
// the former one back if that fails.
func (v environment) replace(ctx context.Context, from source, log *zap.Logger) error {
	former := v.dir() + formerSuffix
	_ = os.RemoveAll(former)
	_ = os.Rename(v.dir(), former)
	err := v.build(ctx, from, log)
	if err != nil {
		_ = os.RemoveAll(v.dir())
		_ = os.Rename(former, v.dir())
		return err
	}
	return os.RemoveAll(former)
}
