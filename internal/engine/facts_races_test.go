package engine_test

// What the application commits while an index is written, and what older releases then let through.

import (
	"errors"
	"slices"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
)

// indexJobs are the ways in which an index on "kind" gets written.
var indexJobs = map[string]func(subject, engine.Table) error{
	"update": func(s subject, at engine.Table) error {
		names := []string{"bitmap_idx", "ngram_idx", "label_list_idx", "fts_idx", "ivf_flat_idx"}
		_, err := pinned.OptimizeIndices(s.t.Context(), at, engine.Optimize{Names: names})
		return err
	},
	"rebuild": func(s subject, at engine.Table) error {
		_, err := pinned.RebuildIndex(s.t.Context(), at, "bitmap_idx")
		return err
	},
}

// racing has a job start from the version before the application's commit.
func (r release) racing(t *testing.T, job string, commit func(subject)) subject {
	r.t = t
	s := r.create(threeFragments("btree", "bitmap", "ngram", "label_list", "fts", "ivf_flat"))
	s.Append(t, 30)
	s.Run(t, `lance.dataset(path).add_columns({"extra": "id + 1"})`, nil)
	planned := s.latest()
	commit(s)
	err := indexJobs[job](s, planned)
	if !errors.Is(err, engine.ErrConflict) {
		must(t, err)
	}
	return s
}

func TestEveryReleaseIndexesNoValueThatWasReplacedMeanwhile(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for job := range indexJobs {
			s := r.racing(t, job, func(s subject) { s.UpdateInPlace(t, 305, 325) })
			for _, x := range s.read().Indices {
				equal(t, job+": "+x.Name+" has the fragment", x.SegmentOf(3) >= 0, false)
			}
			// Before Lance 6, a text or vector search takes no notice of which fragments its index has lost.
			if r.Major() >= 6 {
				s.Check(t)
			}
		}
	})
}

func TestEveryReleaseLeavesNoIndexOnAColumnThatWasDroppedMeanwhile(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for job := range indexJobs {
			s := r.racing(t, job, func(s subject) { s.Run(t, `lance.dataset(path).drop_columns(["kind"])`, nil) })
			equal(t, job+": the index is there", slices.Contains(s.names(), "bitmap_idx"), false)
			var found int
			s.Run(t, `result = lance.dataset(path).count_rows("id >= 7")`, &found)
			equal(t, job+": rows found", found, s.Rows()-7)
		}
	})
}

func TestEveryReleaseLeavesAnIndexDroppedThatWasDroppedMeanwhile(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for job := range indexJobs {
			s := r.racing(t, job, func(s subject) { s.Run(t, `lance.dataset(path).drop_index("bitmap_idx")`, nil) })
			equal(t, job+": the index is there", slices.Contains(s.names(), "bitmap_idx"), false)
		}
	})
}

func TestEveryReleaseLosesACompactionToADroppedIndexOrLeavesItDropped(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := r.create(threeFragments("btree", "bitmap"))
		planned := s.latest()
		s.Run(t, `lance.dataset(path).drop_index("bitmap_idx")`, nil)
		_, err := pinned.Compact(t.Context(), planned, groups(s.fragments()), false)
		if !errors.Is(err, engine.ErrConflict) {
			must(t, err)
		}
		equal(t, "the index is there", slices.Contains(s.names(), "bitmap_idx"), false)
		wantSound(t, s.latest(), s.checks())
	})
}

const stageBackfill = `
import builtins
builtins.staged_on = lance.dataset(path)
builtins.staged = [fragment.merge_columns({"twice": "id * 2"}) for fragment in staged_on.get_fragments()]`

const commitBackfill = `
operation = lance.LanceOperation.Merge([fragment for fragment, _ in staged], staged[0][1])
try:
    lance.LanceDataset.commit(staged_on, operation, read_version=staged_on.version)
    result = "committed"
except OSError as error:
    result = str(error)`

// We stop waiting for a backfill once any fragment has changed.
func TestEveryReleaseFailsABackfillAfterAnyWrite(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		writes := map[string]func(*lancetest.Table){
			"append":   func(tb *lancetest.Table) { tb.Append(t, 10) },
			"delete":   func(tb *lancetest.Table) { tb.Delete(t, 0, 10) },
			"upsert":   func(tb *lancetest.Table) { tb.Upsert(t, 0, 10) },
			"in place": func(tb *lancetest.Table) { tb.UpdateInPlace(t, 0, 10) },
		}
		for name, write := range writes {
			s := r.create(threeFragments("btree"))
			if name == "in place" {
				s.Run(t, `lance.dataset(path).add_columns({"extra": "id + 1"})`, nil)
			}
			s.Run(t, stageBackfill, nil)
			write(s.Table)
			var outcome string
			s.Run(t, commitBackfill, &outcome)
			wantText(t, errors.New(name+": "+outcome), "conflict")
		}
	})
}

// Both the limit and its remedy are in docs/safety.md.
func TestEveryReleaseRepeatsAnUpsertAfterACompactionOnlyWithinItsTimeout(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		var outcomes []string
		r.create(threeFragments()).Run(t, `
import datetime, time
handles = [lance.dataset(path), lance.dataset(path)]
row = handles[0].head(1)
lance.dataset(path).optimize.compact_files()
def slowly():
    time.sleep(0.2)
    yield from row.to_batches()
result = []
for handle, seconds in zip(handles, [0.1, 600]):
    upsert = handle.merge_insert("id").when_matched_update_all().retry_timeout(datetime.timedelta(seconds=seconds))
    try:
        upsert.execute(pa.RecordBatchReader.from_batches(row.schema, slowly()))
        result.append("committed")
    except (OSError, RuntimeError) as error:
        result.append(str(error))`, &outcomes)
		wantText(t, errors.New(outcomes[0]), "Too many concurrent writers")
		wantText(t, errors.New(outcomes[1]), "committed")
	})
}
