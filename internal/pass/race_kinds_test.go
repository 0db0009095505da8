package pass

import (
	"slices"
	"testing"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
)

// A carried commit describes its fragments through pylance's classes, which could drop what a kind of table adds to them.
func TestDeletesAreCarriedOnEveryKindOfTable(t *testing.T) {
	// The first two are refused, the third cannot defer a remap, and the others take long.
	left := []string{"overlays", "fragment metadata", "every index", "large reuse index", "clone with a large reuse index"}
	var kinds []string
	lancetest.Lance(t).RunKinds(t, "", "result = list(KINDS)", &kinds)
	// A pass that has waited for a worker plans again, and would then meet no delete.
	must(t, sharedEngine.CheckFor(t.Context(), engine.Table{}))
	for _, kind := range slices.DeleteFunc(kinds, func(kind string) bool { return slices.Contains(left, kind) }) {
		t.Run(kind, func(t *testing.T) {
			r, run := kindRig(t, "KINDS['"+kind+"'](path)\nif not lance.dataset(path).stats.dataset_stats()['num_deleted_rows']:\n"+
				"    delete_first_row(path)")
			r.setPolicy("oldest_client: 15, compact: {deleted_ratio: 0.001, defer_index_remap: true}, prune: {keep: 1d, keep_versions: 1}")
			r.ahead = 8 * day // past the table's own compaction, which rules out a deferral
			var want, got []string
			r.duringCompactions(func() {
				if want == nil {
					run("delete_first_row(path)\nresult = answers(path)", &want)
				}
			})
			runs := r.pass().Runs
			if figure(runs, "deletes_carried") != 1 || figure(runs, "bytes_lost") > 0 {
				t.Fatalf("%+v", runs)
			}
			r.expectNoLostOutput()
			for _, after := range []string{"the compaction", "the remap", "the prune"} {
				run("result = answers(path)", &got)
				if len(got) == 0 || !slices.Equal(got, want) {
					t.Fatalf("the %d answers after %s differ from the %d before", len(got), after, len(want))
				}
				r.ahead += 10 * day
				r.pass()
			}
		})
	}
}
