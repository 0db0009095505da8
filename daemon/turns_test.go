package daemon

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"lancekeeper/internal/pass"
	"lancekeeper/internal/plan"
)

func job(writtenMiB, sparedMiB int64) plan.Decision {
	return plan.Decision{Proposal: plan.Proposal{Cost: plan.Cost{Written: writtenMiB << 20, Spared: sparedMiB << 20}}}
}

// line is turns with one worker, and the tables that it has called.
type line struct {
	*turns
	t      *testing.T
	called []string
}

func newLine(t *testing.T) *line {
	l := &line{t: t}
	l.turns = newTurns(&pass.Budget{}, func(uri string) { l.called = append(l.called, uri) })
	l.setWorkers(1)
	return l
}

// ask ends the pass if the step is refused.
func (l *line) ask(uri string, step plan.Decision, want bool) {
	l.t.Helper()
	got := l.take(uri, step, false)
	if got != want {
		l.t.Fatalf("%s: admitted is %t", uri, got)
	}
	if !got {
		l.leave(uri)
	}
}

func (l *line) expectCalls(want ...string) {
	l.t.Helper()
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(l.called, want) {
		l.t.Fatalf("called %v, want %v", l.called, want)
	}
	l.called = nil
}

func TestASmallJobNeverWaitsBehindALargeOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLine(t)
		l.ask("large", job(500, 50), true)
		l.ask("second large", job(500, 50), false)
		l.ask("small", job(1, 1), true)
		l.ask("second small", job(1, 1), false)
		// The spare place is not for a large step.
		l.ask("small", job(500, 1), false)
		l.expectCalls("second small")
		l.leave("large")
		l.expectCalls("second large")
	})
}

func TestAJobThatOutlastsItsEstimateCountsAsLarge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLine(t)
		l.ask("slow", job(1, 1), true)
		l.ask("small", job(1, 1), false)
		time.Sleep(longJob - time.Millisecond)
		l.expectCalls()
		time.Sleep(time.Millisecond)
		l.expectCalls("small")
		l.ask("small", job(1, 1), true)
	})
}

func TestWorkGoesByBenefitForItsCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLine(t)
		l.ask("first", job(100, 1), true)
		l.ask("poor", job(100, 1), false)
		l.ask("dear", job(1000, 500), false)
		l.ask("good", job(100, 500), false)
		repair := job(1000, 0)
		repair.Urgency = plan.Repair
		l.ask("repair", repair, false)
		for _, uri := range []string{"first", "repair", "good", "dear"} {
			l.leave(uri)
		}
		l.expectCalls("repair", "good", "dear", "poor")
	})
}

func TestNoWorkStarves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLine(t)
		l.ask("0", job(100, 100_000), true)
		l.ask("worthless", job(10_000, 0), false)
		start := time.Now()
		for i := 1; !slices.Contains(l.called, "worthless"); i++ {
			if time.Since(start) > 11*time.Minute {
				t.Fatal("it is still waiting")
			}
			time.Sleep(10 * time.Second)
			l.ask(fmt.Sprint(i), job(100, 100_000), false)
			l.ask("worthless", job(10_000, 0), false) // a look does not cost it its place
			l.leave(fmt.Sprint(i - 1))
		}
		if len(l.called) < 10 {
			t.Fatalf("better work did not go first: %v", l.called)
		}
	})
}

func TestATableThatIsCalledAndHasNoWorkGivesUpItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLine(t)
		l.ask("a", job(100, 1), true)
		l.ask("b", job(100, 2), false)
		l.ask("c", job(100, 1), false)
		l.leave("a")
		l.leave("b")
		l.expectCalls("b", "c")
	})
}
