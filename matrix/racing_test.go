package matrix

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// racing is a client that upserts and deletes without pause, so that the daemon must carry its deletes.
func racing(c client) client {
	c.name += " writing without pause, with oldest_client"
	c.races = true
	c.defaults = fmt.Sprintf("oldest_client: %s, stale_handles: false, cooldown: 100ms, compact: {deleted_ratio: 0.01}", c.lance)
	c.engine = "15"
	return c
}

func racingWorkload(t *testing.T) []step {
	s := newScript(t)
	s.do(step{Op: "create", Rows: s.newRows(3000)})
	s.do(step{Op: "index"})
	for range 4 {
		for range 25 {
			s.upsert()
			s.do(step{Op: "delete", Where: s.someIDs(3)})
		}
		s.ask(false)
		s.ask(true)
	}
	s.add(1, 1000)
	s.do(step{Op: opRound})
	s.ask(true)
	return s.steps
}

func (r *trial) race() {
	r.compare("racing", racingWorkload(r.t))
	runs, err := r.daemon.api.History(r.t.Context(), tableIn(filepath.Join(r.daemon.root, "racing")), 500)
	must(r.t, err)
	for _, run := range runs {
		if run.Figures["deletes_carried"] > 0 && strings.Contains(run.Reason, "defer the remap") {
			r.result.carried = true
		}
	}
	if !r.result.carried {
		r.t.Error("the workload tests too little: no delete was carried onto indexed rows")
	}
}
