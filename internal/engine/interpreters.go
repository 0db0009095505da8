package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
)

// askRelease prints the release, and a file whose path has the release in it.
const askRelease = `
import importlib.metadata
package = importlib.metadata.distribution("pylance")
print(package.version)
print(package.locate_file(f"pylance-{package.version}.dist-info"))`

// interpreters remembers which pylance each interpreter of the user's own has.
type interpreters struct {
	mu    sync.Mutex
	known map[string]installation
}

type installation struct {
	release string
	// record is a directory that an upgrade removes.
	record string
}

func (all *interpreters) release(ctx context.Context, python string) (string, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	found := all.known[python]
	if exists(found.record) {
		return found.release, nil
	}
	found, err := askInterpreter(ctx, python)
	if err != nil {
		advice := repairAdvice(Info{Python: python})
		return "", fmt.Errorf("%w: engine.python %s has no usable pylance (%w); %s", ErrUnavailable, python, err, advice)
	}
	if all.known == nil {
		all.known = map[string]installation{}
	}
	all.known[python] = found
	return found.release, nil
}

func askInterpreter(ctx context.Context, python string) (installation, error) {
	output := &lineLog{emit: func(string) {}}
	cmd := exec.CommandContext(ctx, python, "-s", "-c", askRelease)
	cmd.Dir = "/"
	cmd.Stderr = output
	out, err := cmd.Output()
	if err != nil {
		return installation{}, errors.New(strings.TrimSpace(err.Error() + " " + output.tail(1)))
	}
	release, record, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	return installation{release: release, record: record}, checkDrivable(release)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
