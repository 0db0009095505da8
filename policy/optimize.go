package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"lancekeeper/internal/table"
)

// minTrainingRows is what product quantization needs.
const minTrainingRows = 256

// indexLoad is an index measured in the table bytes that it covers. These are
// the same for all indices, so those with the same limit merge in step and the
// boundaries of segments, which no compaction crosses, stay few.
type indexLoad struct {
	table.Index
	covered          []int64
	freshRows, fresh int64
}

func (d *decision) load(x table.Index) indexLoad {
	l := indexLoad{Index: x, covered: make([]int64, len(x.Segments))}
	for _, f := range d.snap.Fragments {
		if i := x.SegmentOf(f.ID); i >= 0 {
			l.covered[i] += max(f.LiveBytes(), 1)
		} else if f.Live() > 0 {
			l.freshRows += f.Live()
			l.fresh += max(f.LiveBytes(), 1)
		}
	}
	return l
}

// written estimates the size of the segment that merging the newest n makes.
func (l indexLoad) written(n int) int64 {
	var stored, covered, merged int64
	for i, segment := range l.Segments {
		stored, covered = stored+segmentBytes(segment, l.covered[i]), covered+l.covered[i]
		if i >= len(l.Segments)-n {
			merged += l.covered[i]
		}
	}
	if covered == 0 {
		return segmentBytes(table.Segment{}, l.fresh)
	}
	return int64(float64(stored) / float64(covered) * float64(merged+l.fresh))
}

func (d *decision) optimizeIndices(forced bool) Step {
	if mixed := d.mixedIndices(); len(mixed) > 0 {
		return d.mendTypes(mixed)
	}
	var step Step
	var rows int64
	var crowded, uncovered, lost bool
	var notes []string
	for _, name := range d.indexNames {
		if !slices.ContainsFunc(d.snap.Indices, func(x table.Index) bool { return x.Name == name }) {
			d.warn("%s names %q, but the table has no such index", d.origin("optimize_indices.index_names"), name)
			if d.now {
				return Step{Alert: true, Reason: fmt.Sprintf(`the table has no index %q; "lancekeeper inspect" lists them`, name)}
			}
		}
	}
	for _, x := range d.snap.Indices {
		if len(d.indexNames) > 0 && !slices.Contains(d.indexNames, x.Name) {
			continue
		}
		l := d.load(x)
		work, wanted := d.indexWork(l)
		if !wanted {
			continue
		}
		attempt := d.history.Attempts[IndexKey(x.Name)]
		switch live, _ := d.snap.Rows(); {
		case d.frozen(x) != "":
			d.warn("%s", d.frozen(x))
			notes, step.Alert = append(notes, fmt.Sprintf("index %q is left as it is for older clients", x.Name)), true
		case x.Type == table.Vector && l.freshRows == live && live < minTrainingRows && x.Segments[0].Fragments.IsEmpty():
			notes = append(notes, fmt.Sprintf("index %q waits for %d rows to train on", x.Name, minTrainingRows))
		case attempt.Retry.After(d.time) && !d.ignoreCooldown:
			notes = append(notes, fmt.Sprintf("index %q is backing off after: %s", x.Name, attempt.Error))
			step.Next = earliest(step.Next, attempt.Retry)
		default:
			work.Alone = attempt.Failures > 0
			step.Indices, step.Bytes = append(step.Indices, work), step.Bytes+l.written(work.Merge)
			rows = max(rows, l.freshRows)
			crowded = crowded || d.numToMerge == nil && int64(len(x.Segments)) > d.maxSegments
			uncovered = uncovered || !FollowsRows(x) && l.freshRows > 0
			lost = lost || l.freshRows > 0 && d.mayHaveLostRows(x)
		}
	}
	if len(step.Indices) == 0 {
		if step.Reason = strings.Join(notes, "; "); len(d.snap.Indices) == 0 {
			step.Reason = "the table has no indices"
		} else if step.Reason == "" {
			step.Reason = "every row is indexed"
		}
		return step
	}

	backlog, deadline := english.Plural(int(rows), "unindexed row", ""), d.history.UnindexedSince.Add(d.indexDelay)
	step.Run, step.Alert = true, false
	switch {
	case d.justRan(Compact) && (uncovered && d.timesRun(OptimizeIndices) == 1 || lost && d.timesRun(OptimizeIndices) == 0):
		step.Reason, step.Rider = "the compaction left "+backlog, true
	case rows >= d.minUnindexedRows:
		step.Reason, step.Rule = fmt.Sprintf("%s (at least %d)", backlog, d.minUnindexedRows), d.origin("optimize_indices.min_unindexed_rows")
	case crowded:
		step.Reason, step.Rule = fmt.Sprintf("an index has more than %d segments", d.maxSegments), d.origin("optimize_indices.max_segments")
	case forced:
		step.Reason = backlog
	case rows == 0:
		return Step{Reason: "every row is indexed", Next: step.Next}
	case !deadline.After(d.time):
		step.Reason, step.Rule = fmt.Sprintf("%s, waiting for over %s", backlog, span(d.indexDelay)), d.origin("optimize_indices.max_delay")
	default:
		return Step{
			Reason: fmt.Sprintf("%s: under %d, and younger than %s", backlog, d.minUnindexedRows, span(d.indexDelay)),
			Rule:   d.origin("optimize_indices.min_unindexed_rows"), Next: earliest(step.Next, deadline),
		}
	}
	step.Reason += "; " + describeWork(step.Indices)
	return step
}

// indexWork says how an index would be updated, and whether that changes it.
func (d *decision) indexWork(l indexLoad) (IndexWork, bool) {
	all := len(l.Segments)
	work := IndexWork{Name: l.Name, Retrain: d.retrain && l.Type == table.Vector, StopWords: d.stopWords(l.Index)}
	switch {
	case work.Retrain || d.deltasUnsafe() || strayTypes(l.Index) > 0 || slices.ContainsFunc(l.Segments, OldText(l.Index)):
		work.Merge = all
	case d.numToMerge != nil:
		work.Merge = int(min(*d.numToMerge, int64(all)))
	default:
		work.Merge, work.Optional = d.tieredMerge(l)
	}
	// Segments that cover nothing cost nothing to absorb.
	for l.fresh > 0 && work.Merge < all && l.covered[all-work.Merge-1] == 0 {
		work.Merge++
	}
	return work, l.fresh > 0 || work.Merge > 1 || work.Retrain && d.now
}

func describeWork(indices []IndexWork) string {
	parts := make([]string, len(indices))
	for i, work := range indices {
		switch {
		case work.Retrain:
			parts[i] = fmt.Sprintf("retrain %q", work.Name)
		case work.Merge == 0:
			parts[i] = fmt.Sprintf("add a segment to %q", work.Name)
		default:
			parts[i] = fmt.Sprintf("merge %s of %q", english.Plural(work.Merge, "segment", ""), work.Name)
		}
	}
	return strings.Join(parts, ", ")
}
