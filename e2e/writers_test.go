package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"lancekeeper/events"
	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
	"lancekeeper/triggers"
)

// natsOnly is a policy under which nothing but an event leads to a table.
func natsOnly(url string, login natsLogin) string {
	keys := natsLogin{"url": url}
	maps.Copy(keys, login)
	text, _ := json.Marshal(keys)
	return "listen: off\ntriggers: {filesystem: false, rescan: off, nats: " + string(text) + "}\n"
}

func TestWritersTriggerUpkeepUnderEveryLogin(t *testing.T) {
	kit := newPythonKit(t)
	goWriter, fromWheel, fromGit := buildGoWriter(t), kit.installFromWheel(t), kit.installFromGit(t)
	script, err := filepath.Abs("testdata/python_writer.py")
	must(t, err)

	for name, setUp := range natsLogins {
		t.Run(name, func(t *testing.T) {
			h, options := newHost(t), &server.Options{}
			right, wrong := setUp(t, options)
			url := startBroker(t, options)
			write := func(login natsLogin, site string, argv ...string) string {
				text, _ := json.Marshal(login)
				cmd := exec.Command(argv[0], argv[1:]...)
				cmd.Dir, cmd.Env = h.root, append(os.Environ(), "NATS_URL="+url, "LOGIN="+string(text), "PYTHONPATH="+site)
				out, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("%v: %v\n%s", argv, err, out)
				}
				return string(out)
			}

			// A refused login is explained, and the write stands.
			h.setPolicy(natsOnly(url, wrong))
			_, said := h.run(1, "notify", h.root, "--config", h.policy)
			expectText(t, said, url)
			warned := write(wrong, fromWheel, lancetest.Python(t), script, "../refused.lance")
			expectText(t, warned, "cannot announce commits", url)

			h.setPolicy(natsOnly(url, right))
			config, err := policy.Load(h.policy, nil)
			must(t, err)
			conn, err := triggers.Connect(triggers.NATSOptions(config.NATS))
			must(t, err)
			defer conn.Close()
			outcomes, err := conn.SubscribeSync("lance.maintenance.compact")
			must(t, err)
			must(t, conn.Flush())
			daemon := h.start()
			daemon.await("listening for commit events", 1)

			untidy := lancetest.Spec{Rows: 90, RowsPerFragment: 10}
			silent, want := h.create("silent.lance", untidy), []string{"go.lance", "notify.lance", "wheel.lance"}
			write(right, "", goWriter, h.create("go.lance", untidy).Path)
			h.run(0, "notify", h.create("notify.lance", untidy).Path, "--config", h.policy)
			write(right, fromWheel, lancetest.Python(t), script, "wheel.lance")
			if name == "credentials" { // the login that needs the most of what the package declares
				write(right, fromGit, lancetest.Python(t), script, "git.lance")
				want = append(want, "git.lance")
			}
			for deadline := time.Now().Add(patience); len(want) > 0; {
				message, err := outcomes.NextMsg(time.Until(deadline))
				if err != nil {
					t.Fatalf("no upkeep of %v: %v", want, err)
				}
				var outcome events.Outcome
				must(t, json.Unmarshal(message.Data, &outcome))
				if got := h.inspect(outcome.URI); outcome.Outcome != "ok" || got.Fragments != 1 || got.Rows != 90 {
					t.Errorf("outcome %+v left %+v", outcome, got)
				}
				want = slices.DeleteFunc(want, func(name string) bool { return filepath.Join(h.root, name) == outcome.URI })
			}
			daemon.stop()
			if h.inspect(silent.Path).Fragments != 9 {
				t.Error("a table was maintained without an event, so this test shows nothing")
			}
			if all := said + warned + daemon.log(); strings.Contains(all, "hunter2") {
				t.Errorf("a secret was shown:\n%s", all)
			}
		})
	}
}

