package lancetest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"go.uber.org/zap"

	"lancekeeper/internal/engine"
)

// client is a Python package at one release.
type client struct{ name, version string }

func (c client) String() string { return c.name + "-" + c.version }

// install returns the client's interpreter. Environments lie in the engine's
// cache, so only the first run installs anything.
func (c client) install() (string, error) {
	if c.name == "pylance" {
		return engine.Prepare(context.Background(), c.version, false, zap.NewNop())
	}
	requirement := c.name + "==" + c.version
	dir, err := prepareOnce(c.String(), func(dir string) error {
		python := filepath.Join(dir, "bin", "python")
		steps := [][]string{{"python3", "-m", "venv", dir}, {python, "-m", "pip", "install", "--only-binary", ":all:", requirement}}
		uv, err := exec.LookPath("uv")
		if err == nil {
			steps = [][]string{
				{uv, "venv", "--no-project", dir}, {uv, "pip", "install", "--compile-bytecode", "--python", python, requirement},
			}
		}
		for _, argv := range steps {
			err := runIn("", argv...)
			if err != nil {
				return err
			}
		}
		return nil
	})
	return filepath.Join(dir, "bin", "python"), err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
