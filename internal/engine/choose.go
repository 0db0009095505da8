package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lancekeeper/internal/lance"
)

// Info describes one engine: a pylance release and the interpreter that has it.
type Info struct {
	Lance     string `json:"lance"`
	Python    string `json:"python"`
	Installed bool   `json:"installed"`
	// Managed is false when the policy names the interpreter.
	Managed bool `json:"managed"`
	// Ray is the release in a managed environment, if it has one.
	Ray string `json:"ray,omitempty"`
	// Default marks the engine that runs the jobs which name no release.
	Default bool `json:"default"`
}

// Info describes the default engine. It installs nothing.
func (e *Engine) Info(ctx context.Context) (Info, error) {
	info, err := e.Default(ctx)
	if info.Managed {
		info.Ray = environmentOf(info).installed("ray")
	}
	return info, err
}

// Version returns the default engine's pylance release. It is cheap enough for every look at a table.
func (e *Engine) Version(ctx context.Context) (string, error) {
	if e.opts.Python != "" {
		info, err := e.Default(ctx)
		return info.Lance, err
	}
	env, err := defaultEnvironment()
	if err != nil {
		return "", err
	}
	return env.release(), nil
}

// Python returns the default engine's interpreter, and installs it on first need.
func (e *Engine) Python(ctx context.Context) (string, error) {
	info, err := e.Default(ctx)
	if err != nil {
		return info.Python, err
	}
	return info.Python, e.ensure(ctx, info)
}

// Default is Info without Ray, which takes a search.
func (e *Engine) Default(ctx context.Context) (Info, error) {
	if e.opts.Python != "" {
		own, err := e.Own(ctx, e.opts.Python)
		if err != nil || own.Default {
			return own, err
		}
	}
	env, err := defaultEnvironment()
	if err != nil {
		return Info{}, err
	}
	info := env.info()
	info.Default = true
	return info, nil
}

func defaultEnvironment() (environment, error) {
	cache, err := CacheDir()
	if err != nil {
		return environment{}, err
	}
	release := selected(cache)
	err = checkDrivable(release)
	if err != nil {
		return environment{}, fmt.Errorf(`%w: %w; run "lancekeeper engine install --force" to rebuild the environment`, ErrUnavailable, err)
	}
	return environment{cache, release}, nil
}

// selected returns the release of the default engine, where the policy names no interpreter.
func selected(cache string) string {
	chosen, err := os.ReadFile(filepath.Join(cache, selectedFile))
	if err != nil {
		return Pinned
	}
	return strings.TrimSpace(string(chosen))
}

// Own describes an interpreter of the user's own. It notices an upgrade of its pylance.
func (e *Engine) Own(ctx context.Context, python string) (Info, error) {
	release, err := e.interpreters.release(ctx, python)
	info := Info{Lance: release, Python: python, Installed: err == nil}
	info.Default = python == e.opts.Python && canBeDefault(release)
	return info, err
}

// For returns the engine for tables of a Lance release, such as "8", "8.0.0" or "0.39.0". It installs nothing.
//
// Of those of the same line it takes Options.Python, the default engine, one that was added by hand, the one
// that we have hashes for, or one that has passed Follow. Otherwise the error matches ErrNoEngine.
func (e *Engine) For(ctx context.Context, release string) (Info, error) {
	wanted, err := lineOf(release)
	if err != nil {
		return Info{}, fmt.Errorf("%w: %w", ErrNoEngine, err)
	}
	wanted.major = cmp.Or(lance.StandIns[wanted.major], wanted.major)
	if wanted.compare(oldestLine) < 0 {
		return Info{}, fmt.Errorf("%w: Lance %s is older than %s, the oldest that lancekeeper drives", ErrNoEngine, release, oldestLine)
	}
	if e.opts.Python != "" {
		own, err := e.Own(ctx, e.opts.Python)
		if err != nil || wanted.has(own.Lance) {
			return own, err
		}
	}
	fallback, err := e.Default(ctx)
	if err != nil || wanted.has(fallback.Lance) {
		return fallback, err
	}
	cache, err := CacheDir()
	if err != nil {
		return Info{}, err
	}
	added := addedRelease(cache, wanted)
	if added != "" {
		return environment{cache, added}.info(), nil
	}
	i := slices.IndexFunc(e.locked, wanted.has)
	if i >= 0 {
		return environment{cache, e.locked[i]}.info(), nil
	}
	if !e.newerThanKnown(wanted) {
		return Info{}, fmt.Errorf("%w: there is no pylance %s", ErrNoEngine, wanted)
	}
	return followed(environment{cache, wanted.String()})
}

func (e *Engine) newerThanKnown(wanted line) bool {
	newest, _ := lineOf(e.locked[len(e.locked)-1])
	return wanted.compare(newest) > 0
}

// named returns the engine that a job names. The worker has the last word on whether its release is the right one.
func (e *Engine) named(ctx context.Context, t Table) (Info, error) {
	if t.Python != "" {
		return e.Own(ctx, t.Python)
	}
	fallback, err := e.Default(ctx)
	if err != nil || t.Release == "" || t.Release == fallback.Lance {
		return fallback, err
	}
	err = checkDrivable(t.Release)
	if err != nil {
		return Info{}, fmt.Errorf("%w: %w", ErrNoEngine, err)
	}
	info, err := e.For(ctx, t.Release)
	// A job alone never installs a release that we have no hashes for.
	if info.Lance == t.Release || !slices.Contains(e.locked, t.Release) {
		return info, err
	}
	cache, err := CacheDir()
	return environment{cache, t.Release}.info(), err
}

// List returns the engines in the cache directory, oldest first.
func (e *Engine) List(ctx context.Context) ([]Info, error) {
	cache, err := CacheDir()
	if err != nil {
		return nil, err
	}
	fallback, err := e.Default(ctx)
	if err != nil {
		return nil, err
	}
	all := []Info{}
	for _, env := range environments(cache) {
		info := env.info()
		if info.Installed {
			info.Ray = env.installed("ray")
			info.Default = info.Python == fallback.Python
			all = append(all, info)
		}
	}
	slices.SortStableFunc(all, func(a, b Info) int { return compareLines(a.Lance, b.Lance) })
	return all, nil
}
