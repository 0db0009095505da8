package lancetest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

const ownMounts = "LANCETEST_OWN_MOUNTS"

// WithOwnMounts runs a top-level test again, in a process whose mounts nobody
// else sees and which end with it. That process calls body.
func WithOwnMounts(t *testing.T, body func()) {
	t.Helper()
	if os.Getenv(ownMounts) != "" {
		body()
		return
	}
	again := func(mounts string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
		cmd.Env = append(os.Environ(), ownMounts+"="+mounts)
		return cmd
	}
	cmd := again("yes")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil { // this host allows no namespace
		out, err = again("no").CombinedOutput()
	}
	if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("%v\n%s", err, out)
	}
}

// Volume is a directory that a test can fill: a small filesystem, or where none
// can be mounted, a limit on the size of all files that this process and its children write.
type Volume struct {
	Dir     string
	t       *testing.T
	Mounted bool
}

// NewVolume makes one. It is for the body of WithOwnMounts.
func NewVolume(t *testing.T, bytes, inodes int) *Volume {
	t.Helper()
	v := &Volume{Dir: TempDir(t), t: t}
	t.Cleanup(v.Free)
	if os.Getenv(ownMounts) == "yes" {
		v.Mounted = syscall.Mount("tmpfs", v.Dir, "tmpfs", 0, fmt.Sprintf("size=%d,nr_inodes=%d", bytes, inodes)) == nil
	}
	if v.Mounted {
		t.Cleanup(func() { v.must(syscall.Unmount(v.Dir, syscall.MNT_DETACH)) })
	}
	return v
}

// ExceedLimit makes writes fail with another error than a lack of blocks, as a quota does.
func (v *Volume) ExceedLimit() {
	v.t.Helper()
	limit := v.limit()
	limit.Cur = 24 << 10 // less than a store's files, and more than a source file of the worker
	v.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
}

func (v *Volume) limit() (limit syscall.Rlimit) {
	v.must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	return limit
}

func (v *Volume) must(err error) {
	v.t.Helper()
	if err != nil {
		v.t.Fatal(err)
	}
}

// FillBytes leaves no block free.
func (v *Volume) FillBytes() {
	v.t.Helper()
	if !v.Mounted {
		v.ExceedLimit()
		return
	}
	file, err := os.CreateTemp(v.Dir, "filler")
	v.must(err)
	defer file.Close()
	block := make([]byte, 64<<10)
	for err == nil {
		_, err = file.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		v.must(err)
	}
}

// FillInodes leaves no room for another file.
func (v *Volume) FillInodes() {
	v.t.Helper()
	if !v.Mounted {
		v.ExceedLimit()
		return
	}
	var err error
	for err == nil {
		_, err = os.MkdirTemp(v.Dir, "filler")
	}
	if !errors.Is(err, syscall.ENOSPC) {
		v.must(err)
	}
}

// Free removes what filled the volume.
func (v *Volume) Free() {
	v.t.Helper()
	limit := v.limit()
	limit.Cur = limit.Max
	v.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	fillers, err := filepath.Glob(filepath.Join(v.Dir, "filler*"))
	v.must(err)
	for _, filler := range fillers {
		v.must(os.Remove(filler))
	}
}
