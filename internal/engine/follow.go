package engine

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	verdictFile = "lancekeeper-verdict"
	// retestAfter is how long a failed self-test stands. By then the line may have a release that passes.
	retestAfter = 24 * time.Hour
)

// ErrSelfTest means that a release which Follow installed does not do what we rely on.
var ErrSelfTest = errors.New("failed the self-test")

// verdict is how the self-test of an environment ended.
type verdict struct {
	// Worker identifies the source that was tested. Another lancekeeper tests again.
	Worker  string    `json:"worker"`
	At      time.Time `json:"at"`
	Failure string    `json:"failure,omitempty"`
}

// followed returns the engine in an environment of Follow's, if it has passed.
func followed(env environment) (Info, error) {
	last, tested := env.verdict()
	if !tested {
		return Info{}, fmt.Errorf("%w Lance %s: %w; upgrade lancekeeper, or set engine.follow: true",
			ErrNoEngine, env.version, ErrUnknownRelease)
	}
	info := env.info()
	if last.Failure != "" {
		return Info{}, fmt.Errorf("%w Lance %s: %w, and pylance %s %w (%s); upgrade lancekeeper",
			ErrNoEngine, env.version, ErrUnknownRelease, info.Lance, ErrSelfTest, last.Failure)
	}
	return info, nil
}

func (v environment) verdict() (last verdict, tested bool) {
	text, err := os.ReadFile(filepath.Join(v.dir(), verdictFile))
	if err != nil {
		return verdict{}, false
	}
	err = json.Unmarshal(text, &last)
	return last, err == nil && last.Worker == workerDigest() && v.ready()
}

var workerDigest = sync.OnceValue(func() string {
	digest := sha256.New()
	names, _ := fs.Glob(workerSource, "worker/*.py")
	for _, name := range names {
		text, _ := workerSource.ReadFile(name)
		digest.Write(text)
	}
	return fmt.Sprintf("%.8x", digest.Sum(nil))
})
