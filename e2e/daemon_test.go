package e2e

import (
	"encoding/json"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/policy"
)

var small = lancetest.Spec{Rows: 100, Indices: []string{"btree"}}

func TestABurstCausesOneRunAtEachEndOfTheCooldownEvenAcrossARestart(t *testing.T) {
	const cooldown = 8 * time.Second
	h := newHost(t)
	h.setPolicy("triggers: {rescan: off}\nengine: {idle: 1s}\ndefaults: {cooldown: 8s, optimize_indices: {min_unindexed_rows: 1}}")
	tb := h.create("t.lance", small)
	daemon := h.start()
	tb.Append(t, 10)
	daemon.await("step done", 1)
	for range 10 {
		tb.Append(t, 10)
	}
	daemon.stop()
	daemon = h.start()
	h.awaitIndexed(tb.Path)
	eventually(t, "the worker has exited", func() bool { return daemon.count("worker started") == 1 && len(daemon.workers()) == 0 })
	runs := h.runs(policy.OptimizeIndices)
	if len(runs) != 2 || runs[1].Start.Sub(runs[0].End) < cooldown || runs[1].Figures["rows_indexed"] != 100 {
		t.Fatalf("runs: %+v", runs)
	}
	tb.Check(t)
}

func TestAnIdleTableGetsNoWriteAndNoWorker(t *testing.T) {
	h := newHost(t)
	h.setPolicy(quickly + `triggers: {rescan: "@every 1s"}`)
	tb := h.create("t.lance", lancetest.Spec{Rows: 1000, RowsPerFragment: 100, Indices: three})
	tb.Append(t, 10)
	for range 2 {
		h.run(0, "once", "--config", h.policy, "--ignore-cooldown")
	}
	before := lancetest.Files(t, tb.Path)
	daemon := h.start()
	daemon.await("looked", 4)
	if daemon.count("worker started") > 0 || !maps.Equal(before, lancetest.Files(t, tb.Path)) {
		t.Fatal("the idle table cost a worker or a write")
	}
}

func TestARootAloneIsEnoughAndLeavesHistoryAlone(t *testing.T) {
	h := newHost(t)
	tb := h.create("t.lance", small)
	for range 10 {
		tb.Append(t, 200)
	}
	lancetest.Age(t, tb.Path, 365*24*time.Hour)
	before := h.inspect(tb.Path)
	daemon := h.start(h.root)
	h.awaitIndexed(tb.Path)
	daemon.await("looked", 2)
	daemon.stop()
	if after := h.inspect(tb.Path); after.Fragments != 2 || after.Versions != int(after.Version) || after.Version <= before.Version {
		t.Fatalf("%+v became %+v", before, after)
	}
	tb.CheckVersion(t, 2)
	for line := range strings.Lines(daemon.log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
}

func TestReloadAndCommandsBesideTheDaemon(t *testing.T) {
	h := newHost(t)
	h.setPolicy("defaults: {optimize_indices: {enabled: false}}")
	tb := h.create("t.lance", small)
	daemon := h.start()
	reload := func(text, message string) {
		t.Helper()
		times := daemon.count(message)
		h.setPolicy(text)
		must(t, daemon.cmd.Process.Signal(syscall.SIGHUP))
		daemon.await(message, times+1)
	}
	tb.Append(t, 10)
	h.run(0, "optimize-indices", tb.Path)
	tb.Append(t, 10)
	reload(quickly, "policy reloaded")
	h.awaitIndexed(tb.Path)
	if runs := h.runs(policy.OptimizeIndices); len(runs) == 0 || runs[0].Figures["rows_indexed"] != 10 {
		t.Errorf("the command's run is not in the shared history: %+v", runs)
	}

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	for _, bad := range []string{
		"defaults: {observe_only: true, coldown: 1s}",
		"defaults: {observe_only: true}\nstate_dir: elsewhere",
		"defaults: {observe_only: true}\ntriggers: {nats: {embedded: true, url: \"nats://" + taken.Addr().String() + "\"}}",
	} {
		reload(bad, "reload failed")
		tb.Append(t, 10)
		h.awaitIndexed(tb.Path)
	}
	daemon.stop()
	expectText(t, daemon.log(), "policy.yaml:2", "coldown")
	tb.Check(t)
}

func TestSystemdHearsReadinessWatchdogReloadAndStop(t *testing.T) {
	h := newHost(t)
	dir, err := os.MkdirTemp("", "notify") // a socket's path must be short
	must(t, err)
	defer os.RemoveAll(dir)
	socket, err := net.ListenPacket("unixgram", filepath.Join(dir, "socket"))
	must(t, err)
	defer socket.Close()
	expect := func(prefix string) {
		t.Helper()
		must(t, socket.SetDeadline(time.Now().Add(patience)))
		for message := make([]byte, 1024); ; {
			n, _, err := socket.ReadFrom(message)
			must(t, err)
			if strings.HasPrefix(string(message[:n]), prefix) {
				return
			}
		}
	}
	h.env = append(h.env, "NOTIFY_SOCKET="+socket.LocalAddr().String(), "WATCHDOG_USEC=900000")
	daemon := h.start(h.root)
	expect("READY=1")
	expect("WATCHDOG=1")
	must(t, daemon.cmd.Process.Signal(syscall.SIGHUP))
	expect("RELOADING=1")
	expect("READY=1")
	daemon.stop()
	expect("STOPPING=1")
}

func TestAHungWorkerIsKilledAndOtherTablesGoOn(t *testing.T) {
	h := newHost(t)
	h.setPolicy(quickly + "engine: {timeout: 5s}")
	hung, other := h.create("hung.lance", small), h.create("other.lance", small)
	daemon := h.start()
	hung.Append(t, 10)
	daemon.await("step done", 1)
	must(t, syscall.Kill(daemon.workers()[0], syscall.SIGSTOP))
	hung.Append(t, 10)
	daemon.await("starting", 2)
	other.Append(t, 10)
	h.awaitIndexed(other.Path)
	daemon.await("step failed", 1)
	expectText(t, daemon.log(), "engine.timeout")
	hung.Check(t)

	must(t, daemon.cmd.Process.Kill())
	eventually(t, "the worker has died with the daemon", func() bool { return len(daemon.workers()) == 0 })
}
