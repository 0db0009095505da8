package demo

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
)

//go:embed writer.py
var writerSource string

// writer is the demo's application: a Python process that knows nothing of lancekeeper.
type writer struct {
	cmd      *exec.Cmd
	commands io.WriteCloser
	answers  *json.Decoder
	stderr   bytes.Buffer
}

func startWriter(ctx context.Context, python, uri string) (*writer, error) {
	w := &writer{cmd: exec.CommandContext(ctx, python, "-I", "-c", writerSource, uri)}
	w.cmd.Stderr = &w.stderr
	answers, err := w.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	w.commands, err = w.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	w.answers = json.NewDecoder(answers)
	return w, w.cmd.Start()
}

func (w *writer) do(command string, result any) error {
	_, err := fmt.Fprintln(w.commands, command)
	if err == nil {
		err = w.answers.Decode(&result)
	}
	if err != nil {
		w.stop()
		lines := strings.Split(strings.TrimSpace(w.stderr.String()), "\n")
		return fmt.Errorf("the demo's writer stopped at %q (%w): %s", command, err, lines[len(lines)-1])
	}
	return nil
}

func (w *writer) stop() {
	w.commands.Close()
	_ = w.cmd.Wait()
}
