// Package lancetest gives tests real Lance tables, written and checked by real
// Lance clients.
package lancetest

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"lancekeeper/internal/engine"
)

//go:embed python/*.py
var source embed.FS

var (
	sharedMu sync.Mutex
	shared   = map[client]*Helper{}
)

// Helper is one Python process with a Lance client. It starts on first use,
// exits with the test binary, and takes concurrent calls in turn.
type Helper struct {
	client client
	python string

	mu      sync.Mutex
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	answers *json.Decoder
	stderr  bytes.Buffer
}

// Lance returns the helper for the pinned pylance.
func Lance(t testing.TB) *Helper { t.Helper(); return LanceRelease(t, engine.Pinned) }

// LanceRelease returns the helper for a pylance release.
func LanceRelease(t testing.TB, version string) *Helper {
	t.Helper()
	return helperFor(t, client{"pylance", version})
}

// LanceDB returns the helper for a lancedb release. Its tables' paths must end in ".lance".
func LanceDB(t testing.TB, version string) *Helper {
	t.Helper()
	return helperFor(t, client{"lancedb", version})
}

// Python returns the interpreter that has the pinned pylance.
func Python(t testing.TB) string { t.Helper(); return Lance(t).python }

func helperFor(t testing.TB, c client) *Helper {
	t.Helper()
	sharedMu.Lock()
	defer sharedMu.Unlock()
	if shared[c] == nil {
		python, err := c.install()
		if err != nil {
			t.Fatalf("installing %s: %v", c, err)
		}
		shared[c] = &Helper{client: c, python: python}
	}
	return shared[c]
}

// Python returns the helper's interpreter.
func (h *Helper) Python() string { return h.python }

// Fork returns a private process with the same client, which ends with the test.
func (h *Helper) Fork(t testing.TB) *Helper {
	fork := &Helper{client: h.client, python: h.python}
	t.Cleanup(func() {
		fork.mu.Lock()
		defer fork.mu.Unlock()
		fork.stop()
	})
	return fork
}

// Call is Try, and ends the test on an error.
func (h *Helper) Call(t testing.TB, fn string, args map[string]any, result any) {
	t.Helper()
	err := h.Try(fn, args, result)
	if err != nil {
		t.Fatal(err)
	}
}

// Try calls fn and decodes what it returns into result, unless that is nil.
//
// If fn is a bare name, it is a function of the client's module under python/.
// Anything else is Python source. It sees that module's names and args as
// variables, and answers by setting the variable "result".
func (h *Helper) Try(fn string, args map[string]any, result any) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.cmd == nil {
		err := h.start()
		if err != nil {
			return fmt.Errorf("starting %s: %w", h.client, err)
		}
	}
	request, err := json.Marshal(map[string]any{"fn": fn, "args": args, "env": envFor(args["path"])})
	if err != nil {
		return err
	}
	var answer struct {
		Result json.RawMessage
		Error  string
	}
	_, err = h.stdin.Write(append(request, '\n'))
	if err == nil {
		err = h.answers.Decode(&answer)
	}
	if err != nil {
		h.stop()
		return fmt.Errorf("%s died: %w\n%s", h.client, err, h.stderr.Bytes()[max(0, h.stderr.Len()-2000):])
	}
	if answer.Error != "" {
		return fmt.Errorf("%s: %s", h.client, answer.Error)
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(answer.Result, result)
}

func (h *Helper) start() error {
	serve, err1 := source.ReadFile("python/serve.py")
	model, err2 := source.ReadFile("python/model.py")
	driver, err3 := source.ReadFile("python/with_" + h.client.name + ".py")
	cmd := exec.Command(h.python, "-I", "-c", string(serve), string(model), string(driver)) //nolint:noctx // it ends when its input does
	stdin, err4 := cmd.StdinPipe()
	stdout, err5 := cmd.StdoutPipe()
	err := errors.Join(err1, err2, err3, err4, err5)
	if err != nil {
		return err
	}
	h.stderr.Reset()
	cmd.Env = append(os.Environ(), "OPENBLAS_NUM_THREADS=1", "LANCE_INCLUDE_VECTOR_CENTROIDS=false")
	cmd.Stderr = &h.stderr
	err = cmd.Start()
	if err != nil {
		return err
	}
	h.cmd = cmd
	h.stdin = stdin
	h.answers = json.NewDecoder(stdout)
	return nil
}

func (h *Helper) stop() {
	if h.cmd != nil {
		h.stdin.Close()
		_ = h.cmd.Wait()
		h.cmd = nil
	}
}

func lastLines(output []byte) string {
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return strings.Join(lines[max(0, len(lines)-5):], "\n")
}
