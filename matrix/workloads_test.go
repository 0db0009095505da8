package matrix

import "testing"

// servedWorkload is an application that builds its indices once and leaves upkeep to the daemon.
// At the end it does upkeep of its own, on what the daemon wrote.
func servedWorkload(t *testing.T) []step {
	s := newScript(t)
	s.do(step{Op: "create", Rows: s.newRows(500)})
	s.add(1, 500)
	s.do(step{Op: opPause})
	s.do(step{Op: "index"})
	for range 2 {
		s.add(1, 1000)
		s.do(step{Op: opNudge})
		s.add(8, 10)
		s.churn()
		s.add(1, 1000)
		s.do(step{Op: opRound})
		s.do(step{Op: opCurrent})
		s.ask(true)
		// The first of these writes comes from a stale handle.
		s.churn()
		s.ask(false)
	}
	// The daemon is in its cooldown now. A commit of its own between a write and
	// an unforeseen optimize() would be a conflict that nothing can prevent.
	s.do(step{Op: opPause})
	s.add(1, 10)
	s.do(step{Op: "optimize"})
	s.upsert()
	s.ask(false)
	s.do(step{Op: "index"})
	s.ask(false)
	return s.steps
}

// selfKeptWorkload is an application that loads, then indexes, and calls optimize() after each burst.
// Each time its handle has stood still while the daemon looked.
func selfKeptWorkload(t *testing.T, c client) []step {
	s := newScript(t)
	s.do(step{Op: "create", Rows: s.newRows(400)})
	s.add(12, 50)
	s.do(step{Op: opPause})
	s.do(step{Op: "index"})
	s.add(2, 10)
	s.do(step{Op: "optimize"})
	for range 2 {
		// With no daemon at all, Lance 7 panics in the second optimize() after rows were deleted.
		if c.lance != "7" {
			s.churn()
		}
		s.add(10, 110)
		s.do(step{Op: opPause})
		s.do(step{Op: "optimize"})
	}
	s.ask(false)
	return s.steps
}
