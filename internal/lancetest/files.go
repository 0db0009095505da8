package lancetest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TempDir is t.TempDir without symbolic links.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir
}

// Fixture unpacks internal/table/testdata/NAME.tar.gz and returns the
// directory that holds its tables. Every fixture has one called t.lance.
func Fixture(t testing.TB, name string) string {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	archive, dir := filepath.Join(filepath.Dir(here), "..", "table", "testdata", name+".tar.gz"), TempDir(t)
	output, err := exec.CommandContext(t.Context(), "tar", "-xzof", archive, "-C", dir).CombinedOutput()
	if err != nil {
		t.Fatalf("unpacking %s: %v\n%s", archive, err, output)
	}
	return dir
}

// Files describes everything in dir by its relative name. Two results are
// equal only if nothing was written in between.
func Files(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	walk(t, dir, func(path string, info fs.FileInfo) {
		name, err := filepath.Rel(dir, path)
		must(t, err)
		files[name] = fmt.Sprint(info.Mode(), " ", info.ModTime().UnixNano())
		if info.Mode().IsRegular() {
			data, err := os.ReadFile(path)
			must(t, err)
			files[name] += fmt.Sprintf(" %d %x", len(data), sha256.Sum256(data))
		}
	})
	return files
}

// Age moves the modification time of path, and of everything in it, back by d.
func Age(t testing.TB, path string, d time.Duration) {
	t.Helper()
	walk(t, path, func(path string, info fs.FileInfo) {
		then := unix.NsecToTimespec(info.ModTime().Add(-d).UnixNano())
		must(t, unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{then, then}, unix.AT_SYMLINK_NOFOLLOW))
	})
}

func walk(t testing.TB, root string, visit func(string, fs.FileInfo)) {
	t.Helper()
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			visit(path, info)
		}
		return err
	}))
}
