package torture

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const (
	carried = "compactions with carried deletes"
	// inPlace counts the upserts of some columns, which must make a compaction of their fragments give up.
	inPlace = "merge_columns"
)

func TestCarriedDeletes(t *testing.T) {
	inParallelIfShort(t)
	for _, stable := range []bool{false, true} {
		t.Run(fmt.Sprint("stable row ids ", stable), func(t *testing.T) {
			t.Parallel()
			commits := 5
			if *full {
				commits = 250
			}
			carries(t, setup{binary: product, stableRowIDs: stable}, commits).conclude()
		})
	}
}

func TestADeleteThatIsNotCarriedIsCaught(t *testing.T) {
	inParallelIfShort(t)
	const all = "for n in self.sources]))"
	binary := mutant(t, mutation{"internal/engine/worker/carry.py", all, all + "[1:]"})
	// The daemon's own check would hold the table first, so it is let pass and the readers must tell.
	err := carries(t, setup{binary: binary, mayHold: true}, 5).finding()
	if err == nil || !strings.Contains(err.Error(), "0 are lost") || strings.Contains(err.Error(), " 0 more are resurrected") {
		t.Fatalf("want a row to come back, got: %v", err)
	}
	t.Logf("caught: %.300v", err)
}

// carries has writers that never pause, and kills the daemon or its worker in one compaction of about ten.
func carries(t *testing.T, s setup, commits int) *run {
	s.unpausing = true
	r := newRun(t, s)
	d := r.newDaemon("daemon")
	d.setPolicy(strings.NewReplacer(
		"cooldown: 700ms", "cooldown: 100ms", "deleted_ratio: 0.05", "deleted_ratio: 0.001",
		"max_reuse_versions: 3", "max_reuse_versions: 6",
	).Replace(r.policy()))
	d.start()
	for r.finding() == nil && (r.count(carried) < commits || r.count(inPlace) == 0 || r.count(strikes) == 0) {
		r.awaitCount(carried, r.count(carried)+1+r.random.IntN(min(commits, 20)))
		if !r.within(time.Minute, time.Millisecond, func() bool { return d.now().inJob() && d.now().step == "compact" }) {
			r.found("no compaction began")
		}
		var length time.Duration
		d.change(func(a *activity) { length = a.took["compact"] })
		r.sleep(r.upTo(min(length, time.Second)))
		if r.random.IntN(2) == 0 {
			d.kill()
		} else {
			d.killWorker()
		}
	}
	r.finish(d)
	return r
}
