package engine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// Pinned is the pylance release of the default engine, unless another is chosen.
	Pinned = "15.0.0"

	// selectedFile holds the release chosen with "engine install --lance-version".
	selectedFile = "selected"
	// addedPrefix and a line name the file that holds the release chosen with "engine install --add".
	addedPrefix = "added-"
	// readyFile is written last, so an interrupted install is never used. Its time is that of the last use.
	readyFile = "lancekeeper-ready"
	envPrefix = "pylance-"
)

// CacheDir returns the directory that holds the environments.
func CacheDir() (string, error) {
	for _, name := range []string{"LANCEKEEPER_CACHE_DIR", "CACHE_DIRECTORY"} {
		dir, _, _ := strings.Cut(os.Getenv(name), ":")
		if dir != "" {
			return filepath.Abs(dir)
		}
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w: %w; set LANCEKEEPER_CACHE_DIR to a writable directory", ErrUnavailable, err)
	}
	return filepath.Join(dir, "lancekeeper"), nil
}

// installCommand is the one that installs an engine, and changes nothing else.
func installCommand(info Info) string {
	switch {
	case !info.Default:
		return "lancekeeper engine install --add --lance-version " + info.Lance
	case info.Lance != Pinned:
		return "lancekeeper engine install --lance-version " + info.Lance
	}
	return "lancekeeper engine install"
}

func repairAdvice(info Info) string {
	if !info.Managed {
		return fmt.Sprintf(`run "%s -m pip install pylance==%s numpy", or remove engine.python from the policy`, info.Python, Pinned)
	}
	return fmt.Sprintf(`run "%s --force" to rebuild the environment`, installCommand(info))
}

// pythonEnv keeps the caller's Python settings out of an environment of ours.
func pythonEnv(opts Options) []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return opts.Python == "" && (strings.HasPrefix(entry, "PYTHON") || strings.HasPrefix(entry, "VIRTUAL_ENV="))
	})
}

// environment is a virtual environment with one pylance release.
type environment struct {
	cache string
	// version is a release, or a bare line for an environment that Follow made.
	version string
}

// environmentOf takes a managed engine.
func environmentOf(info Info) environment {
	dir := filepath.Dir(filepath.Dir(info.Python))
	return environment{filepath.Dir(dir), strings.TrimPrefix(filepath.Base(dir), envPrefix)}
}

func environments(cache string) []environment {
	entries, _ := os.ReadDir(cache)
	var all []environment
	for _, entry := range entries {
		version, ours := strings.CutPrefix(entry.Name(), envPrefix)
		if ours && linePattern.MatchString(version) && !strings.HasSuffix(version, formerSuffix) {
			all = append(all, environment{cache, version})
		}
	}
	return all
}

// addedRelease returns the release that was added by hand for a line, or "".
func addedRelease(cache string, wanted line) string {
	text, _ := os.ReadFile(filepath.Join(cache, addedPrefix+wanted.String()))
	release := strings.TrimSpace(string(text))
	if checkDrivable(release) != nil || !exists(environment{cache, release}.dir()) {
		return ""
	}
	return release
}

func (v environment) dir() string    { return filepath.Join(v.cache, envPrefix+v.version) }
func (v environment) python() string { return filepath.Join(v.dir(), "bin", "python") }

func (v environment) ready() bool {
	// The link to the interpreter dangles once the system's Python has been replaced.
	return exists(filepath.Join(v.dir(), readyFile)) && exists(v.python())
}

func (v environment) info() Info {
	return Info{Lance: v.release(), Python: v.python(), Installed: v.ready(), Managed: true}
}

func (v environment) release() string {
	if releasePattern.MatchString(v.version) {
		return v.version
	}
	return v.installed("pylance")
}

// installed returns the release of a package in the environment, or "".
func (v environment) installed(name string) string {
	records, _ := filepath.Glob(filepath.Join(escapeGlob(v.dir()), "lib", "*", "site-packages", name+"-*.dist-info"))
	if len(records) == 0 {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(filepath.Base(records[0]), name+"-"), ".dist-info")
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace
