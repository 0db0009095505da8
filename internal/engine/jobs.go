package engine

import (
	"context"

	"github.com/google/uuid"

	"lancekeeper/internal/lance"
)

// Committed is the result of a job that commits.
type Committed struct {
	// Version is the table's version after the job's last commit.
	Version uint64 `json:"version"`
}

// Group is a run of neighbouring fragments that becomes one fragment.
type Group struct {
	Fragments []uint32 `json:"fragments"`
	// BatchRows is how many rows are held in memory at a time.
	BatchRows int64 `json:"batch_rows"`
	// Copy allows pages to be copied without decoding, where Lance finds it possible.
	Copy bool `json:"copy"`
}

// Compacted is the result of a compaction.
type Compacted struct {
	Committed
	// Groups are the positions of those in the commit. The others have lost to a writer.
	Groups []int `json:"groups"`
	// Carried counts the rows that were deleted from the output. It is nil if Lance made the commit itself.
	Carried *int64 `json:"carried"`
}

// Compact rewrites the groups, and commits together those that have lost no row meanwhile.
// It fails, rather than do something else, if Lance would not group the fragments that way.
func (e *Engine) Compact(ctx context.Context, t Table, groups []Group, deferRemap bool) (Compacted, error) {
	return Run[Compacted](ctx, e, "compact", t, map[string]any{"groups": groups, "defer": deferRemap, "carries": false, "reuse": nil})
}

// CompactOverDeletes is Compact that carries such deletes onto the output. Reuse is the content of the table's
// reuse index. Without stable row ids, the remap of indexed rows must be deferred. With them, indices may lose the rows.
func (e *Engine) CompactOverDeletes(ctx context.Context, t Table, groups []Group, deferRemap bool, reuse []byte) (Compacted, error) {
	return Run[Compacted](ctx, e, "compact", t, map[string]any{"groups": groups, "defer": deferRemap, "carries": true, "reuse": reuse})
}

// Optimize describes an update of indices.
type Optimize struct {
	Names []string `json:"names"`
	// Merge is how many of the newest segments are merged with the unindexed rows.
	Merge   int  `json:"merge"`
	Retrain bool `json:"retrain"`
	// InPlace is set if the indices may hold values that were replaced in place.
	InPlace bool `json:"in_place"`
	// StopWords, if set, must be stored in a full-text index that still relies
	// on the built-in English list. That takes one rebuild.
	StopWords []string `json:"stop_words"`
	// Unlisted is set while Lance can list no index of the table. The merge is then done just as asked.
	Unlisted bool `json:"unlisted"`
}

// OptimizeIndices adds unindexed rows to indices, in one commit. An index that the job's release would get wrong
// in the way asked is merged whole or rebuilt, as lance.Release.LeastUpdate says, in a commit of its own.
func (e *Engine) OptimizeIndices(ctx context.Context, t Table, o Optimize) (Committed, error) {
	type ways struct {
		Appended lance.Update `json:"appended"`
		InPlace  lance.Update `json:"in_place"`
	}
	info, err := e.named(ctx, t)
	if err != nil {
		return Committed{}, err
	}
	release := lance.Release(info.Lance)
	args := struct {
		Optimize
		Least map[string]ways `json:"least"`
	}{Optimize: o, Least: map[string]ways{}}
	for _, family := range lance.Families() {
		args.Least[family] = ways{Appended: release.LeastUpdate(family, false), InPlace: release.LeastUpdate(family, true)}
	}
	return Run[Committed](ctx, e, "optimize_indices", t, args)
}

// Segment is an index segment as the manifest has it.
type Segment struct {
	UUID     uuid.UUID `json:"uuid"`
	Metadata []byte    `json:"metadata"`
	// Rebuild lists the fragments to build a replacement from. Empty keeps the segment.
	Rebuild []uint32 `json:"rebuild"`
	// Translate has the replacement made of the segment's own entries, through the reuse index.
	Translate bool `json:"translate"`
}

// Rebuilt is the result of RebuildSegments.
type Rebuilt struct {
	Committed
	Segments []uuid.UUID `json:"segments"`
}

// RebuildSegments builds segments of one index anew, with the definition and
// model they had. They are committed in the order given.
func (e *Engine) RebuildSegments(ctx context.Context, t Table, segments []Segment) (Rebuilt, error) {
	return Run[Rebuilt](ctx, e, "rebuild_segments", t, map[string]any{"segments": segments})
}

// Dropped is the result of DropReuse.
type Dropped struct {
	Committed
	// Checked is the version on which the segments were compared.
	Checked uint64 `json:"checked"`
}

// DropReuse removes the reuse index, provided that the latest version has no
// index entry besides those given. Otherwise it returns ErrConflict.
func (e *Engine) DropReuse(ctx context.Context, t Table, proven []uuid.UUID) (Dropped, error) {
	return Run[Dropped](ctx, e, "drop_reuse", t, map[string]any{"proven": proven})
}

// Pruned is the result of Prune.
type Pruned struct {
	Versions int64 `json:"versions"`
	Bytes    int64 `json:"bytes"`
}

// Prune removes the given versions and the files that only they use. Lance
// itself spares the latest version and tagged ones.
func (e *Engine) Prune(ctx context.Context, t Table, versions []uint64) (Pruned, error) {
	return e.PrunePaced(ctx, t, versions, 0)
}

// PrunePaced is Prune with at most perSecond deletes, or no limit for 0.
func (e *Engine) PrunePaced(ctx context.Context, t Table, versions []uint64, perSecond int64) (Pruned, error) {
	return Run[Pruned](ctx, e, "prune", t, map[string]any{"versions": versions, "per_second": perSecond})
}

// Doomed is a file that a prune would remove.
type Doomed struct {
	// Name is relative to the table.
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
	// Uncommitted marks one that Lance finds in no version, and takes for old by its modification time.
	Uncommitted bool `json:"uncommitted"`
}

// ExplainPrune is Lance's own dry run of Prune.
func (e *Engine) ExplainPrune(ctx context.Context, t Table, versions []uint64) ([]Doomed, error) {
	return Run[[]Doomed](ctx, e, "explain_prune", t, map[string]any{"versions": versions})
}

// Seal commits a delete that changes no row, and names the given fragments as
// changed or, if the table no longer has them, as removed.
func (e *Engine) Seal(ctx context.Context, t Table, fragments []uint32) (Committed, error) {
	return Run[Committed](ctx, e, "seal", t, map[string]any{"fragments": fragments})
}
