package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/store"
)

// ErrUnchecked means that a check did not finish. The table is then neither sound nor damaged.
var ErrUnchecked = errors.New("could not check")

// Depth is how much of each fragment a check reads.
type Depth string

// The depths. The zero value reads none. Both reach the end of every file of blob payloads.
const (
	LastRows Depth = "last"
	AllRows  Depth = "all"
)

// Checks says what Verify looks at.
type Checks struct {
	// Compactions are versions whose sampled rows must equal those of the version before.
	Compactions []uint64 `json:"compactions"`
	Rows        Depth    `json:"rows"`
	Lookups     []Lookup `json:"-"`
	// Vocabulary also searches each text index of Lookups for thousands of its words, which takes seconds.
	// That finds an index written by a release with another stemmer or other stop words.
	Vocabulary bool `json:"vocabulary"`
}

// Lookup asks an index for sampled rows of each of some fragments.
type Lookup struct {
	Index     string   `json:"index"`
	Type      string   `json:"type"`
	Fragments []uint32 `json:"fragments"`
}

// Problem is proven damage.
type Problem struct {
	// Index is empty for a problem with the rows themselves.
	Index string `json:"index"`
	Text  string `json:"text"`
	// Unreadable marks a file that is missing or corrupt, or an index that makes
	// queries fail, as against a wrong answer.
	Unreadable bool `json:"unreadable"`
	// Mismatch marks an index that is wrong for the release that checked it, because another release wrote it.
	// The rows are sound, and RebuildIndex with this release mends it.
	Mismatch bool `json:"mismatch"`
}

// Verify writes nothing. A table is sound if there is neither a problem nor an
// error. Every error matches ErrUnchecked as well as its cause, and comes with
// the problems that were proven all the same.
func (e *Engine) Verify(ctx context.Context, t Table, checks Checks) ([]Problem, error) {
	if len(checks.Compactions) == 0 && checks.Rows == "" && len(checks.Lookups) == 0 {
		return nil, nil
	}
	done, err := e.verify(ctx, t, checks)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnchecked, err)
	}
	secrets := store.Secrets(t.StorageOptions)
	for i, problem := range done.Problems {
		done.Problems[i].Text = presentable(problem.Text, secrets)
	}
	if len(done.Unchecked) == 0 {
		return done.Problems, nil
	}
	var all jobError
	var texts []string
	for _, cause := range done.Unchecked {
		texts = append(texts, presentable(cause.Text, secrets))
		all.Class = cmp.Or(all.Class, cause.Class)
	}
	all.Text = strings.Join(texts, "; ")
	return done.Problems, fmt.Errorf("%w %w", ErrUnchecked, &all)
}

func (e *Engine) verify(ctx context.Context, t Table, checks Checks) (verified, error) {
	type lookup struct {
		Lookup
		OneSegment bool `json:"one_segment"`
	}
	info, err := e.named(ctx, t)
	if err != nil {
		return verified{}, err
	}
	args := struct {
		Checks
		Lookups []lookup `json:"lookups"`
	}{Checks: checks}
	for _, wanted := range checks.Lookups {
		// The oldest writers record no type.
		oneSegment := wanted.Type != "" && !lance.Release(info.Lance).KeepsSegments(wanted.Type)
		args.Lookups = append(args.Lookups, lookup{Lookup: wanted, OneSegment: oneSegment})
	}
	return Run[verified](ctx, e, "verify", t, args)
}

// presentable cuts last, since half a secret would not be recognised.
func presentable(text string, secrets []string) string {
	return fmt.Sprintf("%.600s", redact(text, secrets))
}

type verified struct {
	Problems []Problem `json:"problems"`
	// Unchecked has the first few checks that did not finish, each with its cause.
	Unchecked []jobError `json:"unchecked"`
}
