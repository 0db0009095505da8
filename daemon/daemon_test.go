package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testConfig has no tables, and so needs no engine.
func testConfig(t *testing.T) *policy.Config {
	config, err := policy.Load("", []string{lancetest.TempDir(t)})
	must(t, err)
	config.StateDir, config.HTTP = t.TempDir(), policy.HTTP{}
	return config
}

func runDaemon(t *testing.T, config *policy.Config, log *zap.Logger) *Daemon {
	t.Helper()
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	d, err := Start(ctx, Options{Config: config, Log: log})
	if err != nil {
		stop()
		t.Fatal(err)
	}
	go func() { d.Run(ctx); close(done) }()
	t.Cleanup(func() { stop(); <-done })
	for deadline := time.Now().Add(time.Minute); !d.ready.Load(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the daemon did not become ready")
		}
	}
	return d
}

func scrape(d *Daemon) string {
	page := httptest.NewRecorder()
	d.metrics.handler.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return page.Body.String()
}

func TestATakenPortIsFatalOnlyIfItWasChosen(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	config := testConfig(t)
	config.HTTP = policy.HTTP{Listen: taken.Addr().String(), Chosen: true}
	if _, err := Start(t.Context(), Options{Config: config, Log: zap.NewNop()}); !errors.Is(err, api.ErrTaken) {
		t.Fatalf("got %v", err)
	}
	config.HTTP.Chosen = false
	core, logs := observer.New(zap.WarnLevel)
	runDaemon(t, config, zap.New(core))
	if !strings.Contains(fmt.Sprint(logs.All()[0].ContextMap()), taken.Addr().String()+" is taken") {
		t.Fatalf("warnings: %v", logs.All())
	}
}

func TestAlertsDashboardAndManualNameOnlyMetricsThatAreServed(t *testing.T) {
	config := testConfig(t)
	config.NATS.URL, config.NATS.Embedded = "nats://127.0.0.1:0", true
	config.Cluster = policy.Cluster{Name: "test", Lease: time.Minute}
	d := runDaemon(t, config, zap.NewNop())
	for i := range 3 * labelledTables {
		d.statuses.edit(fmt.Sprint("/t", i), func(s *tableStatus) { s.summary.UnindexedRows = int64(i) })
	}
	d.statuses.edit("/held \"\xff\n", func(s *tableStatus) { s.held = "a check failed" })
	d.statuses.edit("/unhealthy", func(s *tableStatus) {
		s.alerts = []string{"unreadable"}
		s.measured = state.Sample{Time: time.Now(), DiskBytes: 1}
	})
	served := scrape(d)
	if n := strings.Count(served, "\nlancekeeper_table_fragments{"); n != labelledTables || !strings.Contains(served, `"/t299"`) {
		t.Errorf("%d tables have series, or not the worst", n)
	}

	text, err := os.ReadFile(filepath.Join("..", "configs", "alerts.yaml"))
	must(t, err)
	var file struct {
		Groups []struct{ Rules []struct{ Expr string } }
	}
	must(t, yaml.Unmarshal(text, &file))
	selector := regexp.MustCompile(`lancekeeper_\w+(\{[^}]*)?`)
	checked := 0
	for _, rule := range file.Groups[0].Rules {
		for _, series := range selector.FindAllString(rule.Expr, -1) {
			if checked++; !regexp.MustCompile(`\n` + regexp.QuoteMeta(series) + `[ ,}]`).MatchString(served) {
				t.Errorf("an alert uses %s, which is not served", series)
			}
		}
	}
	if checked == 0 {
		t.Error("no alert was checked")
	}

	expectDashboardIsServed(t, served)

	manual, err := os.ReadFile(filepath.Join("..", "docs", "operating.md"))
	must(t, err)
	names := regexp.MustCompile(`lancekeeper_\w+`)
	for _, name := range names.FindAllString(string(manual), -1) {
		if !strings.Contains(served, "# TYPE "+name+" ") {
			t.Errorf("the manual has %s, which is not served", name)
		}
	}
	for _, name := range names.FindAllString(served, -1) {
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("the manual lacks %s", name)
		}
	}
}

func expectDashboardIsServed(t *testing.T, served string) {
	text, err := os.ReadFile(filepath.Join("..", "configs", "grafana.json"))
	must(t, err)
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	must(t, json.Unmarshal(text, &dashboard))
	if len(dashboard.Panels) == 0 {
		t.Error("the dashboard has no panels")
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			name := regexp.MustCompile(`lancekeeper_\w+`).FindString(target.Expr)
			series := regexp.MustCompile(`\n` + name + `[ {].*`).FindString(served)
			if name == "" || series == "" {
				t.Errorf("%q asks for %s, which is not served", panel.Title, target.Expr)
			}
			for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				if !strings.Contains(series, label[1]+"=") {
					t.Errorf("%q names the label %s, which %s lacks", panel.Title, label[1], name)
				}
			}
		}
	}
}
