package matrix

import (
	"cmp"
	"os/exec"
	"slices"
	"testing"
)

type client struct {
	name string
	// lance is the major that it writes with.
	lance   string
	command func(*testing.T) *exec.Cmd
	// always runs it without -all too.
	always bool
	// tooOld is for a client that no engine fits.
	tooOld bool
	// updatesByScan is for Lance 0.25, whose updates through an index fail at random with no daemon at all.
	updatesByScan bool
	// neverOptimizes leaves out every step that calls optimize().
	neverOptimizes bool
	// races has it run only the workload in which deletes are carried.
	races bool
	// defaults are keys of the policy, and engine is the major that they must lead to.
	defaults string
	engine   string
}

func pythonClient(version, lance string) client {
	return client{name: "lancedb " + version, lance: lance, command: lanceDB(version)}
}

func always(c client) client {
	c.always = true
	return c
}

// deferring has a newer engine stand in for the client's own, since only that can defer a remap.
// The manual then forbids optimize(), which on Lance 13 and 14 makes text searches lose rows that await a remap.
func deferring(c client) client {
	c.name += " with defer_index_remap and no optimize()"
	c.neverOptimizes = true
	c.defaults = "compact: {defer_index_remap: true}"
	c.engine = "15"
	return c
}

var clients = []client{
	{
		name: "lancedb 0.21.2 with Tantivy", lance: "0.25", tooOld: true, updatesByScan: true,
		command: python("lancedb_client.py", "lancedb==0.21.2", "pylance==0.25.0", "tantivy==0.22.2", "pandas==2.2.3"),
	},
	pythonClient("0.25.3", "0.39"),
	pythonClient("0.27.1", "1"),
	pythonClient("0.29.2", "2"),
	pythonClient("0.30.0", "3"),
	always(pythonClient("0.30.2", "4")),
	pythonClient("0.32.0", "6"),
	pythonClient("0.33.0", "7"),
	pythonClient("0.34.0", "8"),
	pythonClient("0.36.0", "9"),
	pythonClient("0.37.1", "10"),
	pythonClient("0.38.0", "11"),
	pythonClient("0.39.0", "12"),
	pythonClient("0.40.0", "13"),
	pythonClient("0.41.0", "14"),
	always(pythonClient("0.42.1", "15")),
	deferring(pythonClient("0.40.0", "13")),
	deferring(pythonClient("0.41.0", "14")),
	racing(pythonClient("0.40.0", "13")),
	racing(pythonClient("0.41.0", "14")),
	racing(pythonClient("0.42.1", "15")),
	{name: "Node lancedb 0.37.1", lance: "10", command: node("0.37.1")},
	{name: "JVM lance-core 7.0.0", lance: "7", command: jvm},
}

func TestClientsSeeNoDifference(t *testing.T) {
	for _, c := range clients {
		if c.always || *all {
			t.Run(c.name, c.test)
		}
	}
}

func (c client) test(t *testing.T) {
	r := &trial{t: t, client: c, result: newResult(t, c.name, "No difference")}
	r.driver = startDriver(t, c.command(t))
	r.daemon = startDaemon(t, c.defaults)
	if c.races {
		r.race()
	} else {
		r.serve()
	}
	for _, engine := range r.result.engines {
		if line(engine) != cmp.Or(c.engine, c.lance) {
			t.Errorf("pylance %s made commits", engine)
		}
	}
	if line(r.result.lance) != c.lance {
		t.Errorf("it writes as Lance %s, not %s", r.result.lance, c.lance)
	}
}

func (r *trial) serve() {
	served := servedWorkload(r.t)
	if r.client.neverOptimizes {
		served = slices.DeleteFunc(served, func(s step) bool { return s.Op == "optimize" })
	}
	r.compare("served", served)
	done := r.result.upkeep
	if !r.client.tooOld && (done.compactions == 0 || done.indexUpdates == 0) {
		r.t.Errorf("the workload tests too little: the daemon made %d compactions and %d index updates",
			done.compactions, done.indexUpdates)
	}
	if !r.client.neverOptimizes {
		r.compare("self-kept", selfKeptWorkload(r.t, r.client))
	}
}
