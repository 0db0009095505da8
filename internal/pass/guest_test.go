package pass

import (
	"maps"
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lance"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

// builtIn is the policy of a user who has set nothing.
const builtIn = "stale_handles: true"

func (r *rig) expectWriter(line lance.Release) {
	r.t.Helper()
	writer := r.snapshot().Writer
	if writer.Line() != line {
		r.t.Fatalf("the latest version is by Lance %s, want %s", writer, line)
	}
}

// expectNoCommit makes a pass that must leave every file as it is.
func (r *rig) expectNoCommit() Report {
	r.t.Helper()
	before := lancetest.Files(r.t, r.Path)
	report := r.pass()
	if !maps.Equal(before, lancetest.Files(r.t, r.Path)) {
		r.t.Fatalf("the table changed: %+v", report.Runs)
	}
	return report
}

func expectReason(t *testing.T, report Report, action policy.Action, part string) {
	t.Helper()
	for _, step := range report.Steps {
		if step.Action == action && !strings.Contains(step.Reason, part) {
			t.Fatalf("%s does not say %q: %s", action, part, step.Reason)
		}
	}
}

func onLance4(t *testing.T) *rig {
	spec := lancetest.Spec{Rows: 20_000, Indices: []string{"btree"}}
	r := newRig(t, lancetest.LanceRelease(t, "4.0.2").Create(t, tablePath(t), spec), builtIn)
	r.Append(t, 1000)
	return r
}

func (r *rig) expectUpsertKeepsTheCount() {
	r.t.Helper()
	r.Upsert(r.t, 20_000, 21_000)
	var rows int
	r.Run(r.t, "result = lance.dataset(path).count_rows()", &rows)
	if rows != 21_000 {
		r.t.Fatalf("the upsert left %d rows", rows)
	}
}

func TestAnUpsertOnLance4FindsTheRowsThatWeIndexed(t *testing.T) {
	r := onLance4(t)
	report := r.pass()
	r.expectRuns(report, policy.OptimizeIndices)
	r.expectWriter("4")
	if got := report.Clients; len(got.Writers) != 1 || got.Writers[0] != "4" || got.Engine != "4.0.2" || report.Table.UnindexedRows != 0 {
		t.Fatalf("%+v", report)
	}
	r.expectUpsertKeepsTheCount()
}

// The record is that of state format 1, which took our own commits for a writer's.
func TestSegmentsThatANewerEngineLeftAreRebuilt(t *testing.T) {
	r := onLance4(t)
	r.With(lancetest.Lance(t)).Optimize(t, 0)
	snap := r.snapshot()
	former := &plan.History{
		FirstSeen: time.Now(), FirstVersion: 3, Surveyed: snap.Version, NewestWriter: engine.Pinned,
		Writers: map[int]time.Time{4: time.Now(), 15: time.Now()},
	}
	must(t, r.runner.State.Save(t.Context(), state.Update{URI: snap.URI, Identity: snap.Identity, History: former}))
	if verdict := r.verify(false); len(verdict.Problems) != 1 || verdict.Held != "" {
		t.Fatalf("%+v", verdict)
	}
	r.expectRuns(r.pass(), policy.OptimizeIndices)
	r.expectWriter("4")
	r.expectSound()
	r.expectUpsertKeepsTheCount()
}

const (
	addWords = `
words = ["international", "evening", "organization", "table"]
data = pa.table({"text": [f"{words[i % 4]} number{i}" for i in range(1200)]})
lance.write_dataset(data, path, mode="append")`
	indexWords = `lance.dataset(path).create_scalar_index("text", "INVERTED", name="text_idx")`
)

func (r *rig) expectHits(by *lancetest.Helper, want int) {
	r.t.Helper()
	var hits []int
	r.With(by).Run(r.t, `
words = ["international", "evening", "organization", "table"]
result = [lance.dataset(path).to_table(full_text_query=word).num_rows for word in words]`, &hits)
	if len(hits) != 4 || hits[0] != want || hits[1] != want || hits[2] != want || hits[3] != want {
		r.t.Fatalf("the words have %v hits, want %d each", hits, want)
	}
}

func wordsBy(t *testing.T, release *lancetest.Helper) *rig {
	r := newRig(t, (&lancetest.Table{Path: tablePath(t)}).With(release), builtIn)
	r.Run(t, addWords, nil)
	r.Run(t, indexWords, nil)
	return r
}

func TestTextIsIndexedWithTheApplicationsStemmer(t *testing.T) {
	old := lancetest.LanceRelease(t, "8.0.1")
	r := wordsBy(t, old)
	r.Run(t, addWords, nil)
	if got := r.pass().Table; got.UnindexedRows != 0 {
		t.Fatalf("left %+v", got)
	}
	r.expectHits(old, 600)
}

func TestATextIndexIsRebuiltAfterTheApplicationsUpgrade(t *testing.T) {
	for name, settle := range map[string]func(*rig){
		"oldest_client": func(r *rig) { r.setPolicy(builtIn + ", oldest_client: 15") },
		"a week":        func(r *rig) { r.ahead = 8 * day },
	} {
		t.Run(name, func(t *testing.T) {
			r := wordsBy(t, lancetest.LanceRelease(t, "10.0.0"))
			r.With(lancetest.Lance(t)).Run(t, addWords, nil)
			expectAlert(t, r.expectNoCommit(), "Lance 10 and 15 both use this table", "set oldest_client: 15")

			settle(r)
			report := r.pass()
			if len(report.Runs) == 0 || report.Runs[0].Figures["indices_rebuilt"] != 1 || len(report.Alerts()) > 0 {
				t.Fatalf("%+v", report)
			}
			r.expectHits(lancetest.Lance(t), 600)
		})
	}
}

func TestWithoutAnEngineOnlyDeletionGoesOn(t *testing.T) {
	r := createOld(t, lancetest.OldLance(t, "0.25.0"), []string{}, compactingAll+", "+pruning)
	for range 3 {
		r.With(lancetest.OldLance(t, "0.25.0")).Append(t, 10)
	}
	r.ahead = day
	report := r.pass()
	r.expectRuns(report, policy.Prune)
	expectAlert(t, report, "Lance 0.25 uses this table", "upgrade the application")
	r.expectWriter("0.25")
	if report.Clients.Engine != "" || report.Clients.Maintainer != "nobody" {
		t.Fatalf("%+v", report.Clients)
	}
}

func TestAnEntrysOwnInterpreterCommits(t *testing.T) {
	own := lancetest.LanceRelease(t, "13.0.0")
	tb := own.Create(t, tablePath(t), lancetest.Spec{Rows: 300, RowsPerFragment: 100})
	r := newRig(t, tb, compactingAll+", engine: {python: /absent/python}")
	expectAlert(t, r.expectNoCommit(), "engine.python", "/absent/python")
	r.setPolicy(compactingAll + ", engine: {python: " + own.Python() + "}")
	r.expectRuns(r.pass(), policy.Compact)
	r.expectWriter("13")
	r.Check(t)
}

func TestRowsStayInPlaceUnderATantivyIndex(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 300, RowsPerFragment: 100}, compactingAll)
	r.Run(t, `import os; os.makedirs(path + "/_indices/fts")`, nil)
	expectAlert(t, r.expectNoCommit(), "Tantivy")
	r.expectRuns(r.now(policy.Compact))
	r.Run(t, `import os; os.rmdir(path + "/_indices/fts")`, nil)
	r.expectRuns(r.pass(), policy.Compact)
}

func TestADamagedZonemapIsMendedWhoeverWroteThisWeek(t *testing.T) {
	r := create(t, lancetest.Spec{Rows: 300}, "oldest_client: 15")
	r.With(lancetest.LanceRelease(t, "10.0.0")).Append(t, 10)
	r.Append(t, 10)
	r.RebuildIndex(t, "zonemap_idx")
	r.blankIndex("zonemap_idx")
	if verdict := r.verify(false); !strings.Contains(verdict.Held, "--column ts --type zonemap --name zonemap_idx --replace") {
		t.Fatalf("%+v", verdict)
	}
	rules := r.rules()
	must(t, rules.Now(policy.CreateIndex, nil))
	must(t, rules.OneIndex(map[string]string{"column": "ts", "type": "zonemap", "name": "zonemap_idx", "replace": "true"}, nil))
	r.expectRuns(r.succeeded(r.try(rules)), policy.CreateIndex)
	r.expectSound()
}
