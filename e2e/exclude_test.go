package e2e

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"lancekeeper/internal/lancetest"
)

const inNamespace = `
import lancedb, pyarrow
db = lancedb.connect(path)
db.create_namespace(["prod"])
table = db.create_table("orders", pyarrow.table({"id": [0]}), namespace_path=["prod"])
for i in range(1, 40):
    table.add(pyarrow.table({"id": [i]}))
`

func TestLanceDBsNamesExcludeAndAPatternWithoutAMatchIsReported(t *testing.T) {
	s3 := lancetest.S3.Start(t)
	client := lancetest.LanceDB(t, "0.40.0")
	for _, place := range []string{"local", "S3"} {
		t.Run(place, func(t *testing.T) {
			h := newHost(t)
			root, dir, options := h.root, h.root, ""
			if place == "S3" {
				root = s3.URI("db")
				dir = s3.Dir(root)
				options = ", storage_options: " + s3.YAML()
			}
			client.Call(t, inNamespace, map[string]any{"path": root}, nil)
			client.Create(t, root+"/audit.lance", small).Append(t, 10)
			client.Create(t, root+"/scratch/t.lance", small).Append(t, 10)
			text := "listen: off\ntables:\n- {path: %q%s,\n   exclude: [audit, 'prod$ord*', scratch/**, scratch/t, adit]}\n"
			must(t, os.WriteFile(h.policy, fmt.Appendf(nil, text, root, options), 0o600))

			before := lancetest.Files(t, dir)
			said := map[string]string{}
			for _, name := range []string{"check", "plan", "once"} {
				_, said[name] = h.run(0, name, "--config", h.policy)
			}
			daemon := h.start()
			daemon.stop()
			said["run"] = daemon.log()
			for name, text := range said {
				if strings.Count(text, "matches no table") != 1 || !strings.Contains(text, `"adit`) ||
					!strings.Contains(text, "policy.yaml:4") {
					t.Errorf("%s should warn of adit alone:\n%s", name, text)
				}
			}
			if !maps.Equal(before, lancetest.Files(t, dir)) {
				t.Error("an excluded table was written")
			}
		})
	}
}
