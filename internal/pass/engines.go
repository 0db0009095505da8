package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/engine/selftest"
	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// engines are those that work on one table.
type engines struct {
	audience plan.Audience
	// commits is the pruner too if lacking says why none may commit.
	commits engine.Info
	lacking string
	pruner  engine.Info
	// broken has the releases that could not be started in this pass.
	broken map[string]error
	// unfollowed says why engine.follow has not produced an engine.
	unfollowed error
}

// findEngines installs nothing, except a release to follow.
func (p *pass) findEngines(ctx context.Context) error {
	pruner, err := p.Engine.Default(ctx)
	if err != nil {
		return err
	}
	var own engine.Info
	var ownErr error
	if p.rules.Python != "" {
		own, ownErr = p.Engine.Own(ctx, p.rules.Python)
	}
	e := &p.engines
	e.audience = p.input().Audience(lance.Release(own.Lance))
	e.pruner = p.newestEngine(ctx, pruner)
	e.commits = e.pruner
	e.lacking = e.audience.Misfit
	if ownErr != nil {
		e.lacking = "this table's engine.python cannot be used: " + ownErr.Error()
	} else {
		p.chooseEngine(ctx, own)
	}
	return nil
}

// chooseEngine takes the first of the audience's engines that can be had.
func (p *pass) chooseEngine(ctx context.Context, own engine.Info) {
	e := &p.engines
	for _, line := range e.audience.Engines {
		info, err := p.engineFor(ctx, line, own)
		if err == nil {
			e.commits = info
			e.lacking = ""
			break
		}
		e.lacking = cmp.Or(e.lacking, fmt.Sprintf("this table needs an engine of Lance %s: %v", line, err))
	}
}

func (p *pass) engineFor(ctx context.Context, line lance.Release, own engine.Info) (engine.Info, error) {
	info := own
	var err error
	if own.Lance == "" || lance.Release(own.Lance).Line() != line {
		info, err = p.Engine.For(ctx, string(line))
	}
	return info, cmp.Or(err, p.engines.broken[info.Lance])
}

// newestEngine is the default one, unless a newer release has written the table. Without one for that, the planner refuses it.
func (p *pass) newestEngine(ctx context.Context, usual engine.Info) engine.Info {
	newest := slices.MaxFunc([]lance.Release{p.snap.Writer, p.history.NewestWriter}, lance.Release.Compare)
	if newest.Compare(lance.Release(usual.Lance)) <= 0 {
		return usual
	}
	info, err := p.Engine.For(ctx, string(newest))
	if err != nil && p.Config.Follow && !p.dryRun && !p.rules.ObserveOnly() {
		info, err = p.Engine.Follow(ctx, string(newest), selftest.Run)
	}
	p.engines.unfollowed = nil
	if err == nil {
		return info
	}
	if p.Config.Follow && !p.dryRun {
		p.engines.unfollowed = err
	}
	return usual
}

// waitedForEngine starts a worker ahead of a pass's first commit. It reports whether the plan may be
// stale: because that engine cannot be had, or because it took long enough for a writer to commit.
func (p *pass) waitedForEngine(ctx context.Context, d plan.Decision) bool {
	info := p.engines.commits
	if p.warmed == info.Lance || !d.Work.Effect().Commits {
		return false
	}
	p.warmed = info.Lance
	start := time.Now()
	err := p.Engine.CheckFor(ctx, engine.Table{}.On(info))
	if err == nil || info.Default { // without the default engine, the step fails and says why
		return err == nil && time.Since(start) > 50*time.Millisecond
	}
	if p.engines.broken == nil {
		p.engines.broken = map[string]error{}
	}
	p.engines.broken[info.Lance] = err
	return true
}

// checker reads the table for us. Nothing is installed for a mere check before a deletion.
func (p *pass) checker() engine.Info {
	if p.engines.commits.Installed || p.warmed == p.engines.commits.Lance || p.thorough {
		return p.engines.commits
	}
	return p.engines.pruner
}

