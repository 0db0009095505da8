package plan

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/plan/pick"
	"lancekeeper/internal/plan/tuning"
	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// Build is the making of one index.
type Build struct {
	policy.Build
	// Empty commits the definition alone.
	Empty bool
	// Parts is the most groups to build in parallel, and 0 leaves that to the
	// cores. They are merged until no more than Keep segments remain.
	Parts int
	Keep  int

	attempt     string
	trainedRows int64
}

// Machine is what the engine can build on.
type Machine struct {
	Cores int
	// Cluster is set if each part gets one core of a cluster.
	Cluster bool
}

// Layout is how a build is spread.
type Layout struct {
	Parts [][]uint32
	// Training is set for a vector index in several parts, which need one model or could never merge.
	Training *Training
}

// Training sizes a model. Rates are rows for each centroid.
type Training struct{ Partitions, PartitionRate, CodeRate int64 }

// Layout spreads the build over a machine.
func (b Build) Layout(snap *table.Snapshot, m Machine) Layout {
	rows, _ := snap.Rows()
	vector := lance.Family(b.Type) == lance.Vector
	parts := b.Parts
	switch {
	case b.Empty:
		return Layout{}
	case parts == 0 && vector && !m.Cluster: // one such build already uses every core
		parts = 1
	case parts == 0:
		parts = max(min(m.Cores, int(rows/tuning.PartRows)), 1)
	}
	layout := Layout{Parts: pick.Parts(snap.Fragments, parts)}
	if vector && len(layout.Parts) > 1 {
		layout.Training = b.training(rows)
		if layout.Training == nil {
			layout.Parts = pick.Parts(snap.Fragments, 1)
		}
	}
	return layout
}

// training is nil for vectors that only a whole build can train on.
func (b Build) training(rows int64) *Training {
	number := func(param string) int64 {
		n, _ := b.Params[param].(int64)
		return n
	}
	size := cmp.Or(number("target_partition_size"), tuning.PartitionRows[b.Type], tuning.OtherPartitionRows)
	partitions := cmp.Or(number("num_partitions"), min(max(rows/size, 1), tuning.MostPartitions))
	if rows < 2*max(partitions, tuning.SampleRate) || b.Params["metric"] == "hamming" {
		return nil
	}
	const usualBits = 8
	codes := int64(1) << cmp.Or(number("num_bits"), usualBits)
	return &Training{partitions, min(tuning.SampleRate, rows/partitions), min(tuning.SampleRate, rows/codes)}
}

// build is the finding on an index that has to be made.
func (p *planner) build(x policy.Index, c column, name, verb string, why ...string) finding {
	b := &Build{Build: policy.Build{Name: name, Column: c.quoted, Type: x.Type, Params: maps.Clone(x.Params)}, Empty: x.Empty}
	live, _ := p.Table.Rows()
	if lance.Family(x.Type) == lance.Vector {
		problem := fitVectors(b, c)
		if problem != "" {
			return withheld("index %q: %s", name, problem)
		}
		partitions, _ := b.Params["num_partitions"].(int64)
		need := max(tuning.TrainingRows, partitions)
		if live < need && !x.Empty {
			text := fmt.Sprintf("index %q waits for %d rows to train on, and the table has %d", name, need, live)
			return finding{text: text, alert: p.Request.Force}
		}
		if !x.Empty {
			b.trainedRows = live
		}
	}
	note, problem := p.suitClients(b)
	if problem != "" {
		return withheld("index %q is not built: %s", name, problem)
	}
	if note != "" {
		why = append(why, note)
	}
	b.Empty = b.Empty || live == 0
	b.Parts = int(min(x.Segments, int64(len(p.Table.Fragments))))
	b.Keep = p.segmentsToKeep(x)
	if strings.HasSuffix(x.Type, "_sq") {
		b.Parts = 1 // each part would choose its own bounds, and then they could never merge
	}
	return p.describeBuild(b, c, verb, why)
}

func (p *planner) describeBuild(b *Build, c column, verb string, why []string) finding {
	f := finding{build: b, text: fmt.Sprintf("%s %q, %s on %s", verb, b.Name, b.Type, c.Path)}
	if b.Empty {
		f.text += ", empty for now"
	} else {
		live, _ := p.Table.Rows()
		f.text += ", over " + words.Count(live, "row")
		f.bytes = indexBytes(p.Table, c, *b)
	}
	if b.Parts != 1 && len(p.Table.Fragments) > b.Keep {
		f.bytes *= 2 // the parts, and what they may merge into
	}
	if len(why) > 0 {
		f.text += " (" + strings.Join(why, "; ") + ")"
	}
	return f
}

// segmentsToKeep weighs the cost of merging against that of more segments.
func (p *planner) segmentsToKeep(x policy.Index) int {
	most := p.Settings.OptimizeIndices.MaxSegments
	switch family := lance.Family(x.Type); {
	case p.deltasUnsafe() || !p.Engine.KeepsSegments(family):
		return 1
	case family == lance.ZoneMap && x.Segments > 0:
		return int(most)
	case family == lance.ZoneMap || family == lance.BTree || family == lance.FullText || family == lance.Vector:
		return int(max(most/tuning.BuildSegmentsDivisor, 1))
	}
	return 1
}

// fitVectors checks a vector index against its column, and chooses the
// parameter for which pylance has no default.
func fitVectors(b *Build, c column) (problem string) {
	binary := strings.Contains(c.Type, ":uint8:")
	metric, given := b.Params["metric"]
	if given && binary != (metric == "hamming") {
		return fmt.Sprintf("column %q is %s; hamming is the metric for bytes, and only for them", c.Path, c.Type)
	}
	if binary {
		b.Params["metric"] = "hamming"
	}
	if !strings.HasSuffix(b.Type, "_pq") {
		return ""
	}
	codes, given := b.Params["num_sub_vectors"].(int64)
	if given && c.dimension()%codes != 0 {
		return fmt.Sprintf("num_sub_vectors is %d, which does not divide the %d dimensions of column %q", codes, c.dimension(), c.Path)
	}
	if !given {
		size := min(tuning.CodeDimensions, max(c.dimension()/tuning.LeastCodes, 1))
		for c.dimension()%size != 0 {
			size--
		}
		b.Params["num_sub_vectors"] = c.dimension() / size
	}
	return ""
}
