package engine

import (
	"errors"
	"slices"
	"strings"
)

var (
	// ErrConflict means that another commit got in the way. The work can be
	// planned again at once.
	ErrConflict = errors.New("another commit came first")
	// ErrMemory means that the worker was killed for its size.
	ErrMemory = errors.New("the worker ran out of memory")
	// ErrTimeout means that the worker was killed at its deadline.
	ErrTimeout = errors.New("the worker took too long")
	// ErrModels means that vector segments were trained apart, so they cannot merge.
	ErrModels = errors.New("the segments have different models")
	// ErrUnavailable means that no worker could be installed or started.
	ErrUnavailable = errors.New("the engine is not available")
)

// Lance raises most errors as plain OSError, so only the text tells them apart.
var conflictTexts = []string{
	"Retryable commit conflict",
	"Commit conflict for version",
	"Too many concurrent writers",
	"Incompatible transaction",
	"TableChanged",
}

const (
	clusterError = "ClusterUnavailable: "
	modelsText   = "vector index segments do not share"
)

// jobError is an exception in the worker, which lives on.
type jobError string

func (e jobError) Error() string {
	if strings.Contains(string(e), "Too many open files") {
		return string(e) + "; raise the open-file limit (ulimit -n, or LimitNOFILE in the unit)"
	}
	if e.Is(ErrModels) {
		return string(e) + `; raise max_segments, or give them one model with "lancekeeper optimize-indices --retrain"`
	}
	return strings.TrimPrefix(string(e), clusterError)
}

func (e jobError) Is(target error) bool {
	has := func(text string) bool { return strings.Contains(string(e), text) }
	return target == ErrUnavailable && strings.HasPrefix(string(e), clusterError) ||
		target == ErrModels && has(modelsText) ||
		target == ErrConflict && slices.ContainsFunc(conflictTexts, has)
}
