package engine

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
)

const (
	keptLines   = 20
	maxLineSize = 2000
)

// An installer may print the address of a package index with its password.
var userinfo = regexp.MustCompile(`://[^/\s]*@`)

// lineLog passes on a child's output line by line, and keeps the end of it for
// error messages.
type lineLog struct {
	emit func(string)

	mu      sync.Mutex
	partial []byte
	lines   []string
	secrets []string
}

func (l *lineLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for chunk := range bytes.Lines(p) {
		l.partial = append(l.partial, chunk[:min(len(chunk), maxLineSize-len(l.partial))]...)
		if !bytes.HasSuffix(chunk, []byte("\n")) {
			break
		}
		line := userinfo.ReplaceAllString(redact(strings.TrimSpace(string(l.partial)), l.secrets), "://***@")
		l.partial = l.partial[:0]
		if line != "" {
			l.lines = append(l.lines[max(0, len(l.lines)-keptLines+1):], line)
			l.emit(line)
		}
	}
	return len(p), nil
}

func (l *lineLog) tail(n int) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.lines[max(0, len(l.lines)-n):], " | ")
}
