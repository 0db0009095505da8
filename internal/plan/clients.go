package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

func installCommand(version string) string {
	return `"lancekeeper engine install --lance-version ` + version + `"`
}

// refusal says why the table is left entirely alone, or "". An older engine could
// drop a newer table's indices with no more than a warning.
func (p *planner) refusal() string {
	newest := p.History.NewestWriter
	if p.Table.Writer.Major() > newest.Major() {
		newest = p.Table.Writer
	}
	matching := fmt.Sprintf("upgrade lancekeeper, then run %s with the Lance release of the table's writer", installCommand("VERSION"))
	switch {
	case newest.Major() > max(p.Engine.Major(), p.pruner().Major()):
		return fmt.Sprintf("Lance %s has written this table and the engine is %s; run %s",
			newest, p.pruner(), installCommand(string(newest)))
	case p.Table.TooNew():
		return "this lancekeeper cannot read the table safely: " + p.Table.Unsupported() + "; " + matching
	case p.Table.Unsupported() != "":
		return "the table cannot be maintained safely: " + p.Table.Unsupported()
	case p.unknownIndex() != "":
		return p.unknownIndex() + " is unknown to the engine; " + matching
	case p.History.External != "":
		return "its commits seem to go through DynamoDB (" + p.History.External + "), and one made past that could be lost; " +
			`leave the table out of the policy, or if that is not so, run "lancekeeper verify --accept"`
	}
	return ""
}

func (p *planner) unknownIndex() string {
	if p.pruner().Major() > lance.Newest {
		return ""
	}
	for _, x := range p.Table.Indices {
		newest, known := lance.NewestFormat[x.Type]
		for _, segment := range x.Segments {
			if !known || segment.Format > newest {
				return fmt.Sprintf("index %q (%s, index version %d)", x.Name, x.Type, segment.Format)
			}
		}
	}
	return ""
}

// clientsFrom reports whether the user has vouched that no client is older.
// Manifests cannot prove it, because readers leave no trace.
func (p *planner) clientsFrom(major int) bool {
	oldest := p.Settings.OldestClient
	return oldest != "" && oldest.Major() >= major && p.clientBefore(major) == ""
}

func (p *planner) clientsHave(f lance.Feature) bool { return p.clientsFrom(f.Since()) }

// clientBefore gives the evidence for a client older than major, or "".
func (p *planner) clientBefore(major int) string {
	oldest := p.Settings.OldestClient
	if oldest != "" && oldest.Major() < major {
		return fmt.Sprintf("oldest_client is before Lance %d", major)
	}
	for writer, at := range p.History.Writers {
		if writer < major && p.recent(at) && !p.succeeded(writer) {
			return fmt.Sprintf("a writer before Lance %d committed in the last week", major)
		}
	}
	return ""
}

// succeeded reports whether the audience has left a major release behind.
func (p *planner) succeeded(major int) bool {
	return len(p.History.Stints) > 0 && major < p.Clients.Oldest().Major()
}

func (p *planner) clientLacks(f lance.Feature) string { return p.clientBefore(f.Since()) }

// everLacked is clientLacks without its limit of a week. A new index stays,
// and a writer that comes by once a month must still get in.
func (p *planner) everLacked(f lance.Feature) string {
	why := p.clientLacks(f)
	if why != "" || p.Settings.OldestClient != "" {
		return why
	}
	writers := slices.Sorted(maps.Keys(p.History.Writers))
	if len(writers) > 0 && writers[0] < f.Since() {
		return fmt.Sprintf("Lance %d has written this table", writers[0])
	}
	return ""
}

func (p *planner) recent(t time.Time) bool { return p.Now.Sub(t) < tuning.Recent }

func (p *planner) othersCompact() bool {
	others := p.History.Compactions
	return len(others) > 0 && p.recent(others[len(others)-1])
}

