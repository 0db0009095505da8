package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/table"
)

// Verdict is the result of Verify.
type Verdict struct {
	URI      string   `json:"uri"`
	Version  uint64   `json:"version"`
	Problems []string `json:"problems"`
	// Held says why the table is held from now on, and Released why it was.
	Held     string `json:"held,omitempty"`
	Released string `json:"released,omitempty"`
}

// Verify reads every row of a table and asks every index for rows of every
// fragment. It holds a table that fails, and releases one that passes. A hold
// for wrong rows is released only with accept, since no check can tell whether
// they have been put right.
func (r *Runner) Verify(ctx context.Context, uri string, accept bool) (Verdict, error) {
	verdict := Verdict{URI: uri, Problems: []string{}}
	p := &pass{Runner: r, thorough: true, rules: r.Config.Rules(uri), reader: table.Open(r.Config.Store(uri))}
	err := p.takeWholeLease(ctx)
	if err != nil {
		return verdict, err
	}
	defer p.releaseLease()
	err = p.read(ctx)
	damage := p.damage(ctx, err)
	if damage != nil {
		return Verdict{URI: uri, Problems: []string{damage.Problem}, Held: damage.String()}, nil
	}
	if err != nil {
		return verdict, err
	}
	return p.verdict(ctx, accept)
}

func (p *pass) verdict(ctx context.Context, accept bool) (Verdict, error) {
	verdict := Verdict{URI: p.snap.URI, Problems: []string{}}
	err := p.observe(ctx)
	if err != nil {
		return verdict, err
	}
	err = p.checkRewrite(ctx)
	var problems []string
	if err == nil || errors.Is(err, errHeld) {
		problems, err = p.verify(ctx, engine.AllRows)
	}
	if err != nil && !errors.Is(err, errHeld) {
		return verdict, errors.Join(err, p.save(ctx, nil))
	}
	if accept {
		p.history.External = ""
	}
	verdict.Version = p.snap.Version
	verdict.Problems = slices.Concat(verdict.Problems, problems, p.mismatches())
	switch hold := p.history.Hold; {
	case hold == nil:
	case len(problems) > 0:
		verdict.Held = hold.String()
	case hold.WrongRows && !accept:
		verdict.Held = hold.String() + "; restore that version or mend the rows, then run this again with --accept"
	default:
		err = p.release(ctx)
		if err != nil {
			return verdict, err
		}
		verdict.Released = hold.String()
	}
	return verdict, p.save(ctx, nil)
}

// verify checks the latest version, and holds the table if it is damaged. A
// check that could not finish is an error, and holds nothing.
func (p *pass) verify(ctx context.Context, depth engine.Depth) ([]string, error) {
	problems, err := p.persistently(ctx, func() engine.Checks { return wholeChecks(p.snap, depth) })
	shown, metadataErr := p.metadataProblems(ctx, p.snap)
	problems = append(problems, shown...)
	_, manifestErr := p.reader.NamedSegments(ctx)
	if errors.As(manifestErr, new(*table.DamagedError)) {
		problems = append(problems, engine.Problem{Text: manifestErr.Error()})
		manifestErr = nil
	}
	err = cmp.Or(ctx.Err(), err, metadataErr, manifestErr)
	p.history.Verified = len(problems) == 0 && err == nil
	if p.history.Verified {
		return nil, nil
	}
	if len(problems) == 0 || ctx.Err() != nil || errors.Is(err, table.ErrNoTable) {
		return nil, fmt.Errorf("verifying the table: %w", err)
	}
	texts := make([]string, len(problems))
	for i, problem := range problems {
		texts[i] = problem.Text
	}
	return texts, p.hold(&plan.Hold{Problem: texts[0], LastGood: p.lastGood(ctx, depth), Mend: p.mend(problems)})
}

func wholeChecks(s *table.Snapshot, depth engine.Depth) engine.Checks {
	if depth == engine.AllRows {
		return engine.Checks{Rows: depth, Lookups: lookups(s, nil, math.MaxInt), Vocabulary: true}
	}
	return engine.Checks{Rows: depth, Lookups: lookups(s, nil, sampledFragments)}
}

func (p *pass) metadataProblems(ctx context.Context, s *table.Snapshot) ([]engine.Problem, error) {
	var problems []engine.Problem
	faults, err := p.reader.Faults(ctx, s)
	for _, fault := range faults {
		state := " is missing"
		if fault.Torn {
			state = " is not of the size that was committed"
		}
		if !fault.Inferred { // the engine has looked for the payloads that rows name
			problems = append(problems, engine.Problem{Index: fault.Index, Text: fault.Name + state})
		}
	}
	if s.Disturbed() {
		problems = append(problems, engine.Problem{Text: `rows that awaited a remap have moved again; run "lancekeeper remap"`})
	}
	return append(problems, overlaps(s)...), err
}

// overlaps finds what Lance lets happen when the versions that an index update
// would have conflicted with are gone before it commits.
func overlaps(s *table.Snapshot) (problems []engine.Problem) {
	for _, x := range s.Indices {
		var covered []uint32
		for _, segment := range x.Segments {
			covered = append(covered, s.Covered(segment)...)
		}
		slices.Sort(covered)
		if len(slices.Compact(covered)) < len(covered) {
			text := fmt.Sprintf("index %q covers a fragment twice, and can return its rows twice", x.Name)
			problems = append(problems, engine.Problem{Index: x.Name, Text: text})
		}
	}
	return problems
}

// lastGood bisects the retained versions for one that passes where the next fails.
func (p *pass) lastGood(ctx context.Context, depth engine.Depth) uint64 {
	versions := p.snap.Versions
	good := sort.Search(len(versions), func(i int) bool {
		s, err := p.reader.ReadAt(ctx, versions[i].Number)
		if err != nil {
			return true
		}
		problems, err := p.metadataProblems(ctx, s)
		if err != nil || len(problems) > 0 {
			return true
		}
		problems, err = p.check(ctx, s, wholeChecks(s, depth))
		return err != nil || len(problems) > 0
	})
	if good == 0 {
		return 0
	}
	return versions[good-1].Number
}
