package engine_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
)

func emptyCache(t *testing.T) string {
	dir := t.TempDir()
	t.Setenv("LANCEKEEPER_CACHE_DIR", dir)
	return dir
}

func wantUnavailable(t *testing.T, opts engine.Options, parts ...string) (text string) {
	t.Helper()
	e := engine.New(opts, zap.NewNop())
	defer e.Close()
	err := e.Check(t.Context())
	wantIs(t, err, engine.ErrUnavailable)
	wantText(t, err, parts...)
	return fmt.Sprint(err)
}

// bareEnvironment makes a virtual environment without pylance.
func bareEnvironment(t *testing.T, python, dir string) string {
	t.Helper()
	must(t, exec.Command(python, "-m", "venv", "--without-pip", dir).Run())
	return dir + "/bin/python"
}

func TestNoPython(t *testing.T) {
	emptyCache(t)
	t.Setenv("PATH", "")
	wantUnavailable(t, engine.Options{}, "Python 3.10 or later", "none is on PATH", "engine.python")
}

func TestNoNetwork(t *testing.T) {
	cache := emptyCache(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	index := "http://user:secret@" + listener.Addr().String() + "/simple"
	listener.Close()
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "PIP_") || strings.HasPrefix(name, "UV_") || strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			t.Setenv(name, "") // restores it afterwards
			os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"PIP_CONFIG_FILE": os.DevNull, "PIP_INDEX_URL": index, "UV_NO_CONFIG": "1", "UV_DEFAULT_INDEX": index, "UV_HTTP_RETRIES": "0",
	} {
		t.Setenv(name, value)
	}
	text := wantUnavailable(t, engine.Options{}, "from the package index failed", "PIP_INDEX_URL", `run "lancekeeper engine install"`)
	if strings.Contains(text, "secret") {
		t.Errorf("the password is in %q", text)
	}
	left, _ := filepath.Glob(cache + "/*")
	equal(t, "left in the cache", left, nil)
}

func TestBrokenEnvironment(t *testing.T) {
	python := lancetest.Python(t)
	dir := emptyCache(t) + "/pylance-" + engine.Pinned
	broken := bareEnvironment(t, python, dir)
	must(t, os.WriteFile(dir+"/lancekeeper-ready", nil, 0o644))
	wantUnavailable(t, engine.Options{}, "No module named 'lance'", "engine install --force")
	wantUnavailable(t, engine.Options{Python: broken}, "has no usable pylance", "pip install pylance==")
	wantUnavailable(t, engine.Options{Python: dir + "/missing"}, "no such file", "engine.python")
}

func TestTooOldRelease(t *testing.T) {
	python := bareEnvironment(t, lancetest.Python(t), t.TempDir())
	sites, _ := filepath.Glob(filepath.Dir(python) + "/../lib/*/site-packages")
	record := sites[0] + "/pylance-0.38.3.dist-info"
	must(t, errors.Join(os.Mkdir(record, 0o755), os.WriteFile(record+"/METADATA", []byte("Name: pylance\nVersion: 0.38.3\n"), 0o644)))
	wantUnavailable(t, engine.Options{Python: python}, "0.38.3 is too old", "0.39 and later")

	emptyCache(t)
	wantText(t, engine.Install(t.Context(), "0.36.0", false, zap.NewNop()), "too old")
	wantText(t, engine.Install(t.Context(), "12.0.0", false, zap.NewNop()), "too old to be the default", "--add")
	wantText(t, engine.Install(t.Context(), "latest", false, zap.NewNop()), "not a pylance release")
}

func TestInstallSelectsTheRelease(t *testing.T) {
	pythons := map[string]string{"13.0.0": lancetest.LanceRelease(t, "13.0.0").Python(), engine.Pinned: lancetest.Python(t)}
	cache := emptyCache(t)
	for release, python := range pythons {
		must(t, os.Symlink(filepath.Dir(filepath.Dir(python)), cache+"/pylance-"+release))
	}
	for _, release := range []string{"13.0.0", engine.Pinned} {
		must(t, engine.Install(t.Context(), release, false, zap.NewNop()))
		info, err := engine.New(engine.Options{}, zap.NewNop()).Info(t.Context())
		must(t, err)
		python := cache + "/pylance-" + release + "/bin/python"
		equal(t, "info", info, engine.Info{Lance: release, Python: python, Installed: true, Managed: true, Default: true})
	}
}
