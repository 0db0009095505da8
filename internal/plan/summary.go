package plan

import (
	"slices"

	"lancekeeper/internal/lance"
	"lancekeeper/policy"
)

// clients sums up who uses the table, and who keeps it.
func (p *planner) clients() policy.Clients {
	c := policy.Clients{Engine: string(p.Engine), Maintainer: "lancekeeper"}
	for _, line := range p.Clients.Lines {
		c.Writers = append(c.Writers, string(line))
	}
	if p.commitBar() != "" {
		c.Engine = ""
	}
	switch {
	case !p.appOptimizes().IsZero() || slices.ContainsFunc(p.Table.Indices, p.appRenews):
		c.Maintainer = "the application"
	case c.Engine == "" || p.Settings.Observing:
		c.Maintainer = "nobody"
	}
	if c.Engine == "" || p.Settings.Observing {
		return c
	}
	if p.Settings.OldestClient == "" && p.Settings.Python == "" {
		c.Risks = append(c.Risks, "a client that only reads leaves no trace; if one is older than the writers, set oldest_client")
	}
	if p.Settings.StaleHandles && c.Maintainer == "lancekeeper" {
		c.Risks = append(c.Risks,
			"after our commit, create_index, optimize and add_columns can fail on a stale handle until it writes or is reopened")
	}
	if p.mayDefer() && !p.Clients.Oldest().Has(lance.RefusesUnsafeCompaction) {
		c.Risks = append(c.Risks, "while a remap is deferred, the application's own optimize() makes indexed queries miss rows "+
			"until our repair; if it calls that, set compact.defer_index_remap: false")
	}
	return c
}

func (p *planner) mayDefer() bool {
	mode := p.Settings.Compact.Defer
	return p.deferralBar() == "" && (mode == policy.DeferAlways || mode == policy.DeferAuto && p.clientsHave(lance.SafeReuse))
}
