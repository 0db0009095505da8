package e2e

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"lancekeeper/internal/lancetest"
)

const ownerID, strangerID = 54321, 54322

func walk(t *testing.T, root string, visit func(path string, info fs.FileInfo) error) {
	t.Helper()
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		return visit(path, info)
	}))
}

func chmodDirs(t *testing.T, root string, mode fs.FileMode) {
	t.Helper()
	walk(t, root, func(path string, info fs.FileInfo) error {
		if !info.IsDir() {
			return nil
		}
		return os.Chmod(path, mode)
	})
}

// Only root can act as several users. Anyone else gets the first case.
func TestTheOwnerCanUseAllThatIsLeftOrNothingIsDone(t *testing.T) {
	h, root := newHost(t), os.Geteuid() == 0
	tb := h.create("t.lance", lancetest.Spec{Rows: 900, RowsPerFragment: 100, Indices: three})
	tb.Append(t, 1000)
	own := filepath.Join(h.dir, "stranger")
	must(t, os.Mkdir(own, 0o755))
	if root {
		walk(t, tb.Path, func(path string, _ fs.FileInfo) error { return os.Chown(path, ownerID, ownerID) })
		must(t, os.Chown(own, strangerID, strangerID))
		for _, dir := range []string{h.dir, filepath.Dir(h.dir), filepath.Dir(binary)} {
			must(t, os.Chmod(dir, 0o755))
		}
	}
	refused := func(mode fs.FileMode, says ...string) {
		t.Helper()
		chmodDirs(t, tb.Path, mode)
		defer chmodDirs(t, tb.Path, 0o755)
		before, cmd := lancetest.Files(t, tb.Path), h.command("once", h.root)
		if cmd.Env = append(cmd.Env, "STATE_DIRECTORY="+own, "LANCEKEEPER_CACHE_DIR="+own, "PATH="); root {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: strangerID, Gid: strangerID}}
		}
		out, err := cmd.CombinedOutput()
		if expectText(t, string(out), says...); cmd.ProcessState.ExitCode() != 1 || !maps.Equal(before, lancetest.Files(t, tb.Path)) {
			t.Errorf("with mode %o the table changed, or the status is not 1: %v", mode, err)
		}
	}
	refused(0o555, "cannot write to", "as the table's owner")
	if !root {
		return
	}
	refused(0o777, "could not remove what we would add", "umask 002")

	h.run(0, "once", "--ignore-cooldown", h.root)
	if got := h.inspect(tb.Path); got.UnindexedRows != 0 || got.Fragments > 2 {
		t.Errorf("root left %+v", got)
	}
	walk(t, tb.Path, func(path string, info fs.FileInfo) error {
		if st := info.Sys().(*syscall.Stat_t); st.Uid != ownerID || st.Gid != ownerID {
			t.Errorf("%s belongs to %d:%d", path, st.Uid, st.Gid)
		}
		return nil
	})
	tb.Check(t)
}
