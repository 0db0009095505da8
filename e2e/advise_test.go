package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lancekeeper/internal/advise"
	"lancekeeper/internal/lancetest"
)

// documents has a unique key, a column of few values, and vectors.
const documents = `
import numpy as np, time, uuid
def batch(n):
    vectors = pa.FixedSizeListArray.from_arrays(np.random.random(n * 32).astype(np.float32), 32)
    keys = [uuid.uuid4().hex for _ in range(n)]
    return pa.table({"key": keys, "tenant": [f"t{i % 20}" for i in range(n)], "size": np.random.randint(0, 1 << 40, n), "vector": vectors})
`

func (h *host) advice(args ...string) []advise.Advice {
	var found struct{ Advice []advise.Advice }
	h.runJSON(&found, append([]string{"advise"}, args...)...)
	return found.Advice
}

func TestPastedAdviceBuildsIndicesThatDeletesUse(t *testing.T) {
	h := newHost(t)
	h.create("small.lance", small).DeleteEvery(t, 7, 0)
	at := map[string]any{"path": filepath.Join(h.root, "my docs, 1.lance")}
	app := lancetest.Lance(t)
	app.Call(t, documents+`
ds = lance.write_dataset(batch(12_000), path)
for key in ds.head(3)["key"].to_pylist():
    ds.delete(f"key = '{key}'")
    ds.delete("tenant = 'a secret, and size = 1'")
`, at, nil)

	files := lancetest.Files(t, h.dir)
	text, _ := h.run(0, "advise", h.root)
	if !maps.Equal(files, lancetest.Files(t, h.dir)) {
		t.Error("advise wrote something")
	}
	expectText(t, text, "{column: key, type: btree}", "{column: tenant, type: bitmap}", "{column: vector, type: ivf_pq}")
	expectText(t, text, "3 recent deletes")
	for _, unwanted := range []string{"small.lance", "secret", "column: size"} {
		if strings.Contains(text, unwanted) {
			t.Errorf("the advice has %q:\n%s", unwanted, text)
		}
	}
	plan, _ := h.run(0, "plan", h.root)
	expectText(t, plan, `the vectors in "vector" have no index`)

	must(t, os.WriteFile(h.policy, []byte(text), 0o600))
	h.run(0, "once", "--config", h.policy)
	var plans []string
	app.Call(t, `
ds = lance.dataset(path)
result = [ds.scanner(filter=f).explain_plan() for f in ("key = 'x'", "tenant = 't1'")]
result.append(ds.scanner(nearest={"column": "vector", "q": [0.5] * 32, "k": 1}).explain_plan())
`, at, &plans)
	for i, node := range []string{"ScalarIndexQuery", "ScalarIndexQuery", "ANN"} {
		expectText(t, plans[i], node)
	}
	if again := h.advice("--config", h.policy); len(again) > 0 {
		t.Errorf("it still advises %+v", again)
	}
}

func TestAdviceFindsTheKeyOfUpsertsAndSettingsThatFight(t *testing.T) {
	h := newHost(t)
	lancetest.Lance(t).Call(t, documents+`
ds = lance.write_dataset(batch(12_000).drop_columns("vector"), path)
for i in range(3):
    new = batch(20).drop_columns("vector")
    keys = ds.take(range(100 * i, 100 * i + 10))["key"].to_pylist() + new["key"].to_pylist()[10:]
    ds.merge_insert("key").when_matched_update_all().when_not_matched_insert_all().execute(new.set_column(0, "key", pa.array(keys)))
ds.update_config({"lance.auto_cleanup.interval": "1000"})
`, map[string]any{"path": filepath.Join(h.root, "t.lance")}, nil)
	found := h.advice(h.root)
	if len(found) != 2 || found[0].Index == nil || found[0].Index.Column != "key" {
		t.Fatalf("got %+v", found)
	}
	expectText(t, found[1].Reason, "lance.auto_cleanup", "delete_config_keys")
}
