package torture

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"lancekeeper/internal/engine"
	"lancekeeper/policy"
)

// daemon is one installation of lancekeeper, through all its restarts. What it
// is doing is known from its log.
type daemon struct {
	run *run
	dir string

	cmd *exec.Cmd
	// gone is closed once the process has ended and its log has been read.
	gone chan struct{}

	mu    sync.Mutex
	doing activity
	// overhear, if set, gets each line of the log.
	overhear func(line []byte)
}

type activity struct {
	// ending is set once we have signalled the process to end.
	ending bool
	// worker is the id of a worker that is past its start-up, or 0.
	worker int
	step   policy.Action
	// steps counts those begun, and took is the length of each action's last.
	steps int
	took  map[policy.Action]time.Duration
}

// inJob leaves out the wait for a new worker, in which a kill can do no harm.
func (a activity) inJob() bool { return a.step == policy.Sweep || a.step != "" && a.worker != 0 }

func (r *run) newDaemon(name string) *daemon {
	d := &daemon{run: r, dir: filepath.Join(r.dir, name), doing: activity{took: map[policy.Action]time.Duration{}}}
	must(r.t, os.MkdirAll(d.dir, 0o755))
	d.setPolicy(r.policy())
	r.t.Cleanup(func() {
		if d.cmd != nil {
			d.end(syscall.SIGKILL)
		}
	})
	return d
}

func (d *daemon) setPolicy(text string) {
	must(d.run.t, os.WriteFile(filepath.Join(d.dir, "policy.yaml"), []byte(text), 0o600))
}

func command(binary, dir string, args ...string) *exec.Cmd {
	cache, _ := engine.CacheDir()
	cmd := exec.Command(binary, append(args, "--config", filepath.Join(dir, "policy.yaml"))...)
	cmd.Env = append(os.Environ(), "LANCEKEEPER_CACHE_DIR="+cache, "STATE_DIRECTORY="+filepath.Join(dir, "state"),
		"NOTIFY_SOCKET=", "AWS_EC2_METADATA_DISABLED=true")
	return cmd
}

func (d *daemon) command(args ...string) *exec.Cmd { return command(d.run.binary, d.dir, args...) }

func (d *daemon) now() activity {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.doing
}

func (d *daemon) change(edit func(*activity)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	edit(&d.doing)
}

func (d *daemon) start() {
	file, err := os.OpenFile(filepath.Join(d.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	must(d.run.t, err)
	cmd, gone := d.command("run", "--log-level", "debug", "--log-format", "json"), make(chan struct{})
	log, err := cmd.StderrPipe()
	must(d.run.t, err)
	d.change(func(a *activity) { a.ending, a.worker, a.step = false, 0, "" })
	must(d.run.t, cmd.Start())
	d.cmd, d.gone = cmd, gone
	go func() {
		defer close(gone)
		defer file.Close()
		var last string
		lines := bufio.NewScanner(io.TeeReader(log, file))
		for lines.Buffer(nil, 1<<24); lines.Scan(); {
			last = lines.Text()
			d.note(lines.Bytes())
			if d.overhear != nil {
				d.overhear(lines.Bytes())
			}
		}
		if err := cmd.Wait(); !d.now().ending {
			d.run.found("the daemon ended by itself (%v): %s", err, last)
		}
	}()
}

func (d *daemon) note(line []byte) {
	var entry struct {
		Msg, Level, Outcome, Reason, Error, Took, Lance string
		Action                                          policy.Action
		PID                                             int
		Carried                                         int `json:"deletes_carried"`
	}
	_ = json.Unmarshal(line, &entry)
	switch {
	case entry.Msg == "worker started" && entry.Lance == "13.0.0": // it only checks what the default engine has written
	case entry.Msg == "worker started":
		d.change(func(a *activity) { a.worker = entry.PID })
	case entry.Msg == "policy reloaded":
		d.run.add(reloads)
	case entry.Msg == "starting":
		d.change(func(a *activity) { a.step, a.steps = entry.Action, a.steps+1 })
	case entry.Msg == "a pass panicked" || entry.Outcome == "held" && !d.run.mayHold:
		d.run.found("the daemon logged %s", line)
	case entry.Outcome == "ok":
		took, _ := time.ParseDuration(entry.Took)
		d.change(func(a *activity) { a.step, a.took[entry.Action] = "", took })
		d.run.add(completed(entry.Action))
		if entry.Carried > 0 {
			d.run.add(carried)
		}
		if strings.Contains(entry.Reason, "defer the remap") {
			d.run.add(deferred)
		}
	case entry.Outcome != "":
		d.change(func(a *activity) { a.step = "" })
		if strings.Contains(entry.Error, "SIGKILL") {
			d.run.add(struckInJob, "struck during "+string(entry.Action))
		} else if d.run.add("steps with outcome " + entry.Outcome); entry.Outcome == "failed" {
			d.run.t.Logf("%s failed: %.400s", entry.Action, entry.Error)
		}
	}
}

// end signals the daemon alone. Its workers must follow by themselves.
func (d *daemon) end(signal syscall.Signal) {
	d.change(func(a *activity) { a.ending = true })
	workers := children(d.cmd.Process.Pid)
	_ = d.cmd.Process.Signal(signal)
	<-d.gone
	d.cmd = nil
	deadline := time.Now().Add(30 * time.Second)
	for _, pid := range workers {
		for ; parent(pid) != 0; time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				d.run.found("worker %d outlived its daemon", pid)
				_ = syscall.Kill(pid, syscall.SIGKILL)
				break
			}
		}
	}
}

func (d *daemon) kill() {
	d.end(syscall.SIGKILL)
	if d.run.add(strikes, "daemons killed"); d.now().inJob() {
		d.run.add(struckInJob, "struck during "+string(d.now().step))
	}
	d.start()
}

// killWorker does nothing if there is none. The log tells if it was in a job.
func (d *daemon) killWorker() {
	var pid int
	d.change(func(a *activity) { pid, a.worker = a.worker, 0 })
	if pid != 0 && parent(pid) == d.cmd.Process.Pid && syscall.Kill(pid, syscall.SIGKILL) == nil {
		d.run.add(strikes, "workers killed")
	}
}

// suspend stops the daemon and its workers, as when their machine stalls. The
// workers wake first, which gives a stale commit its best chance.
func (d *daemon) suspend(length time.Duration) {
	must(d.run.t, d.cmd.Process.Signal(syscall.SIGSTOP))
	workers := children(d.cmd.Process.Pid)
	for _, pid := range workers {
		_ = syscall.Kill(pid, syscall.SIGSTOP)
	}
	d.run.sleep(length)
	if d.run.add(strikes, "suspensions"); d.now().inJob() {
		d.run.add(struckInJob, "struck during "+string(d.now().step))
	}
	for _, pid := range workers {
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
	d.run.sleep(300 * time.Millisecond)
	must(d.run.t, d.cmd.Process.Signal(syscall.SIGCONT))
}

// parent returns 0 for a process that has ended.
func parent(pid int) (id int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var state string
	if _, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &id); state == "Z" {
		return 0
	}
	return id
}

func children(of int) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && parent(pid) == of {
			pids = append(pids, pid)
		}
	}
	return pids
}
