package main

import (
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"lancekeeper/internal/engine"
)

const (
	// barAfter spares quick jobs a flicker.
	barAfter = time.Second
	barCells = 20
	// Without wrapping, a line that is too wide can still be erased in one go.
	eraseLine, wrapOff, wrapOn = "\r\x1b[K", "\x1b[?7l", "\x1b[?7h"
)

// progressBar keeps the terminal's last line for the running job. Log lines go
// through it, and come out above that line.
type progressBar struct {
	out   io.Writer
	width func() int

	mu sync.Mutex
	// table is the one whose job is on show. Others wait for their turn.
	table, line string
}

// barCore is the log core by which the engine finds the bar.
type barCore struct {
	zapcore.Core
	*progressBar
}

func (c barCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	return c.Core.Write(entry, fields)
}

func (c barCore) With(fields []zapcore.Field) zapcore.Core {
	return barCore{c.Core.With(fields), c.progressBar}
}

func (b *progressBar) Write(text []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.line == "" {
		return b.out.Write(text)
	}
	_, err := fmt.Fprint(b.out, eraseLine, string(text), b.line)
	return len(text), err
}

func (b *progressBar) Show(p engine.Progress) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p.Elapsed < barAfter || b.line != "" && b.table != p.Table {
		return
	}
	gauge := strings.Repeat("=", int(p.Done*barCells))
	share := fmt.Sprintf("%d%%", int(100*p.Done))
	if p.Done == 0 { // nothing is known but that it runs
		gauge = strings.Repeat(" ", int(p.Elapsed/(time.Second/4))%(barCells-2)) + "<=>"
		share = ""
	}
	text := []rune(fmt.Sprintf("[%-*s] %4s %s  %s: %s", barCells, gauge, share, p.Elapsed.Truncate(time.Second),
		plain(path.Base(p.Table)), plain(p.Stage)))
	line := wrapOff + string(text[:min(len(text), b.width()-1)]) + wrapOn
	if line != b.line {
		b.table = p.Table
		b.line = line
		fmt.Fprint(b.out, eraseLine, line)
	}
}

func (b *progressBar) Hide(table string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.line != "" && b.table == table {
		b.line = ""
		fmt.Fprint(b.out, eraseLine)
	}
}

func terminalWidth() int {
	width, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err == nil && width > 0 {
		return width
	}
	return 80
}
