package pass

import (
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

// kindRig is a rig around a table of lancetest's kinds.py, which no model follows.
func kindRig(t *testing.T, code string) (*rig, func(code string, result any)) {
	t.Helper()
	path := tablePath(t)
	run := func(code string, result any) {
		t.Helper()
		lancetest.Lance(t).RunKinds(t, path, code, result)
	}
	run(code, nil)
	return newRig(t, &lancetest.Table{Path: path}, "prune: {keep: 1d, keep_versions: 1}"), run
}

func TestNewerFeaturesOfTheEngineAreMaintained(t *testing.T) {
	const (
		appendRows = `
for i in range(40):
    lance.write_dataset(data, path, mode="append")`
		lineage = `
columns = ["id", "_rowid", "_row_created_at_version", "_row_last_updated_at_version"]
result = sorted(map(str, lance.dataset(path).to_table(columns=columns, filter="id > 3").to_pylist()))`
		payloads = `
d = lance.dataset(path)
ids = d.to_table(columns=["id"], filter="id >= 1", with_row_address=True)
files = d.take_blobs("blob", addresses=ids["_rowaddr"].to_pylist())
result = sorted(f"{id} {hash(file.read())}" for id, file in zip(ids["id"].to_pylist(), files))`
		substrings = `
scanner = lance.dataset(path).scanner(columns=["text"], filter="contains(text, 'w 1')")
assert "ScalarIndexQuery" in scanner.explain_plan()
result = sorted(scanner.to_table()["text"].to_pylist())`
	)
	for name, c := range map[string]struct{ create, answers string }{
		"an FM index":     {"data = numbers()\nlance.write_dataset(data, path).create_scalar_index('text', 'FM')", substrings},
		"spilled lineage": {"data = numbers()\nKINDS['spilled lineage'](path)", lineage},
		"managed blobs":   {"data = blobs(PAYLOADS, MANAGED)\nKINDS['managed blobs'](path)", payloads},
		"sidecar blobs":   {"data = blobs(PAYLOADS)\nKINDS['sidecar blobs'](path)", payloads},
	} {
		t.Run(name, func(t *testing.T) {
			r, run := kindRig(t, c.create+appendRows)
			var before, after []string
			run(c.answers, &before)
			var ran []policy.Action
			for range 3 {
				report := r.pass()
				for _, done := range report.Runs {
					ran = append(ran, done.Action)
				}
				r.ahead += 10 * day
			}
			for _, action := range []policy.Action{policy.Compact, policy.OptimizeIndices, policy.Prune} {
				if !slices.Contains(ran, action) {
					t.Errorf("%s is not among %v; plan: %+v", action, ran, r.pass().Plan)
				}
			}
			sum := r.snapshot().Summary()
			if sum.Fragments > 2 || sum.UnindexedRows > 0 || sum.Versions > 2 {
				t.Errorf("the table is left with %+v", sum)
			}
			run(c.answers, &after)
			if len(before) == 0 || !reflect.DeepEqual(before, after) {
				t.Errorf("%d answers before upkeep differ from the %d after it", len(before), len(after))
			}
		})
	}
}

func TestACompactionIsPlannedWithItsBlobPayloads(t *testing.T) {
	const payload = 100_000
	r, _ := kindRig(t, "lance.write_dataset(blobs([b'x' * 100_000] * 40), path, max_rows_per_file=1)")
	report := r.pass()
	r.expectRuns(report, policy.Compact)
	rewritten := report.Runs[0].Figures["bytes_rewritten"]
	if rewritten < 40*payload || rewritten > 41*payload {
		t.Errorf("40 payloads of %d bytes count as %d", payload, rewritten)
	}
}

func TestATableThatAnOldReleaseWroteWronglyIsLeftAlone(t *testing.T) {
	for kind, cause := range map[string]string{"repeated field id": "the same field id", "wrong counts": "row counts"} {
		r, _ := kindRig(t, "FLAWS['"+kind+"'](path)")
		before := lancetest.Files(t, r.Path)
		report := r.try(r.rules())
		expectAlert(t, report, cause, `delete("false")`)
		if strings.Contains(strings.Join(report.Alerts(), ""), "upgrade") {
			t.Errorf("%s: no upgrade mends that: %v", kind, report.Alerts())
		}
		if !maps.Equal(before, lancetest.Files(t, r.Path)) {
			t.Errorf("%s: the table was changed", kind)
		}
	}
}

func TestAPruneRemovesManagedBlobsThatNoRowNames(t *testing.T) {
	r, run := kindRig(t, "lance.write_dataset(blobs([b'x' * 9000, b'y' * 9000], MANAGED), path)")
	r.pass()
	run("lance.dataset(path).delete('id = 0')", nil)
	for range 3 {
		r.pass()
		r.ahead += 10 * day
	}
	left, err := os.ReadDir(r.Path + "/_blobs")
	must(t, err)
	var first string
	run("result = lance.dataset(path).take_blobs('blob', indices=[0])[0].read()[:1].decode()", &first)
	if len(left) != 1 || first != "y" {
		t.Errorf("%d payloads are left, and the row's starts with %q", len(left), first)
	}
}

func TestEveryIndexTypeIsStillKnownAfterUpkeep(t *testing.T) {
	for _, kind := range []string{"every index", "every index on stable row ids"} {
		r, _ := kindRig(t, "KINDS['"+kind+"'](path)\nfor i in range(40):\n    lance.write_dataset(indexable(10), path, mode='append')")
		for range 3 {
			r.pass()
			r.ahead += 10 * day
		}
		plan := r.pass().Plan
		sum := r.snapshot().Summary()
		if plan.Refused != "" || plan.Held != "" || sum.UnindexedRows > 0 || sum.Fragments > 2 {
			t.Errorf("%s is left with %+v; plan: %+v", kind, sum, plan)
		}
	}
}
