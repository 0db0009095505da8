package state

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/plan"
)

func failOn(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// remember stores one history and one pause.
func remember(t *testing.T, dir string) *Store {
	s := mustOpen(t, dir)
	save(t, s, Update{URI: "/t", History: &plan.History{FirstVersion: 7}})
	failOn(t, s.SetPaused(t.Context(), "/t", true))
	return s
}

// leaveKilled puts into dir what a killed process leaves: all that was stored is still in the log.
func leaveKilled(t *testing.T, dir string) {
	live := t.TempDir()
	remember(t, live)
	failOn(t, os.CopyFS(dir, os.DirFS(live)))
	failOn(t, os.Remove(filepath.Join(dir, fileName+"-shm")))
}

func expectRemembered(t *testing.T, s *Store, want bool) {
	t.Helper()
	history, _, err := s.History(t.Context(), "/t", "")
	if err != nil {
		t.Error(err)
		return
	}
	pauses, err := s.Pauses(t.Context())
	if err != nil || (history.FirstVersion == 7) != want || pauses.Covers("/t") != want {
		t.Errorf("first version %d, pauses %v: %v", history.FirstVersion, pauses, err)
	}
}

func writeEachKind(t *testing.T, s *Store) []error {
	return []error{
		s.Save(t.Context(), Update{URI: "/new", History: &plan.History{FirstVersion: 9}}),
		s.SetPaused(t.Context(), "/new", true),
		s.AddSample(t.Context(), "/new", Sample{Time: time.Now()}),
	}
}

func TestAFullVolumeStopsOnlyWritesAndOnlyWhileItIsFull(t *testing.T) {
	befores := map[string]struct {
		make       func(t *testing.T, dir string)
		remembered bool
	}{
		"no directory":  {func(*testing.T, string) {}, false},
		"no store":      {func(t *testing.T, dir string) { failOn(t, os.Mkdir(dir, 0o750)) }, false},
		"a closed one":  {func(t *testing.T, dir string) { remember(t, dir).Close() }, true},
		"a killed one":  {leaveKilled, true},
		"one in use":    {func(t *testing.T, dir string) { remember(t, dir) }, true},
		"an older kind": {leaveOlderFormat, true},
	}
	lancetest.WithOwnMounts(t, func() {
		for name, before := range befores {
			for _, lack := range []string{"bytes", "bytes and inodes", "quota"} {
				t.Run(name+" without "+lack, func(t *testing.T) {
					volume := lancetest.NewVolume(t, 2<<20, 50)
					dir := filepath.Join(volume.Dir, "state")
					before.make(t, dir)
					switch lack {
					case "bytes":
						volume.FillBytes()
					case "bytes and inodes":
						volume.FillBytes()
						volume.FillInodes()
					case "quota":
						volume.ExceedLimit()
					}
					useWhileFull(t, volume, dir, before.remembered)
				})
			}
		}
	})
}

func leaveOlderFormat(t *testing.T, dir string) {
	leaveKilled(t, dir)
	current := migrations
	migrations = append(migrations[:len(migrations):len(migrations)], "CREATE TABLE later (x)")
	t.Cleanup(func() { migrations = current })
}

func useWhileFull(t *testing.T, volume *lancetest.Volume, dir string, remembered bool) {
	reader, err := OpenReadOnly(t.Context(), dir)
	failOn(t, err)
	expectRemembered(t, reader, remembered)
	reader.Close()

	stores := []*Store{mustOpen(t, dir), mustOpen(t, dir)}
	var readers sync.WaitGroup
	for _, s := range stores {
		readers.Go(func() {
			for range 5 {
				expectRemembered(t, s, remembered)
			}
		})
	}
	readers.Wait()
	for _, err := range writeEachKind(t, stores[0]) {
		if !errors.Is(err, ErrFull) || !strings.Contains(err.Error(), dir) || !strings.Contains(err.Error(), "free space") {
			t.Errorf("a write gave %v", err)
		}
	}
	expectRemembered(t, stores[0], remembered)

	volume.Free()
	failOn(t, errors.Join(writeEachKind(t, stores[0])...))
	expectRemembered(t, stores[1], remembered)
	history, _, err := stores[1].History(t.Context(), "/new", "")
	if err != nil || history.FirstVersion != 9 {
		t.Errorf("once there was room, the other store read %+v: %v", history, err)
	}
}
