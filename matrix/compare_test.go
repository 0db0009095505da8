package matrix

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
)

// trial is one client beside one daemon.
type trial struct {
	t      *testing.T
	client client
	driver *driver
	daemon *daemon
	result *result
}

// compare runs a workload alone and beside the daemon, and fails for each answer that differs.
func (r *trial) compare(name string, steps []step) {
	for i, s := range steps {
		if r.client.updatesByScan && s.Op == "update" {
			steps[i].Where = strings.ReplaceAll(s.Where, "id", "id + 0")
		}
	}
	alone := lancetest.TempDir(r.t)
	kept := filepath.Join(r.daemon.root, name)
	want := r.runAlone(alone, steps)
	got := r.runKept(kept, steps)
	var differences []string
	for i, s := range steps {
		difference := differ(want[i], got[i])
		if difference != "" {
			differences = append(differences, fmt.Sprintf("step %d, %s: %s", i, s, difference))
		}
	}
	if len(differences) > 0 {
		r.result.differences += len(differences)
		first := differences[:min(len(differences), 8)]
		r.t.Errorf("%s: %d differences, starting with\n%s", name, len(differences), strings.Join(first, "\n"))
	}
	r.daemon.checkRuns(tableIn(kept))
	r.result.lance = string(latest(r.t, tableIn(alone)).Writer)
	if r.client.tooOld && latest(r.t, tableIn(kept)).Version != latest(r.t, tableIn(alone)).Version {
		r.t.Errorf("%s: the daemon made commits, though no engine fits", name)
	}
	if !r.client.tooOld {
		r.checkCurrent(tableIn(kept))
	}
}

func (r *trial) runAlone(dir string, steps []step) []answer {
	answers := make([]answer, len(steps))
	for i, s := range steps {
		if slices.Contains([]string{opPause, opNudge, opRound, opCurrent}, s.Op) {
			continue
		}
		answers[i] = r.driver.run(dir, s)
		if answers[i].Error != "" || s.finds && len(answers[i].Values) == 0 {
			r.t.Fatalf("step %d, %s, tests nothing, since without the daemon it gives %+v", i, s, answers[i])
		}
	}
	return answers
}

func (r *trial) runKept(dir string, steps []step) []answer {
	uri := tableIn(dir)
	answers := make([]answer, len(steps))
	clientsOwn := map[uint64]bool{}
	for i, s := range steps {
		switch s.Op {
		case opPause:
			r.daemon.settle(uri, time.Time{})
		case opNudge:
			r.daemon.requestRun(uri)
		case opRound:
			r.daemon.round(uri)
		case opCurrent:
			if !r.client.tooOld {
				r.checkCurrent(uri)
			}
		case "index", "optimize":
			before := latest(r.t, uri).Version
			answers[i] = r.driver.run(dir, s)
			for version := latest(r.t, uri).Version; version > before; version-- {
				clientsOwn[version] = true
			}
		default:
			answers[i] = r.driver.run(dir, s)
		}
	}
	r.daemon.settle(uri, time.Time{})
	r.result.add(r.t, uri, clientsOwn)
	return answers
}

// checkCurrent fails unless all of the workload's indices are there, and cover every row.
func (r *trial) checkCurrent(uri string) {
	snapshot := latest(r.t, uri)
	unindexed := snapshot.Summary().UnindexedRows
	if len(snapshot.Indices) != 4 || unindexed > 0 {
		r.t.Errorf("%s has %d of 4 indices, and %d rows unindexed: %s", uri, len(snapshot.Indices), unindexed, r.daemon.decisions(uri))
	}
}

// differ describes how the answer beside the daemon differs from the one without it, or gives "".
func differ(want, got answer) string {
	if want.Error != got.Error {
		return fmt.Sprintf("error %q beside the daemon, and %q without it", got.Error, want.Error)
	}
	if slices.Equal(want.Values, got.Values) {
		return ""
	}
	return fmt.Sprintf("%d values beside the daemon, and %d without it; lost %s, gained %s",
		len(got.Values), len(want.Values), surplus(want.Values, got.Values), surplus(got.Values, want.Values))
}

// surplus names a few of the values that a has more often than b.
func surplus(a, b []string) string {
	counts := map[string]int{}
	for _, value := range b {
		counts[value]++
	}
	var values []string
	for _, value := range a {
		counts[value]--
		if counts[value] < 0 {
			values = append(values, value)
		}
	}
	return fmt.Sprintf("%d %.50q", len(values), values[:min(len(values), 3)])
}
