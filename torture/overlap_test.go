package torture

import (
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/store"
	"lancekeeper/policy"
)

var noStandingDown = mutation{"internal/table/commits.go", "c.Compaction = new", "c.Compaction = false && new"}

// S3 has no lock, so two daemons work on the table at once.
func TestTwoDaemonsOnS3(t *testing.T) {
	inParallelIfShort(t)
	g := goal{strikes: 3, each: 1}
	if *full {
		g = goal{strikes: 40, each: 10}
	}
	// The second daemon finds the first one's compactions, and stands down from
	// those and from index updates. It still remaps, creates, prunes and sweeps.
	t.Run("rolling restart", func(t *testing.T) { overlap(t, product, g) })
	if *full {
		t.Run("neither stands down", func(t *testing.T) {
			overlap(t, mutant(t, noStandingDown), g)
		})
	}
}

func overlap(t *testing.T, binary string, g goal) {
	s3 := lancetest.S3.Start(t)
	r := newRun(t, setup{binary: binary, uri: s3.URI("t.lance"), options: s3.Options()})
	first, second := r.newDaemon("suspended"), r.newDaemon("steady")
	// It watches from the start, as the first one soon prunes the evidence.
	second.setPolicy(r.policy() + "  observe_only: true\n")
	first.start()
	second.start()
	r.awaitCount(completed(policy.Compact), 2)
	r.sleep(2 * time.Second)
	second.end(syscall.SIGTERM)
	second.setPolicy(r.policy())
	second.start()
	files := store.OpenWith(r.uri, r.options)
	r.torment(first, g, func() {
		// A daemon that lives removes its own lost output, so a sweep needs that of a build which died.
		must(t, files.Write(t.Context(), "_indices/"+uuid.NewString()+"/part.lance", []byte("unfinished")))
		// Some outlast keep, so that the job wakes to find its version pruned.
		if r.count(strikes)%3 == 1 {
			first.suspend(keep + 2*time.Second + r.upTo(2*time.Second))
		} else {
			first.suspend(r.upTo(3 * time.Second))
		}
	})
	r.finish(first, second)
	r.conclude()
}
