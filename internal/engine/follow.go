package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	verdictFile = "lancekeeper-verdict"
	// retestAfter is how long a failed self-test stands. By then the line may have a release that passes.
	retestAfter = 24 * time.Hour
)

// ErrSelfTest means that a release which Follow installed does not do what we rely on.
var ErrSelfTest = errors.New("failed the self-test")

// SelfTest is selftest.Run, which needs more than this package may import.
type SelfTest func(context.Context, *Engine, Table) error

// verdict is how the self-test of an environment ended.
type verdict struct {
	// Worker identifies the source that was tested. Another lancekeeper tests again.
	Worker  string    `json:"worker"`
	At      time.Time `json:"at"`
	Failure string    `json:"failure,omitempty"`
}

// Follow is For, but for a release newer than any that we know it installs the newest pylance of that
// line, without hashes, and tests it on a scratch table. The verdict is kept in the cache directory.
func (e *Engine) Follow(ctx context.Context, release string, test SelfTest) (Info, error) {
	info, err := e.For(ctx, release)
	if !errors.Is(err, ErrUnknownRelease) {
		return info, err
	}
	wanted, _ := lineOf(release)
	cache, err := CacheDir()
	if err != nil {
		return Info{}, err
	}
	env := environment{cache, wanted.String()}
	err = e.failures.attempt(ctx, env.python(), func() error { return e.installAndTest(ctx, env, test) })
	if err != nil {
		return Info{}, err
	}
	return followed(env)
}

func (e *Engine) installAndTest(ctx context.Context, env environment, test SelfTest) error {
	last, tested := env.verdict()
	if tested && (last.Failure == "" || time.Since(last.At) < retestAfter) {
		return nil
	}
	e.log.Info("following a Lance release that is newer than any that lancekeeper knows", zap.String("lance", env.version))
	err := env.prepare(ctx, "", source{}, last.Failure != "", e.log)
	if err != nil {
		return err
	}
	candidate := env.info()
	// An engine of its own, so that no job of a table meets the worker under test.
	opts := e.opts
	opts.Python = candidate.Python
	opts.RayAddress = ""
	trial := New(opts, e.log)
	defer trial.Close()
	result := verdict{Worker: workerDigest(), At: time.Now()}
	err = test(ctx, trial, Table{})
	if ctx.Err() != nil || errors.Is(err, ErrTimeout) || errors.Is(err, ErrMemory) {
		return fmt.Errorf("%w: the self-test of pylance %s did not finish: %w",
			ErrUnavailable, candidate.Lance, cmp.Or(ctx.Err(), err))
	}
	if err != nil {
		result.Failure = err.Error()
	}
	e.log.Info("self-test done", zap.String("pylance", candidate.Lance), zap.Bool("passed", err == nil))
	text, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return replaceFile(filepath.Join(env.dir(), verdictFile), string(text))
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
