package policy_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"lancekeeper/internal/plan"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// behaviour is the values of some rules. It leaves out the lines that they come from.
func behaviour(rules *policy.Rules) []string {
	values := []string{fmt.Sprintf("%+v", rules.ActionSettings)}
	for _, action := range policy.Actions {
		values = append(values, fmt.Sprint(action, rules.Enabled(action), rules.Cooldown(action)))
	}
	return values
}

func TestFilesAsPeopleSaveThemMeanTheSame(t *testing.T) {
	dir := realDir(t)
	t.Setenv("HOME", dir)
	t.Setenv("TABLES", dir+"/déjà vu")
	uri := dir + "/déjà vu/t.lance"
	if err := errors.Join(os.MkdirAll(uri, 0o755), os.Symlink("déjà vu", dir+"/link")); err != nil {
		t.Fatal(err)
	}
	const rest = "    cooldown: 90m\n    compact: {deleted_ratio: 0.12, target_size: 512000000B, enabled: true}\n    prune: {keep: 336h}\n"
	at := func(path string) string { return "tables:\n  - path: " + path + "\n" + rest }
	clean := at(dir + "/déjà vu")
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		return text
	}
	want := behaviour(mustLoad(t, dir, clean).Rules(uri))
	if slices.Equal(want, behaviour(rulesOf(t, ""))) {
		t.Fatal("the sample policy changes nothing")
	}
	for name, text := range map[string]string{
		"BOM":              "\ufeff" + clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16 LE":        utf16(unicode.LittleEndian),
		"UTF-16 BE":        utf16(unicode.BigEndian),
		"document markers": "%YAML 1.2\n---\n" + clean + "...\n",
		"no last newline":  strings.TrimSpace(clean),
		"other units": strings.NewReplacer("90m", "1.5h", "0.12", "12%", "512000000B", "512MB", "true", "yes", "336h",
			"14d").Replace(clean),
		"anchors":        "x-slow: &slow\n" + rest + "tables:\n  - <<: *slow\n    path: déjà vu\n",
		"defaults":       "defaults:\n" + rest + "tables: [déjà vu]\n",
		"home":           at("~/déjà vu"),
		"relative":       at("./x/../déjà vu"),
		"trailing slash": at("déjà vu//"),
		"file URI":       at("file://" + dir + "/d%C3%A9j%C3%A0%20vu"),
		"symbolic link":  at("link"),
		"glob":           at(`"link/*.lance"`),
		"variable":       at("${TABLES}"),
	} {
		t.Run(name, func(t *testing.T) {
			config := mustLoad(t, dir, text)
			if got := behaviour(config.Rules(uri)); !config.Covers(uri) || !slices.Equal(got, want) {
				t.Errorf("covered: %t\n got %q\nwant %q", config.Covers(uri), got, want)
			}
		})
	}
}

func TestEveryMistakeIsReportedAtOnceWithItsLine(t *testing.T) {
	lines := [][2]string{
		{"version: 2", "reads version 1"},
		{"wrokers: 2", `did you mean "workers"`},
		{"timezone: Mars/Olympus", "not a time zone"},
		{"listen: 0.0.0.0:9475", "token_file"},
		{"state_dir: ${NOT_SET_ANYWHERE}", "not set"},
		{"defaults:", ""},
		{"  cooldown: 60", "write 60s"},
		{"  compact: false", "{enabled: false}"},
		{"  prune: {keep: 1m}", "allow_short_retention"},
		{"  remap: {max_delay: ~}", "has no value"},
		{`  sweep: {window: "25:00-26:00"}`, "not a window"},
		{`  optimize_indices: {schedule: "daily"}`, "not a schedule"},
		{"tables:", ""},
		{"  - path: oss://bucket", "oss://"},
		{"  - cooldown: 1s", "needs one path"},
		{"  - path: /a", ""},
		{"    path: /b", "already set"},
		{"    oldest_client: lancedb", "not a Lance release"},
	}
	var text string
	for _, line := range lines {
		text += line[0] + "\n"
	}
	_, err := loadIn(t, t.TempDir(), text)
	problems, _ := errors.AsType[policy.Problems](err)
	for i, line := range lines {
		at := slices.IndexFunc(problems, func(p policy.Problem) bool { return p.Line == i+1 })
		if (at >= 0) != (line[1] != "") || at >= 0 && !strings.Contains(problems[at].Text, line[1]) {
			t.Errorf("line %d should get %q; the problems are\n%v", i+1, line[1], err)
		}
	}
}

var refused = map[string]string{
	"":                                    "no tables",
	"tables: /srv":                        "must be a list",
	"tables:\n\t- /srv":                   "not valid YAML",
	"workers:\u00a02\ntables: [/a]":       "not valid YAML",
	"```yaml\ntables: [/a]\n```":          "not valid YAML",
	"tables: [/a]\n---\ntables: [/b]":     "second YAML document",
	"tables: [/caf\xe9]":                  "save it as UTF-8",
	"#" + strings.Repeat("x", 1<<20):      "over 1.0 MiB",
	"tables: " + strings.Repeat("[", 1e5): "nested more than",
	strings.Repeat("a: 1\n", 5000):        "more than 1000 keys",
	aliasBomb():                           "fewer aliases",
}

