package main

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestAPanicEndsBySignalAndDumpsNoCore(t *testing.T) {
	if os.Getenv("PANIC_IN_THIS_TEST") != "" {
		os.Args = []string{"lancekeeper", "version"}
		execute()
		go panic("injected")
		select {}
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-c", `ulimit -c "$(ulimit -Hc)"; exec "$0" -test.run "$1"`, self, t.Name())
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "PANIC_IN_THIS_TEST=1", "GOTRACEBACK=")
	out, _ := cmd.CombinedOutput()
	status := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signal() != syscall.SIGABRT || status.CoreDump() || !strings.Contains(string(out), "panic: injected") {
		t.Fatalf("%v\n%.500s", cmd.ProcessState, out)
	}
}
