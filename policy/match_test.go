package policy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"lancekeeper/internal/table"
)

func layOut(t *testing.T, dir string, tables ...string) {
	t.Helper()
	for _, name := range tables {
		err := os.MkdirAll(filepath.Join(dir, name, table.VersionsDir), 0o755)
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestLanceDBsNameExcludesATable(t *testing.T) {
	const spaced = "1a2b3c4d_prod$eu$audit"
	tables := []string{"audit.lance", "audit2.lance", "a_log.lance", "sub/audit.lance", spaced, "old.lance/t.lance"}
	for pattern, want := range map[string][]string{
		"audit":         {"audit.lance", spaced},
		"audit.lance":   {"audit.lance"},
		"*_log":         {"a_log.lance"},
		"**/audit":      {"audit.lance", "sub/audit.lance", spaced},
		"audit?":        {"audit2.lance"},
		"{a_log,old}":   {"a_log.lance", "old.lance/t.lance"},
		"prod$eu$audit": {spaced},
		"prod$*":        {spaced},
		"prod/eu/audit": {spaced},
		"prod":          {spaced},
		"aud":           nil,
	} {
		for _, root := range []string{realDir(t), "s3://bucket/db"} {
			config := mustLoad(t, t.TempDir(), fmt.Sprintf("tables: [{path: %q, exclude: [%q]}]", root, pattern))
			got := slices.DeleteFunc(slices.Clone(tables), func(name string) bool { return config.Covers(root + "/" + name) })
			if !slices.Equal(got, want) {
				t.Errorf("%s in %s excludes %q, want %q", pattern, root, got, want)
			}
		}
	}
}

func TestTheNameOfALinkExcludesItsTarget(t *testing.T) {
	dir := realDir(t)
	layOut(t, dir, "2024/log.lance")
	err := os.Symlink("2024/log.lance", dir+"/audit.lance")
	if err != nil {
		t.Fatal(err)
	}
	if mustLoad(t, dir, "tables: [{path: ., exclude: [audit]}]").Covers(dir + "/2024/log.lance") {
		t.Error("it is covered")
	}
}

func TestAnEntryWithLanceDBsNameOverridesButAddsNoTable(t *testing.T) {
	dir := realDir(t)
	layOut(t, dir, "db/audit.lance", "db/both.lance", "db/both/t.lance", "db/1a2b3c4d_prod$audit", "db/a_log.lance", "db/off.lance")
	for _, c := range []struct{ entry, overridden, warning string }{
		{"db/audit", "db/audit.lance", ""},
		{"db/prod$audit", "db/1a2b3c4d_prod$audit", ""},
		{"db/*_log", "db/a_log.lance", ""},
		{"db/both", "db/both/t.lance", ""},
		{"db/audit/", "", "matches no table"},
		{"db/off", "", "write " + dir + "/db/off.lance"},
	} {
		config := mustLoad(t, dir, fmt.Sprintf("tables: [{path: db, exclude: [off]}, {path: %q, observe_only: true}]", c.entry))
		tables, warnings, err := config.Discover(t.Context())
		warned := (len(warnings) == 0) == (c.warning == "") && strings.Contains(fmt.Sprint(warnings), c.warning)
		if err != nil || len(tables) != 5 || !warned {
			t.Errorf("%s: tables %q, warnings %q: %v", c.entry, tables, warnings, err)
		}
		for _, uri := range tables {
			if config.Rules(uri).ObserveOnly() != (uri == dir+"/"+c.overridden) {
				t.Errorf("%s: wrong rules for %s", c.entry, uri)
			}
		}
	}
	config := mustLoad(t, dir, "tables: [{path: s3://bucket/db/audit}, {path: db/audit}]")
	if config.Covers("s3://bucket/db/audit.lance") || config.Covers(dir+"/db/audit.lance") {
		t.Error("a name alone brought a table under the policy")
	}
}

func TestANameThatBecomesADirectoryGetsAWarning(t *testing.T) {
	dir := realDir(t)
	config := mustLoad(t, dir, "tables: [., {path: audit, cooldown: 1h}]")
	layOut(t, dir, "audit.lance", "audit/t.lance")
	_, warnings, err := config.Discover(t.Context())
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "also the name of "+dir+"/audit.lance") {
		t.Errorf("warnings %q: %v", warnings, err)
	}
}

// allocated is the work of using a policy with n entries on n tables, in bytes.
// To try an entry on a table allocates, as these paths are too long for the stack.
func allocated(t *testing.T, dir string, n int, head, line string) uint64 {
	var text strings.Builder
	text.WriteString(head)
	for i := range n {
		fmt.Fprintf(&text, line+"\n", i)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	config := mustLoad(t, dir, text.String())
	root := dir + "/db"
	if strings.Contains(line, "s3:") {
		root = "s3://a-bucket-with-a-rather-long-name/db"
	} else {
		_, _, err := config.Discover(t.Context())
		_ = fmt.Sprint(err)
	}
	for i := range n {
		uri := fmt.Sprintf("%s/t%04d.lance", root, i)
		config.Covers(uri)
		config.Rules(uri)
		config.MayHold(uri + "-other")
		config.Store(uri).At(uri + "-other")
	}
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestWorkGrowsInStepWithTheEntries(t *testing.T) {
	const few, many = 200, 1600
	dirs := map[int]string{few: realDir(t), many: realDir(t)}
	for n, dir := range dirs {
		for i := range n {
			layOut(t, dir, fmt.Sprintf("db/t%04d.lance", i))
		}
	}
	for name, text := range map[string][2]string{
		"tables":     {"tables:\n", "- db/t%04d.lance"},
		"overrides":  {"tables:\n- db\n", "- {path: db/t%04d, cooldown: 1h}"},
		"globs":      {"tables:\n", "- db/t%04d*"},
		"missing":    {"tables:\n", "- gone/t%04d.lance"},
		"exclusions": {"tables:\n- path: db\n  exclude:\n", "  - t%04d"},
		"S3":         {"tables:\n", "- s3://a-bucket-with-a-rather-long-name/db/t%04d.lance"},
	} {
		small := allocated(t, dirs[few], few, text[0], text[1]) / few
		large := allocated(t, dirs[many], many, text[0], text[1]) / many
		if large > small*3/2 {
			t.Errorf("%s: %d bytes for each of %d entries, but %d for each of %d", name, small, few, large, many)
		}
	}
}