// check runs checks with our engine, and their lookups also with each other release of the application.
func (p *pass) check(ctx context.Context, s *table.Snapshot, checks engine.Checks) ([]engine.Problem, error) {
	checker := p.checker()
	own := checks
	own.Lookups = p.usableBy(s, checker, checks.Lookups)
	problems, err := p.Engine.Verify(ctx, p.at(s).On(checker), own)
	problems = p.sortOut(s, checker, problems)
	if err != nil || len(checks.Lookups) == 0 || p.warmed == "" && !p.thorough {
		return problems, err
	}
	for _, line := range p.engines.audience.Lines {
		other, err := p.engineFor(ctx, line, engine.Info{})
		if err != nil || lance.Release(other.Lance).Line() == lance.Release(checker.Lance).Line() {
			continue
		}
		theirs := engine.Checks{Lookups: p.usableBy(s, other, checks.Lookups), Vocabulary: checks.Vocabulary}
		seen, err := p.Engine.Verify(ctx, p.at(s).On(other), theirs)
		if errors.Is(err, engine.ErrUnavailable) && !p.thorough {
			p.Log.Warn("the application's release could not check the table", zap.String("table", s.URI), zap.Error(err))
			continue
		}
		for _, problem := range p.sortOut(s, other, seen) {
			problem.Text = fmt.Sprintf("for Lance %s, %s", line, problem.Text)
			problems = append(problems, problem)
		}
		if err != nil {
			return problems, err
		}
	}
	return problems, nil
}

// usableBy leaves out the indices that a newer release wrote in a format that an older one ignores.
func (p *pass) usableBy(s *table.Snapshot, by engine.Info, all []engine.Lookup) []engine.Lookup {
	release := lance.Release(by.Lance)
	if release.Compare(p.history.NewestWriter) >= 0 {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(l engine.Lookup) bool {
		i := slices.IndexFunc(s.Indices, func(x table.Index) bool { return x.Name == l.Index })
		return i >= 0 && lance.HasUsualFormat(l.Type) && !release.KnowsFormat(l.Type, s.Indices[i].Segments[0].Format, s.StableRowIDs())
	})
}

// sortOut takes away the indices that are merely wrong for the release that checked them. They call
// for a rebuild if that is the application's, and never for a hold, since no version needs saving.
func (p *pass) sortOut(s *table.Snapshot, by engine.Info, problems []engine.Problem) []engine.Problem {
	line := lance.Release(by.Lance).Line()
	for _, problem := range problems {
		i := slices.IndexFunc(s.Indices, func(x table.Index) bool { return x.Name == problem.Index })
		if problem.Mismatch && i >= 0 && s == p.snap && slices.Contains(p.engines.audience.Lines, line) {
			p.history.NoteMismatch(s.Indices[i], line, problem.Text)
		}
	}
	return slices.DeleteFunc(problems, func(problem engine.Problem) bool { return problem.Mismatch })
}

// mismatches lists the indices that are known to be wrong for one of the application's releases.
func (p *pass) mismatches() (texts []string) {
	for _, x := range p.snap.Indices {
		found, known := p.history.Mismatches[x.Name]
		if known && found.Segment == x.Segments[0].UUID && slices.Contains(p.engines.audience.Lines, found.For) {
			texts = append(texts, fmt.Sprintf("for Lance %s, %s; it is rebuilt once that is the table's engine", found.For, found.Text))
		}
	}
	return texts
}

// examineText has the application's release search the text indices that a release with other stems may have written.
func (p *pass) examineText(ctx context.Context) {
	if p.dryRun || p.rules.ObserveOnly() || !p.rules.Asked(policy.OptimizeIndices) || !p.input().DoubtsText() || plan.MixedTypes(p.snap) {
		return
	}
	texts := slices.DeleteFunc(lookups(p.snap, nil, sampledFragments), func(l engine.Lookup) bool { return l.Type != lance.FullText })
	by := p.engines.commits
	start := time.Now()
	problems, err := p.Engine.Verify(ctx, p.at(p.snap).On(by), engine.Checks{Lookups: texts, Vocabulary: true})
	p.sortOut(p.snap, by, problems)
	if err != nil {
		p.Log.Warn("the text indices could not be checked", zap.String("table", p.snap.URI), zap.Error(err))
		p.looking += time.Since(start) // so that the daemon rests before it tries again
		return
	}
	p.history.TextCheckedBy = lance.Release(by.Lance).Line()
}
