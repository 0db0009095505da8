// Package selftest tries what we rely on with a Lance release that no test of ours has seen.
package selftest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/lance"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// Run keeps a scratch table with the engine that t names. After each job
// our own reader must understand the table, and every query must be right.
func Run(ctx context.Context, e *engine.Engine, t engine.Table) error {
	dir, err := os.MkdirTemp("", "lancekeeper-trial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &trial{engine: e, at: engine.Table{URI: filepath.Join(dir, "trial.lance"), Release: t.Release, Python: t.Python}}
	for _, step := range []struct {
		name string
		do   func(context.Context) error
	}{
		{"writing a table", s.appendRows},
		{"appending", s.appendRows},
		{"building indices", s.build},
		{"appending", s.appendRows},
		{"extending indices", s.optimize(0)},
		{"upserting", s.upsert},
		{"merging segments", s.optimize(2)},
		{"compacting", s.compact},
		{"remapping", s.remap},
		{"rebuilding an index", s.rebuild},
		{"sealing", s.seal},
		{"verifying", s.verify},
	} {
		err = step.do(ctx)
		if err == nil {
			err = s.look(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return nil
}

const trialRows = 300

// trialIndices are named for their columns.
var trialIndices = map[string]engine.Index{
	"id":     {Type: "btree", Params: map[string]any{}},
	"text":   {Type: "fts", Params: map[string]any{}},
	"vector": {Type: "ivf_flat", Params: map[string]any{"num_partitions": 2}},
}

type trial struct {
	engine *engine.Engine
	at     engine.Table
	snap   *table.Snapshot
	rows   int
}

func (s *trial) read(ctx context.Context) error {
	snap, err := table.Open(store.Open(s.at.URI)).Read(ctx)
	if err != nil {
		return err
	}
	if snap.Unsupported() != "" {
		return errors.New("lancekeeper cannot read the result: " + snap.Unsupported())
	}
	s.snap = snap
	s.at.Version = snap.Version
	return nil
}

func (s *trial) look(ctx context.Context) error {
	err := s.read(ctx)
	if err != nil || len(s.snap.Indices) == 0 {
		return err
	}
	_, err = engine.Run[any](ctx, s.engine, "trial_query", s.at, map[string]any{"end": s.rows})
	return err
}

func (s *trial) fragments() []uint32 {
	var ids []uint32
	for _, f := range s.snap.Fragments {
		ids = append(ids, f.ID)
	}
	return ids
}

func (s *trial) write(ctx context.Context, op string, start int) error {
	s.rows = start + trialRows
	_, err := engine.Run[any](ctx, s.engine, op, s.at, map[string]any{"start": start, "end": s.rows})
	return err
}

func (s *trial) appendRows(ctx context.Context) error { return s.write(ctx, "trial_append", s.rows) }

func (s *trial) upsert(ctx context.Context) error {
	return s.write(ctx, "trial_upsert", s.rows-trialRows/2)
}

func (s *trial) build(ctx context.Context) error {
	for column, x := range trialIndices {
		x.Name = column
		x.Column = column
		x.Parts = [][]uint32{s.fragments()}
		x.Keep = 1
		_, err := s.engine.CreateIndex(ctx, s.at, x)
		if err == nil {
			err = s.read(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *trial) optimize(merge int) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := s.engine.OptimizeIndices(ctx, s.at, engine.Optimize{Names: []string{"id", "text", "vector"}, Merge: merge})
		return err
	}
}

func (s *trial) compact(ctx context.Context) error {
	deferRemap := s.snap.Writer.Has(lance.RebuildsSegments)
	_, err := s.engine.Compact(ctx, s.at, []engine.Group{{Fragments: s.fragments()[:2], BatchRows: trialRows}}, deferRemap)
	return err
}

func (s *trial) remap(ctx context.Context) error {
	if s.snap.Reuse == nil {
		return nil
	}
	for _, x := range s.snap.Indices {
		var segments []engine.Segment
		for _, segment := range x.Segments {
			covered := s.snap.Covered(segment)
			segments = append(segments, engine.Segment{UUID: segment.UUID, Metadata: segment.Metadata, Rebuild: covered})
		}
		_, err := s.engine.RebuildSegments(ctx, s.at, segments)
		if err != nil {
			return err
		}
	}
	err := s.read(ctx)
	if err != nil {
		return err
	}
	_, err = s.engine.DropReuse(ctx, s.at, s.snap.SegmentIDs())
	return err
}

func (s *trial) rebuild(ctx context.Context) error {
	_, err := s.engine.RebuildIndex(ctx, s.at, "text")
	return err
}

func (s *trial) seal(ctx context.Context) error {
	_, err := s.engine.Seal(ctx, s.at, s.fragments())
	return err
}

func (s *trial) verify(ctx context.Context) error {
	if len(s.snap.Indices) != len(trialIndices) {
		return fmt.Errorf("the table has %d of its %d indices", len(s.snap.Indices), len(trialIndices))
	}
	checks := engine.Checks{Rows: engine.AllRows, Vocabulary: true}
	for _, x := range s.snap.Indices {
		for _, id := range s.fragments() {
			if x.SegmentOf(id) < 0 {
				return fmt.Errorf("index %q lacks fragment %d", x.Name, id)
			}
		}
		checks.Lookups = append(checks.Lookups, engine.Lookup{Index: x.Name, Type: x.Type, Fragments: s.fragments()})
	}
	problems, err := s.engine.Verify(ctx, s.at, checks)
	if len(problems) > 0 {
		return errors.New(problems[0].Text)
	}
	return err
}
