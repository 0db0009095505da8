package compat

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// A record is found by its table's identity, so spelling that otherwise would drop every record.
func TestATableKeepsTheIdentityThatItWasStoredUnder(t *testing.T) {
	path := filepath.Join(lancetest.Fixture(t, "new_indexed"), "t.lance")
	var stat unix.Statx_t
	must(t, unix.Statx(unix.AT_FDCWD, filepath.Join(path, "_versions"), 0, unix.STATX_INO|unix.STATX_BTIME, &stat))
	want := fmt.Sprint(stat.Ino, "@", time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).UnixNano())

	config, err := policy.Load("", []string{path})
	must(t, err)
	got, err := config.Store(path).Identity(t.Context(), table.VersionsDir)
	must(t, err)
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
