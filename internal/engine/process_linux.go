package engine

import (
	"fmt"
	"os"
	"syscall"
)

// childAttributes keeps the terminal's Ctrl-C from reaching the child before we
// have decided what to do, and takes the child with us if we are killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// residentBytes is 0 for a process that is gone.
func residentBytes(pid int) int64 {
	var size, resident int64
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	_, _ = fmt.Sscan(string(statm), &size, &resident)
	return resident * int64(os.Getpagesize())
}

// writtenBytes counts all that a process has passed to write calls.
func writtenBytes(pid int) (written int64) {
	var read int64
	counts, _ := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid))
	_, _ = fmt.Sscanf(string(counts), "rchar: %d\nwchar: %d", &read, &written)
	return written
}
