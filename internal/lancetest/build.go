package lancetest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"lancekeeper/internal/engine"
)

// prepareOnce returns a directory in the engine's cache, which only the first of all test runs has to fill.
func prepareOnce(name string, fill func(dir string) error) (string, error) {
	cache, err := engine.CacheDir()
	if err != nil {
		return "", err
	}
	err = os.MkdirAll(cache, 0o755)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, name)
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
	if err != nil {
		return "", err
	}
	ready := filepath.Join(dir, "lancetest-ready")
	if exists(ready) {
		return dir, nil
	}
	err = os.RemoveAll(dir)
	if err != nil {
		return "", err
	}
	err = os.Mkdir(dir, 0o755)
	if err != nil {
		return "", err
	}
	err = fill(dir)
	if err != nil {
		return "", err
	}
	return dir, os.WriteFile(ready, nil, 0o644)
}

func runIn(dir string, argv ...string) error {
	cmd := exec.CommandContext(context.Background(), argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%v: %w\n%s", argv, err, lastLines(output))
	}
	return nil
}

// buildServer returns a binary. It starts from a copy of our go.mod, so that the server takes
// our versions of the clouds' SDKs, which are already compiled.
func buildServer(name, library string, source []byte) (string, error) {
	digest := sha256.Sum256(append([]byte(library), source...))
	dir, err := prepareOnce(fmt.Sprintf("%s-%x", name, digest[:4]), func(dir string) error {
		_, here, _, _ := runtime.Caller(0)
		err := runIn(filepath.Join(filepath.Dir(here), "..", ".."), "cp", "go.mod", "go.sum", dir)
		if err != nil {
			return err
		}
		err = os.WriteFile(filepath.Join(dir, "main.go"), source, 0o644)
		if err != nil {
			return err
		}
		err = runIn(dir, "go", "get", library)
		if err != nil {
			return err
		}
		return runIn(dir, "go", "build", "-mod=mod", "-buildvcs=false", "-ldflags=-s -w", "-o", "server")
	})
	return filepath.Join(dir, "server"), err
}
