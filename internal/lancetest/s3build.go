package lancetest

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"

	"lancekeeper/internal/engine"
)

const versitygw = "github.com/versity/versitygw/embedgw@v1.8.0"

//go:embed testdata/s3server.go
var s3ServerSource []byte

// s3Server returns the server's binary, which is built once into the engine's cache.
var s3Server = sync.OnceValues(func() (string, error) {
	cache, err := engine.CacheDir()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(append([]byte(versitygw), s3ServerSource...))
	dir := filepath.Join(cache, fmt.Sprintf("versitygw-%x", digest[:4]))
	err = os.MkdirAll(dir, 0o755)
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
	binary := filepath.Join(dir, "s3server")
	if exists(binary) {
		return binary, nil
	}
	err = buildS3Server(dir)
	if err != nil {
		return "", err
	}
	return binary, os.Rename(binary+".new", binary)
})

// buildS3Server starts from a copy of our go.mod. The server then takes our
// version of the AWS SDK, which is already compiled.
func buildS3Server(dir string) error {
	_, here, _, _ := runtime.Caller(0)
	files := map[string][]byte{"main.go": s3ServerSource}
	for _, name := range []string{"go.mod", "go.sum"} {
		var err error
		files[name], err = os.ReadFile(filepath.Join(filepath.Dir(here), "..", "..", name))
		if err != nil {
			return err
		}
	}
	for name, content := range files {
		err := os.WriteFile(filepath.Join(dir, name), content, 0o644)
		if err != nil {
			return err
		}
	}
	for _, args := range [][]string{{"get", versitygw}, {"build", "-mod=mod", "-buildvcs=false", "-ldflags=-s -w", "-o", "s3server.new"}} {
		cmd := exec.CommandContext(context.Background(), "go", args...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
		output, err := cmd.CombinedOutput()
		if err != nil {
			return fmt.Errorf("go %s: %w\n%s", args[0], err, lastLines(output))
		}
	}
	return nil
}