// frozen says why the engine must not write segments of x: the clients that
// built it could no longer use it, or even write to the table.
func (p *planner) frozen(x table.Index) string {
	oldFormat := x.Segments[0].Format < lance.NewestFormat[x.Type]
	var harm string
	switch {
	case !p.Engine.Writes(x.Type):
		return fmt.Sprintf("index %q is left as it is: Lance %s cannot write one rightly; upgrade the application",
			x.Name, p.Engine.Line())
	case len(x.Columns) > 0 && p.hidesRows(x.Type, x.Columns[0]):
		return fmt.Sprintf("index %q is left as it is: Lance %s finds none of its rows; replace it with a btree", x.Name, p.Engine.Line())
	case p.Table.StableRowIDs() && !p.Engine.UpdatesOnStableIDs(x.Type), slices.ContainsFunc(x.Columns, p.missesUpserts):
		return fmt.Sprintf("index %q is left as it is: Lance %s updates it wrongly on stable row ids; upgrade the application",
			x.Name, p.Engine.Line())
	case p.clientsFrom(p.Engine.Major()):
		return ""
	case x.Type == lance.ZoneMap && p.Engine.Has(lance.NewZoneMaps) && oldFormat:
		harm = "would ignore it"
	case p.upgradesStableIndices(x) && lance.HoldsRowIDs(x.Type):
		harm = "would ignore it and could be locked out of the table"
	default:
		return ""
	}
	return fmt.Sprintf("index %q is left as it is: Lance %d would upgrade its format, and older clients %s; "+
		"set oldest_client: %[2]d if there are none", x.Name, p.Engine.Major(), harm)
}

func (p *planner) hidesRows(family, path string) bool {
	c, err := findColumn(p.Table, path)
	return err == nil && p.Engine.HidesRows(family, c.Type)
}

// missesUpserts is set for a column whose index would keep the former values of every row that it has.
func (p *planner) missesUpserts(column string) bool {
	return p.Table.StableRowIDs() && isNested(column) && !p.Engine.Has(lance.NestedOnStableIDs)
}

func (p *planner) upgradesStableIndices(x table.Index) bool {
	if !p.Table.StableRowIDs() || p.Table.RowAddressIndices() {
		return false
	}
	return p.Engine.Has(lance.RowAddressIndices) || x.Segments[0].Format < p.Engine.UsualFormat(x.Type, true)
}

// deltasUnsafe reports whether an index must stay in one segment.
func (p *planner) deltasUnsafe() bool {
	clientsCope := p.Table.RowAddressIndices() || p.clientsHave(lance.StableDeltas)
	return p.Table.StableRowIDs() && (!p.Engine.Has(lance.StableDeltas) || !clientsCope)
}

// stopWords returns the list to store in x before the engine adds to it. The
// built-in list is not stored, so the engine's longer one would silently hide
// new rows from an old client's search for "my" or "not now".
func (p *planner) stopWords(x table.Index) []string {
	builtByOld := x.Segments[0].Format < 2 && !p.clientsHave(lance.LongStopWords)
	if x.Type == lance.FullText && p.Engine.Has(lance.LongStopWords) && (builtByOld || p.clientLacks(lance.LongStopWords) != "") {
		return lance.ShortStopWords
	}
	return nil
}

// deferralBar says why compactions here must remap at once, or "".
func (p *planner) deferralBar() string {
	switch {
	case p.clientLacks(lance.SafeReuse) != "":
		return p.clientLacks(lance.SafeReuse)
	case p.othersCompact():
		return "another program compacted this table in the last week"
	case p.Table.StableRowIDs():
		return "the table has stable row ids"
	case !p.Engine.Has(lance.RebuildsSegments):
		return fmt.Sprintf("an engine before Lance %d cannot finish a deferred remap", lance.RebuildsSegments.Since())
	}
	for _, x := range p.Table.Indices {
		if !lance.Rebuildable(x.Type) || p.frozen(x) != "" {
			return fmt.Sprintf("index %q could not be rebuilt", x.Name)
		}
		if p.graphBar(x) != "" {
			return p.graphBar(x)
		}
		if hasGraph(x) && p.Settings.Compact.Defer != policy.DeferAlways {
			return fmt.Sprintf("each reader would build the graph of index %q anew; defer_index_remap: true accepts that", x.Name)
		}
	}
	return ""
}

// graphBar says why searches of x could fail while it awaits a remap, or "". Our engine would not notice.
func (p *planner) graphBar(x table.Index) string {
	why := p.clientLacks(lance.ReusesGraphs)
	if why == "" || x.Type != lance.Vector {
		return ""
	}
	switch {
	case hasGraph(x):
		return fmt.Sprintf("searches of HNSW index %q fail while it awaits a remap, since %s", x.Name, why)
	case x.Definition().Type == lance.Vector:
		return fmt.Sprintf("index %q is too old to say if it is HNSW, whose searches fail while it awaits a remap, since %s", x.Name, why)
	}
	return ""
}