func aliasBomb() string {
	text := "x-a: &a [1, 1, 1, 1, 1, 1, 1, 1, 1]\n"
	for c := 'b'; c <= 'z'; c++ {
		text += "x-" + string(c) + ": &" + string(c) + " [" + strings.Repeat("*"+string(c-1)+", ", 8) + "1]\n"
	}
	return text + "tables: *z"
}

func TestUnusableFilesNameTheCause(t *testing.T) {
	for text, want := range refused {
		if _, err := loadIn(t, t.TempDir(), text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestProblemsRepeatNoSecret(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	for _, text := range []string{
		"triggers: {nats: {url: 'http://me:hunter2@host'}}",
		"triggers: {nats: {url: nats://host, password=hunter2}}",
		"triggers: {nats: {url: nats://host, password: a,hunter2}}",
		"triggers: {nats: {password: hunter2\n",
		`defaults: {cooldown: "${SECRET}"}`,
		`defaults: {storage_options: hunter2}`,
		`defaults: {compact: {schedule: "0 0 * * ${SECRET}"}}`,
	} {
		if _, err := loadIn(t, t.TempDir(), "tables: [/t]\n"+text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestLaterEntriesOverrideKeyByKey(t *testing.T) {
	config := mustLoad(t, t.TempDir(), `
defaults: {cooldown: 5m, prune: {keep: 30d}}
tables:
  - {path: /srv, exclude: ["scratch/**"], compact: {deleted_ratio: 0.5}}
  - {path: /srv/docs.lance, cooldown: 7m}
  - {path: "/srv/**", prune: {keep: 2d}}
  - {path: /srv/scratch/kept.lance}`)
	for uri, same := range map[string]string{
		"/srv/docs.lance":  "cooldown: 7m, prune: {keep: 2d}, compact: {deleted_ratio: 0.5}",
		"/srv/docs.lance2": "cooldown: 5m, prune: {keep: 2d}, compact: {deleted_ratio: 0.5}",
	} {
		if got, want := behaviour(config.Rules(uri)), behaviour(rulesOf(t, same)); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", uri, got, want)
		}
	}
	for uri, want := range map[string]bool{"/srv/a/b.lance": true, "/srv/scratch/x.lance": false, "/srv/scratch/kept.lance": true,
		"/srv2/a.lance": false} {
		if config.Covers(uri) != want {
			t.Errorf("%s: covered should be %t", uri, want)
		}
	}
}

func TestAnEntryThatMatchesNoTableGetsAWarning(t *testing.T) {
	dir := realDir(t)
	if err := os.MkdirAll(filepath.Join(dir, "docs.lance", table.VersionsDir), 0o755); err != nil {
		t.Fatal(err)
	}
	tables, warnings, err := mustLoad(t, dir, "tables:\n  - .\n  - {path: dcos.lance, prune: {keep: 90d}}").Discover(t.Context())
	if err != nil || len(tables) != 1 || len(warnings) != 1 || !strings.Contains(warnings[0], "policy.yaml:3") {
		t.Errorf("tables %q, warnings %q, error %v", tables, warnings, err)
	}
}

func TestTheExamplesLoadAndTheFullOneShowsTheBuiltInValues(t *testing.T) {
	builtIn, err := policy.Load("", nil)
	if err != nil {
		t.Fatal(err)
	}
	const uri = "/srv/lance/any.lance"
	for _, name := range []string{"minimal", "full"} {
		config, err := policy.Load("../configs/"+name+".yaml", nil)
		if err != nil {
			t.Fatal(err)
		}
		rules := config.Rules(uri)
		if !config.Covers(uri) || rules.KeepIsSet() || !slices.Equal(behaviour(rules), behaviour(rulesOf(t, "oldest_client: 13"))) {
			t.Errorf("%s: %q", name, behaviour(rules))
		}
		if !reflect.DeepEqual(config.Engine, builtIn.Engine) || config.MinFree != builtIn.MinFree || config.Workers != builtIn.Workers {
			t.Errorf("%s: %+v", name, config)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for text := range refused {
		f.Add([]byte(text[:min(len(text), 2000)]))
	}
	full, err := os.ReadFile("../configs/full.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(full)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		config, err := loadIn(t, dir, string(data))
		if problems, _ := errors.AsType[policy.Problems](err); err != nil && len(problems) == 0 {
			t.Fatalf("an error without problems: %v", err)
		} else if err != nil {
			return
		}
		for _, root := range config.Roots() {
			rules := config.Rules(root + "/t.lance")
			snap := &table.Snapshot{Versions: []table.Version{{Number: 1}}}
			snap.Fragments = []table.Fragment{{ID: 0, Rows: 10}, {ID: 1, Rows: 10, Deleted: 5}}
			decided := plan.Decide(plan.Input{
				Table: snap, History: &plan.History{}, Settings: &rules.Settings, Engine: "15.0.0", Now: time.Now(),
			})
			if len(decided.Decisions) != len(policy.Actions) {
				t.Fatalf("the rules give %+v", decided)
			}
		}
	})
}
