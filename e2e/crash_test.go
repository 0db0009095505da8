package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestOnlyABadPolicyEndsInAWayThatIsNotRestarted(t *testing.T) {
	for _, unit := range []string{"lancekeeper.service", "lancekeeper@.service"} {
		text, err := os.ReadFile("../systemd/" + unit)
		must(t, err)
		expectText(t, string(text), "\nRestart=on-failure\n", "\nRestartPreventExitStatus=2\n")
	}
	h := newHost(t)
	h.setPolicy("no_such_key: 1")
	h.run(2, "run", "--config", h.policy)

	h.setPolicy("")
	daemon := h.start()
	must(t, daemon.cmd.Process.Signal(syscall.SIGABRT)) // as the watchdog does
	_ = daemon.cmd.Wait()
	status := daemon.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signal() != syscall.SIGABRT || status.CoreDump() || !strings.Contains(daemon.log(), "goroutine ") {
		t.Fatalf("it ended with %v, or without its stacks", daemon.cmd.ProcessState)
	}
}
