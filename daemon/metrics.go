package daemon

import (
	"context"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

// labelledTables is how many of the worst tables get series of their own.
const labelledTables = 100

type metrics struct {
	handler    http.Handler
	looks      prometheus.Counter
	reloaded   prometheus.Gauge
	runs       *prometheus.CounterVec
	runSeconds *prometheus.CounterVec
	removed    *prometheus.CounterVec
}

func newMetrics(d *Daemon) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), scraper{d})
	with := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		handler:    promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}),
		looks:      with.NewCounter(prometheus.CounterOpts{Name: "lancekeeper_looks_total", Help: "Looks at a table."}),
		reloaded:   with.NewGauge(prometheus.GaugeOpts{Name: "lancekeeper_policy_loaded", Help: "0 if the last reload failed, else 1."}),
		runs:       counters("lancekeeper_runs_total", "Steps that have ended.", "action", "outcome"),
		runSeconds: counters("lancekeeper_run_seconds_total", "Time spent in steps.", "action"),
		removed:    counters("lancekeeper_removed_bytes_total", "Bytes that were freed.", "action"),
	}
	m.reloaded.Set(1)
	// A series that is born at 1 hides its first increase.
	for _, action := range policy.Actions {
		for _, outcome := range []state.Outcome{state.Succeeded, state.Conflict, state.Failed, state.Cancelled, state.Held} {
			m.runs.WithLabelValues(string(action), string(outcome))
		}
		m.runSeconds.WithLabelValues(string(action))
		if action.Deletes() {
			m.removed.WithLabelValues(string(action))
		}
	}
	return m
}

func (m *metrics) count(run state.Run) {
	action := string(run.Action)
	m.runs.WithLabelValues(action, string(run.Outcome)).Inc()
	m.runSeconds.WithLabelValues(action).Add(max(run.End.Sub(run.Start).Seconds(), 0))
	bytes := run.Figures[state.BytesFreed]
	if bytes > 0 {
		m.removed.WithLabelValues(action).Add(float64(bytes))
	}
}

// scraper reads the daemon at each scrape, so a table that is gone leaves no series.
type scraper struct{ *Daemon }

// Describe names nothing, which makes the collector an unchecked one.
func (scraper) Describe(chan<- *prometheus.Desc) {}

func (s scraper) Collect(out chan<- prometheus.Metric) {
	emit := func(name, help string, value float64, labels prometheus.Labels) {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		if metric, err := prometheus.NewConstMetric(prometheus.NewDesc(name, help, nil, labels), kind, value); err == nil {
			out <- metric
		}
	}
	status := control(s).Status(context.Background(), api.Filter{Limit: labelledTables})
	emit("lancekeeper_build_info", "The release, as a label.", 1, prometheus.Labels{"version": status.Version})
	emit("lancekeeper_paused", "1 while all tables are paused.", oneIf(status.Paused), nil)
	emit("lancekeeper_rescan_ok", "0 if the last search for tables met an error, else 1.", oneIf(s.scanProblem.Load() == nil), nil)
	totals := func(prefix, whose string, t api.Totals, labels prometheus.Labels) {
		emit(prefix+"written_bytes_total", "Bytes that upkeep has written to "+whose+", across restarts.", float64(t.WrittenBytes), labels)
		emit(prefix+"freed_bytes_total", "Bytes that upkeep has removed from "+whose+", across restarts.", float64(t.FreedBytes), labels)
		emit(prefix+"cpu_seconds_total", "CPU time of the steps on "+whose+", across restarts.", t.CPUSeconds, labels)
		if !t.Measured.IsZero() || labels == nil {
			emit(prefix+"disk_bytes", "Size of the local files of "+whose+".", float64(t.DiskBytes), labels)
			emit(prefix+"reclaimable_bytes", "The part of that which prune and sweep may remove.", float64(t.ReclaimableBytes), labels)
		}
	}
	totals("lancekeeper_", "all tables", status.Totals, nil)
	for state, count := range status.Counts {
		emit("lancekeeper_tables", "Tables in each state.", float64(count), prometheus.Labels{"state": string(state)})
	}
	for result, count := range map[string]int64{"accepted": s.accepted.Load(), "dropped": s.dropped.Load(), "invalid": s.invalid.Load()} {
		emit("lancekeeper_events_total", "Commit events by NATS or HTTP.", float64(count), prometheus.Labels{"result": result})
	}
	count, longest := s.queue.overdue()
	withWork, longestWithWork := s.turns.overdue()
	emit("lancekeeper_queue_tables", "Tables that wait for a look or a worker.", float64(count+withWork), nil)
	emit("lancekeeper_queue_wait_seconds", "How long the first of them has waited.", max(longest, longestWithWork).Seconds(), nil)
	if s.member != nil {
		emit("lancekeeper_cluster_ok", "0 while the cluster holds work back.", oneIf(s.clusterProblems() == nil), nil)
		emit("lancekeeper_cluster_replicas", "Replicas that this one knows of.", float64(len(s.member.Replicas())), nil)
	}
	n := s.nats.Load()
	if s.config().NATS.URL != "" {
		emit("lancekeeper_nats_connected", "1 while commit events can arrive by NATS.", oneIf(n != nil && n.Connected()), nil)
	}
	for _, t := range status.Tables {
		labels := prometheus.Labels{"table": strings.ToValidUTF8(t.URI, "\uFFFD")}
		emit("lancekeeper_table_unindexed_rows", "Rows that the table's worst index lacks.", float64(t.UnindexedRows), labels)
		emit("lancekeeper_table_fragments", "Fragments of the latest version.", float64(t.Fragments), labels)
		emit("lancekeeper_table_versions", "Retained versions.", float64(t.Versions), labels)
		emit("lancekeeper_table_live_bytes", "Size of the latest version's data and indices.", float64(t.Bytes), labels)
		totals("lancekeeper_table_", "the table", t.Totals, labels)
		labels["state"] = string(t.State)
		emit("lancekeeper_table_state", "1, with the table's state as a label.", 1, labels)
	}
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
