package torture

import (
	"strings"
	"testing"
)

func TestKills(t *testing.T) {
	if inParallelIfShort(t); !*full {
		kills(t, setup{binary: product}, goal{strikes: 8, each: 1}).conclude()
		return
	}
	t.Run("row addresses", func(t *testing.T) {
		kills(t, setup{binary: product}, goal{strikes: 200, each: 20}).conclude()
	})
	t.Run("stable row ids", func(t *testing.T) {
		kills(t, setup{binary: product, stableRowIDs: true}, goal{strikes: 30, each: 3}).conclude()
	})
}

func kills(t *testing.T, s setup, g goal) *run {
	r := newRun(t, s)
	d := r.newDaemon("daemon")
	d.start()
	r.torment(d, g, func() {
		if r.random.IntN(2) == 0 {
			d.kill()
		} else {
			d.killWorker()
		}
	})
	r.finish(d)
	return r
}

// Neither fault touches the latest version, so only the readers of older ones can tell.
func TestFaultsAreCaught(t *testing.T) {
	inParallelIfShort(t)
	for _, fault := range []struct {
		name      string
		mutations []mutation
		// lost is in the path of what a reader then misses.
		lost string
	}{
		{"sweep without its reference check", []mutation{
			{"internal/table/orphans.go", "alive := t.knownAlive(s)", "alive := new(Table).knownAlive(s)"},
			{"internal/table/orphans.go", "return named[o.UUID]", "return false && named[o.UUID]"},
		}, "_indices/"},
		{"prune without retention", []mutation{
			{"internal/plan/prune.go", ".Time.Add(s.Keep)", ".Time"},
		}, "t.lance/"},
	} {
		t.Run(fault.name, func(t *testing.T) {
			t.Parallel()
			// The goal is beyond what it takes to find either.
			err := kills(t, setup{binary: mutant(t, fault.mutations...)}, goal{strikes: 60, each: 1}).finding()
			if err == nil || !strings.Contains(strings.ToLower(err.Error()), "not found") || !strings.Contains(err.Error(), fault.lost) {
				t.Fatalf("want a file under %s to be missed, got: %v", fault.lost, err)
			}
			t.Logf("caught: %.300v", err)
		})
	}
}
