package engine

import (
	"errors"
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
	// ErrWrongRelease means that the worker has another pylance than the job was planned for. It has done nothing.
	ErrWrongRelease = errors.New("the job was planned for another release")
	// ErrNoEngine means that no pylance release fits a table's Lance release.
	ErrNoEngine = errors.New("no engine fits")
	// ErrUnknownRelease is the ErrNoEngine of a release newer than any that we know, which Follow can mend.
	ErrUnknownRelease = errors.New("the release is newer than any that this lancekeeper knows")
)

// classes are those that worker/errors.py gives.
var classes = map[string]struct {
	is     error
	advice string
}{
	"conflict":   {is: ErrConflict},
	"cluster":    {is: ErrUnavailable},
	"release":    {is: ErrWrongRelease},
	"models":     {is: ErrModels, advice: `; raise max_segments, or give them one model with "lancekeeper optimize-indices --retrain"`},
	"open_files": {advice: "; raise the open-file limit (ulimit -n, or LimitNOFILE in the unit)"},
}

// jobError is an exception in the worker, which lives on.
type jobError struct {
	Text  string `json:"text"`
	Class string `json:"class"`
	// Obstacle is set if an index was in the way.
	Obstacle *Obstacle `json:"obstacle"`
}

func (e *jobError) Error() string { return e.Text + classes[e.Class].advice }

func (e *jobError) Unwrap() error { return classes[e.Class].is }

// Obstacle is an index that could not follow the rows of a compaction.
type Obstacle struct {
	Index string `json:"index"`
	Why   string `json:"why"`
	// Fix is empty where a rebuild of the index will do.
	Fix string `json:"fix"`
}

// AsObstacle reports whether Compact refused for the sake of an index. It has then written nothing.
func AsObstacle(err error) (obstacle Obstacle, refused bool) {
	failed, ok := errors.AsType[*jobError](err)
	if !ok || failed.Obstacle == nil {
		return Obstacle{}, false
	}
	return *failed.Obstacle, true
}
