package lancetest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"go.uber.org/zap"

	"lancekeeper/internal/engine"
)

// client is a Python package at one release.
type client struct{ name, version string }

func (c client) String() string { return c.name + "-" + c.version }

// install returns the client's interpreter. Environments lie in the engine's
// cache, so only the first run installs anything.
func (c client) install() (string, error) {
	ctx := context.Background()
	if c.name == "pylance" {
		return engine.Prepare(ctx, c.version, false, zap.NewNop())
	}
	cache, err := engine.CacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, c.String())
	python := filepath.Join(dir, "bin", "python")
	ready := filepath.Join(dir, "lancetest-ready")
	err = os.MkdirAll(cache, 0o755)
	if err != nil {
		return "", err
	}
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
	if err != nil {
		return "", err
	}
	if exists(ready) && exists(python) {
		return python, nil
	}
	requirement := c.name + "==" + c.version
	steps := [][]string{{"python3", "-m", "venv", dir}, {python, "-m", "pip", "install", "--only-binary", ":all:", requirement}}
	uv, err := exec.LookPath("uv")
	if err == nil {
		steps = [][]string{{uv, "venv", "--no-project", dir}, {uv, "pip", "install", "--compile-bytecode", "--python", python, requirement}}
	}
	err = os.RemoveAll(dir)
	if err != nil {
		return "", err
	}
	for _, argv := range steps {
		output, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%v: %w\n%s", argv, err, lastLines(output))
		}
	}
	return python, os.WriteFile(ready, nil, 0o644)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
