package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
)

func TestPruneFreesAFullVolumeThatHoldsTheState(t *testing.T) {
	lancetest.WithOwnMounts(t, func() {
		for _, command := range []string{"once", "prune"} {
			for _, store := range []string{"a store", "no store"} {
				t.Run(command+" with "+store, func(t *testing.T) { pruneWhenFull(t, command, store == "a store") })
			}
		}
	})
}

func pruneWhenFull(t *testing.T, command string, stored bool) {
	h := newHost(t)
	volume := lancetest.NewVolume(t, 8<<20, 1000)
	state := filepath.Join(volume.Dir, "state")
	h.root = filepath.Join(volume.Dir, "tables")
	text := "listen: off\nmin_free: 0\ndefaults: {prune: {keep: 1h, allow_short_retention: true}}\n"
	must(t, os.WriteFile(h.policy, []byte(text+"state_dir: "+state+"\ntables: ["+h.root+"]"), 0o600))
	tb := h.create("t.lance", lancetest.Spec{Rows: 4000, RowsPerFragment: 200})
	tb.Compact(t, false)
	tb.Append(t, 10)
	if stored {
		h.run(0, "once", "--config", h.policy)
	}
	lancetest.Age(t, tb.Path, 2*time.Hour)
	volume.FillBytes()

	args := []string{command, "--config", h.policy}
	if command == "prune" {
		args = append(args, tb.Path)
	}
	cmd := h.command(args...)
	said, err := cmd.CombinedOutput()
	// No prune lifts a limit on the size of files, so the command may still report that.
	if err != nil && (volume.Mounted || !strings.Contains(string(said), "no room for the state store")) {
		t.Fatalf("%v\n%s", err, said)
	}
	versions := h.inspect(tb.Path).Versions
	if versions != 2 {
		t.Fatalf("%d versions are left:\n%s", versions, said)
	}
	volume.Free()
	tb.Check(t)
}
