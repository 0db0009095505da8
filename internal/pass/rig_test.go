package pass

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

const day = 24 * time.Hour

// sharedEngine spares each test the start of a worker.
var sharedEngine = engine.New(engine.Options{Timeout: 5 * time.Minute, Idle: time.Minute}, zap.NewNop())

func TestMain(m *testing.M) {
	status := m.Run()
	sharedEngine.Close()
	os.Exit(status)
}

// rig is a real table with a real engine and state store, and a clock that can
// be moved ahead.
type rig struct {
	*lancetest.Table
	t      *testing.T
	runner *Runner
	ahead  time.Duration
	// former is the last whole report, which a daemon keeps too.
	former Report
}

// newRig takes the body of the policy's defaults.
func newRig(t *testing.T, tb *lancetest.Table, defaults string) *rig {
	t.Helper()
	memory, err := state.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { memory.Close() })
	r := &rig{Table: tb, t: t, runner: &Runner{State: memory, Engine: sharedEngine, Log: zap.NewNop()}}
	r.setPolicy(defaults)
	return r
}

func create(t *testing.T, spec lancetest.Spec, defaults string) *rig {
	t.Helper()
	return newRig(t, lancetest.Lance(t).Create(t, tablePath(t), spec), defaults)
}

func tablePath(t *testing.T) string { return filepath.Join(lancetest.TempDir(t), "t.lance") }

// onDiskAndClouds gives a test a place for a table, and the start of the defaults that reach it.
func onDiskAndClouds(t *testing.T, test func(t *testing.T, uri, defaults string)) {
	t.Run("local", func(t *testing.T) { test(t, tablePath(t), "") })
	lancetest.OnClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		server := cloud.Start(t)
		test(t, server.URI("db/t.lance"), "storage_options: "+server.YAML()+", ")
	})
}

// nextSecond sets the files that follow apart from those before, as a bucket's times are whole seconds.
func (r *rig) nextSecond() {
	if store.Remote(r.Path) {
		time.Sleep(time.Second)
	}
}

func (r *rig) setPolicy(defaults string) {
	r.t.Helper()
	file := filepath.Join(r.t.TempDir(), "policy.yaml")
	if !strings.Contains(defaults, "stale_handles") { // every table here was made a moment ago
		defaults = "stale_handles: false, " + defaults
	}
	if err := os.WriteFile(file, []byte("defaults: {"+defaults+"}"), 0o600); err != nil {
		r.t.Fatal(err)
	}
	config, err := policy.Load(file, []string{store.Parent(r.Path)})
	if err != nil {
		r.t.Fatal(err)
	}
	r.runner = &Runner{Config: config, State: r.runner.State, Engine: r.runner.Engine, Log: zap.NewNop()}
	r.runner.Now = func() time.Time { return time.Now().Add(r.ahead) }
}

func (r *rig) rules() *policy.Rules { return r.runner.Config.Rules(r.Path) }

func (r *rig) try(rules *policy.Rules) Report {
	r.t.Helper()
	report, err := r.runner.Run(r.t.Context(), r.Path, rules)
	if err != nil {
		r.t.Fatal(err)
	}
	if report.Unchanged {
		r.former.Looking = 0
		return r.former
	}
	r.former = report
	return report
}

// pass does what is due, and expects every step to succeed.
func (r *rig) pass() Report {
	r.t.Helper()
	return r.succeeded(r.try(r.rules()))
}

func (r *rig) succeeded(report Report) Report {
	r.t.Helper()
	for _, run := range report.Runs {
		if run.Outcome != state.Succeeded {
			r.t.Fatalf("%s: %s: %s", run.Action, run.Outcome, run.Error)
		}
	}
	return report
}

// now is a single action. Flags are key, value, key, value.
func (r *rig) now(action policy.Action, flags ...string) Report {
	r.t.Helper()
	rules, values := r.rules(), map[string]string{}
	for pair := range slices.Chunk(flags, 2) {
		values[pair[0]] = pair[1]
	}
	if err := rules.Now(action, values); err != nil {
		r.t.Fatal(err)
	}
	r.runner.Forget(r.Path)
	defer r.runner.Forget(r.Path)
	return r.succeeded(r.try(rules))
}

func (r *rig) snapshot() *table.Snapshot {
	r.t.Helper()
	snap, err := table.Open(r.runner.Config.Store(r.Path)).Read(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	return snap
}

func (r *rig) segments() (ids []string) {
	for _, x := range r.snapshot().Indices {
		for _, s := range x.Segments {
			ids = append(ids, x.Name+"/"+s.UUID.String())
		}
	}
	slices.Sort(ids)
	return ids
}

func (r *rig) versions() (numbers []uint64) {
	for _, v := range r.snapshot().Versions {
		numbers = append(numbers, v.Number)
	}
	return numbers
}

func (r *rig) expectRuns(report Report, want ...policy.Action) {
	r.t.Helper()
	var got []policy.Action
	for _, run := range report.Runs {
		got = append(got, run.Action)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("ran %v, want %v\nruns: %+v\nplan: %+v", got, want, report.Runs, report.Plan)
	}
}

func expectAlert(t *testing.T, report Report, parts ...string) {
	t.Helper()
	alerts := strings.Join(report.Alerts(), "\n")
	for _, part := range parts {
		if !strings.Contains(alerts, part) {
			t.Fatalf("no alert says %q:\n%s\nplan: %+v", part, alerts, report.Plan)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