func TestThePythonClient(t *testing.T) {
	url := startBroker(t, &server.Options{Users: []*server.User{
		{Username: "app", Password: "hunter2/@"},
		{Username: "reader", Password: "hunter2",
			Permissions: &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{">"}}}},
	}})
	env := append(newPythonKit(t).sourceEnv(t), "TEST_NATS_URL="+url)
	must(t, command(pythonClient, env, lancetest.LanceDB(t, "0.40.0").Python(), "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests"))
}

// distributedWrite runs the example, and holds its commit back until its input ends.
const distributedWrite = `
import sys, distributed_write as example
commit = example.commit
def held(*args):
    print("staged", flush=True)
    sys.stdin.read()
    commit(*args)
example.commit = held
example.main(sys.argv[1])
`

func TestADistributedWriteOutlastsUpkeep(t *testing.T) {
	h := newHost(t)
	url := "nats://" + freeAddress(t)
	h.setPolicy(natsOnly(url, natsLogin{"embedded": true, "token": "hunter2"}) + `defaults:
  cooldown: 1s
  prune: {keep: 1s, keep_versions: 1, cooldown: 1s, allow_short_retention: true}
  sweep: {empty_after: 1s, cooldown: 1s, allow_short_retention: true}
`)
	daemon := h.start()
	path := filepath.Join(h.root, "events.lance")
	python := func(code string) {
		t.Helper()
		lancetest.Lance(t).Call(t, "import lance, pyarrow as pa\n"+code, map[string]any{"uri": path}, nil)
	}
	python(`
def rows(lo, hi): return pa.table({"id": range(lo, hi), "text": [f"row {i}" for i in range(lo, hi)]})
lance.write_dataset(rows(0, 100), uri).create_scalar_index("id", "BTREE")
lance.write_dataset(rows(100, 1100), uri, mode="append", max_rows_per_file=100)`)
	readVersion := h.inspect(path).Version

	examples, err := filepath.Abs("../examples")
	must(t, err)
	lancetest.Files(t, examples)
	driver := exec.Command(lancetest.Python(t), "-c", distributedWrite, path)
	driver.Env = slices.Concat(os.Environ(), newPythonKit(t).sourceEnv(t, examples),
		[]string{"NATS_URL=" + strings.Replace(url, "//", "//hunter2@", 1)})
	output := &process{t: t}
	driver.Stdout, driver.Stderr = output, output
	release, err := driver.StdinPipe()
	must(t, err)
	must(t, driver.Start())
	t.Cleanup(func() { _ = driver.Process.Kill() })
	eventually(t, "the fragments are staged", func() bool {
		if strings.Contains(output.log(), "Traceback") {
			t.Fatal(output.log())
		}
		return strings.Contains(output.log(), "staged")
	})

	// Staging has taken a day, and left the sweep something to do.
	lancetest.Age(t, path+"/data", 24*time.Hour)
	husk := path + "/_indices/7d1c1f0e-5b0a-4c57-9a55-0f6f3c1d2e4b"
	must(t, os.Mkdir(husk, 0o755))
	lancetest.Age(t, husk, time.Hour)
	h.run(0, "notify", path, "--config", h.policy)
	eventually(t, "upkeep has pruned every earlier version, and swept", func() bool {
		got := h.inspect(path)
		_, err := os.Stat(husk)
		return os.IsNotExist(err) && got.Version > readVersion && got.Versions == 1 && got.UnindexedRows == 0
	})
	for _, action := range []policy.Action{policy.Compact, policy.OptimizeIndices, policy.Prune, policy.Sweep} {
		eventually(t, fmt.Sprint(action, " is on record"), func() bool { return len(h.runs(action)) > 0 })
	}

	release.Close()
	if err := driver.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, output.log())
	}
	h.awaitIndexed(path)
	daemon.stop()
	python(`
for use_index in (True, False):
    found = lance.dataset(uri).scanner(filter="id >= 7", use_scalar_index=use_index).to_table().sort_by("id")
    assert found.to_pylist() == [{"id": i, "text": f"row {i}"} for i in range(7, 2100)]`)
	if daemon.count("step failed") > 0 {
		t.Error("a step failed")
	}
}
