package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// RebuildAdvice says how to build x again as its manifest entry describes it.
func RebuildAdvice(uri string, x table.Index) string {
	def := x.Definition()
	kind, buildable := lance.IndexTypes[def.Type]
	if def.Type == "" || def.Type == lance.Vector { // old writers did not tell
		def.Type = "TYPE"
	} else if !buildable || len(x.Columns) != 1 {
		return fmt.Sprintf("rebuild it with pylance's create_scalar_index(..., name=%q, replace=True)", x.Name)
	}
	column := strings.Join(x.Columns, ",")
	args := []string{"lancekeeper", "create-index", uri, "--column", column, "--type", def.Type, "--name", x.Name, "--replace"}
	for _, param := range slices.Sorted(maps.Keys(def.Params)) {
		value := def.Params[param]
		if slices.Contains(kind.Params, param) && value != lance.UsualTextParams[param] {
			args = append(args, "--param", param+"="+value)
		}
	}
	return "rebuild the index with `" + words.Command(args...) + "`"
}

// obstacleText names a segment, so that it no longer fits once x is rebuilt.
func obstacleText(x table.Index) string {
	return fmt.Sprintf("its rows are not compacted, as segment %s and any others would lose them", x.Segments[0].UUID)
}

// Obstacle is the error for an index that the engine finds unable to follow its
// rows. While it is the index's last attempt, the planner leaves them in place.
func Obstacle(uri string, x table.Index, why, fix string) error {
	return fmt.Errorf("%s: %s; %s", obstacleText(x), why, cmp.Or(fix, RebuildAdvice(uri, x)))
}

// inTheWay returns the error of an index whose rows stay in place until its next try, or "".
func (h *History) inTheWay(x table.Index, now time.Time) string {
	attempt := h.Attempts[ObstacleKey(x.Name)]
	if !strings.HasPrefix(attempt.Error, obstacleText(x)) || !attempt.Retry.After(now) {
		return ""
	}
	return attempt.Error
}

// noteObstacles records the indices that a compaction met, and forgets those that it was free to meet and did not.
func (h *History) noteObstacles(o Outcome, end time.Time) {
	kept := map[string]bool{}
	for name, failure := range o.Indices {
		h.Attempts[ObstacleKey(name)] = h.Attempts[ObstacleKey(name)].after(failure, end)
		kept[ObstacleKey(name)] = true
	}
	if o.After == nil {
		return
	}
	for _, x := range o.After.Indices {
		if h.inTheWay(x, end) != "" {
			kept[ObstacleKey(x.Name)] = true
		}
	}
	maps.DeleteFunc(h.Attempts, func(key string, _ Attempt) bool { return strings.HasPrefix(key, ObstacleKey("")) && !kept[key] })
}

func strayTypes(x table.Index) (count int) {
	for _, segment := range x.Segments {
		if lance.StrayTypeURL(x.Type, segment.TypeURL()) {
			count++
		}
	}
	return count
}

// mixedIndices returns those that have stray type URLs next to others. Lance
// lists no index of a table that has one, so all other work on indices waits.
func mixedIndices(s *table.Snapshot) []table.Index {
	return slices.DeleteFunc(slices.Clone(s.Indices), func(x table.Index) bool {
		stray := strayTypes(x)
		return stray == 0 || stray == len(x.Segments)
	})
}

// MixedTypes reports whether Lance can list no index of the table until one has been merged.
func MixedTypes(s *table.Snapshot) bool { return len(mixedIndices(s)) > 0 }

func mixedText(x table.Index) string {
	return fmt.Sprintf("index %q has segments of different types, which makes its queries fail", x.Name)
}

// mendTypes merges each of the indices whole, whatever the thresholds.
func (p *planner) mendTypes(mixed []table.Index) Proposal {
	var proposal Proposal
	var work OptimizeIndices
	for _, x := range mixed {
		attempt := p.History.Attempts[IndexKey(x.Name)]
		if p.backsOff(attempt) {
			return Proposal{Reason: mixedText(x) + "; backing off after: " + attempt.Error, Alert: true, Next: attempt.Retry}
		}
		update := IndexUpdate{Alone: true, Mixed: true, Renew: toRenew(x)}
		update.Name = x.Name
		update.Merge = len(x.Segments)
		work.Indices = append(work.Indices, update)
		proposal.Cost.Written += measure(p.Table, x).written(update.Merge)
	}
	if p.timesRun(policy.OptimizeIndices) == 0 {
		proposal.Urgency = FollowUp
	}
	proposal.Work = work
	proposal.Reason = mixedText(mixed[0]) + "; " + work.describe()
	return proposal
}
