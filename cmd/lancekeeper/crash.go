package main

import (
	"os"
	"runtime/debug"
	"syscall"
)

// crashBySignal makes a panic, or the SIGABRT of systemd's watchdog, end us by
// that signal. Go would exit with status 2, which stands for a bad policy and is not restarted.
func crashBySignal() {
	if os.Getenv("GOTRACEBACK") == "crash" { // a person has asked for a core dump
		return
	}
	debug.SetTraceback("crash")
	// A core dump would hold secrets. Linux ignores a limit of 0 where dumps go to a program, but not one of 1.
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_CORE, &limit)
	limit.Cur = min(1, limit.Max)
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &limit)
}
