package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// faults returns the files of the latest version that are missing or torn.
func (p *pass) faults(ctx context.Context) ([]table.Fault, error) {
	if p.surveyed != nil && p.surveyed.of == p.snap {
		return p.surveyed.faults, p.surveyed.err
	}
	// Taken first, so that a change during the survey changes it.
	survey := &fileSurvey{of: p.snap}
	if !store.Remote(p.snap.URI) {
		survey.files = p.snap.Files()
		survey.stamp = p.reader.Store().Stamp(ctx, survey.files...)
	}
	survey.faults, survey.err = p.reader.Faults(ctx, p.snap)
	survey.faults = slices.DeleteFunc(survey.faults, func(f table.Fault) bool { return f.Inferred && p.history.Gaps[f.Name] })
	if survey.err != nil {
		survey.err = fmt.Errorf("it cannot be told whether the latest version is whole: %w", survey.err)
	}
	p.surveyed = survey
	return survey.faults, survey.err
}

// fileSurvey is how the files of one snapshot were found.
type fileSurvey struct {
	of     *table.Snapshot
	faults []table.Fault
	err    error
	// stamp is that of files, which are left out in a bucket.
	files []string
	stamp string
}

func (p *pass) describeFault(f table.Fault) string {
	state := "missing"
	if f.Torn {
		state = "not of the size that was committed"
	}
	mend := "put the file back from a backup, or restore a version that does without it"
	mend = cmp.Or(p.rebuildAdvice(f.Index), mend)
	return fmt.Sprintf("the latest version names %s, which is %s; %s", f.Name, state, mend)
}

// rebuildAdvice is empty unless the table has an index of that name.
func (p *pass) rebuildAdvice(name string) string {
	i := slices.IndexFunc(p.snap.Indices, func(x table.Index) bool { return x.Name == name })
	if i < 0 {
		return ""
	}
	return plan.RebuildAdvice(p.snap.URI, p.snap.Indices[i])
}

// findProblems lists what is wrong with the table, whatever is due.
func (p *pass) findProblems(ctx context.Context) []string {
	var problems []string
	unchecked := p.history.Unchecked
	if unchecked != nil && unchecked.Error != "" {
		problems = append(problems, "nothing is deleted until a rewrite has been checked, which is tried again: "+unchecked.Error)
	}
	if p.engines.unfollowed != nil {
		problems = append(problems, "engine.follow: "+p.engines.unfollowed.Error())
	}
	problems = slices.Concat(problems, p.mismatches(), p.snap.BadRefs)
	// In a bucket this costs a listing of every file, so it waits for a reason.
	if store.Remote(p.snap.URI) && !p.history.Failing() || p.snap.TooNew() {
		return problems
	}
	faults, err := p.faults(ctx)
	if len(faults) > 0 && p.outdated(ctx) {
		return problems
	}
	// One problem stands for all the files of an index, or of the rows.
	for len(faults) > 0 {
		first := faults[0]
		rest := slices.DeleteFunc(slices.Clone(faults), func(f table.Fault) bool { return f.Index == first.Index })
		text := p.describeFault(first)
		more := len(faults) - len(rest) - 1
		if more > 0 {
			text = fmt.Sprintf("%s like this one: %s", english.Plural(more+1, "file", ""), text)
		}
		problems = append(problems, text)
		faults = rest
	}
	if err != nil {
		problems = append(problems, err.Error())
	}
	return problems
}

// outdated reports whether the snapshot's files may be gone because it was pruned or dropped just now.
func (p *pass) outdated(ctx context.Context) bool {
	err := p.reader.Anchor(p.snap).Check(ctx)
	return errors.Is(err, table.ErrPruned) || errors.Is(err, table.ErrReplaced)
}

// examinePayloads has the engine look for blob payloads, which only rows name, when
// their directories have changed or show a gap. A sound table can have one too.
func (p *pass) examinePayloads(ctx context.Context) {
	if p.dryRun || p.history.Hold != nil || !p.snap.HasPayloads() {
		return
	}
	faults, _ := p.faults(ctx)
	gaps := slices.DeleteFunc(slices.Clone(faults), func(f table.Fault) bool { return !f.Inferred })
	if len(gaps) == 0 && !p.filesChanged {
		return
	}
	_, err := p.verify(ctx, engine.LastRows)
	if err != nil { // the table is now held, or the gap stays a problem
		return
	}
	if p.history.Gaps == nil {
		p.history.Gaps = map[string]bool{}
	}
	for _, gap := range gaps {
		p.history.Gaps[gap.Name] = true
	}
	p.surveyed = nil
}
