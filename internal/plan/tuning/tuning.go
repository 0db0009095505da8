// Package tuning holds every number that the planner goes by, and that the policy
// file does not set. The figures behind them are those of docs/benchmark.md.
package tuning

import "time"

// Units.
const (
	MiB  = 1 << 20
	Day  = 24 * time.Hour
	Week = 7 * Day
)

// Which fragments merge. The aim is few fragments for few bytes rewritten.
const (
	// TinyFragment is cheaper to rewrite than to keep apart.
	TinyFragment = 1 * MiB
	// FullRows is Lance's own idea of a full fragment. It bounds narrow tables, whose remap takes memory by the row.
	FullRows = 1 << 20
	// GroupRows lets two fragments that are not quite full merge.
	GroupRows = 2 * FullRows
	// FullDivisor: a fragment of this part of the target is full, as merging it could at most double it.
	FullDivisor = 2
	// CrowdFactor times min_small_fragments is how many small fragments a table may
	// keep. That many cost a query next to nothing, and merging more at once rewrites each byte less often.
	CrowdFactor = 4
	// A fragment dominates a run if it has more than DominantFragments shares of min_small_fragments,
	// within these bounds. So a byte is rewritten only into a fragment 1.5 to 4 times the size of its last.
	DominantFragments = 2
	LeastDominant     = 0.25
	MostDominant      = 2.0 / 3
	// LeastDeadColumns is less than a rewrite's own manifests take.
	LeastDeadColumns = MiB / 16
	// Columns that are replaced more often than once in ReplacedRest would be dead again just after a rewrite.
	ReplacedRest = time.Hour
	// GatherMarkup is how much dearer, for each fragment saved, a wider gathering may be than a narrow one.
	GatherMarkup = 2
)

// How a compaction reads and writes.
const (
	// BatchBytes bounds memory: Lance batches by rows, and its MostBatchRows would be 8 GB of megabyte rows.
	BatchBytes    = 16 * MiB
	MostBatchRows = 8192
	// LeanDivisor shrinks the batches after a kill for memory.
	LeanDivisor = 8
	// CopyFrom is the mean fragment size from which pages are copied as they are, being of a good size already.
	CopyFrom = 1 * MiB
)

// When a remap is deferred.
const (
	// DeferFactor: a remap rewrites the same segments in the end, so deferring pays only
	// if they are this many times larger than the part that moves. More is then likely to move first.
	DeferFactor = 2
	// LargeRemap is the size of indices whose rewrite we would not waste, as by losing to a writer that deletes.
	LargeRemap = 16 * MiB
	// ReuseFactor times max_reuse_versions ends deferring, should the remap fall behind.
	ReuseFactor = 2
	// IndexShare: an index whose writer recorded no size is taken for this part of what it covers.
	IndexShare = 10
)

// What indices may write, in bytes for each byte of new rows.
const (
	// Upkeep aims at three. A row is compacted twice on its way into a large fragment, which leaves IndexAim to the indices.
	IndexAim = 1.0
	// NeededWrites is how often they must write a row: in a new segment, in a merge, and in a remap.
	NeededWrites = 3
	// EarlyMerges is the most that they may spend of the rest, together, to stay below max_segments.
	// However little is left, they may add this part to what they must write, which lets a light index merge beside a heavy one.
	EarlyMerges  = 0.5
	EarlyDivisor = 10
	// JoinShare is what a merge may write, for each byte that it lets a compaction join.
	JoinShare = 0.5
	// WholeRewrites is for an index of LargeRemap or more that is rewritten whole, in a merge or in a remap at once.
	// It is as much again as that aim. Without it the cost would follow the size of the table.
	WholeRewrites = 3
)

// How an index is built.
const (
	// TrainingRows is the least that product quantization needs.
	TrainingRows = 256
	// PartRows keeps a part from costing more to start and to query than it saves.
	PartRows = 100_000
	// BuildSegmentsDivisor: a build's segments are large, so they take this part of max_segments and leave the rest to new rows.
	BuildSegmentsDivisor = 2
	// CodeDimensions to a code suit real embeddings. Short vectors need finer ones, to have LeastCodes.
	CodeDimensions = 16
	LeastCodes     = 8
	// These are Lance's own choices for a whole build: the rows to train each centroid
	// on, the most partitions, and the rows for each partition of a type not in PartitionRows.
	SampleRate         = 256
	MostPartitions     = 4096
	OtherPartitionRows = 1 << 20
)

// PartitionRows is Lance's own choice of rows for each partition.
var PartitionRows = map[string]int64{"ivf_flat": 4096, "ivf_pq": 8192, "ivf_rq": 4096}

// What a new index is expected to take. These only have to be right within a factor of two, for min_free and heavy.
const (
	RowIDBytes       = 8
	RowsPerZoneByte  = 16
	BloomBytesPerRow = 4
	// PositionsFactor is the size of n-grams or positions, against that of the text.
	PositionsFactor = 3
	// CodeOverhead is what a scalar or binary code takes beyond one byte for each dimension.
	CodeOverhead = 16
	// GraphBytesPerRow is 40 neighbours with their distances.
	GraphBytesPerRow = 320
)

// Which table's work goes first.
const (
	// SmallJob is done in a second or two.
	SmallJob = 32 * MiB
	// JobOverhead stands for the commit and the check that even the least job takes.
	JobOverhead = 4 * MiB
	// OpeningCost: one more fragment or segment slows a query about as much as reading this.
	OpeningCost = MiB / 4
	// Work that is worth twice as much counts as having waited HeadStartPerDoubling longer.
	// So none is overtaken by work that fell due more than twice MostHeadStart after it.
	HeadStartPerDoubling = 30 * time.Second
	MostHeadStart        = 5 * time.Minute
	// LeastSlice: under budget.write_rate, a compaction takes groups for one cooldown's worth of bytes, or for this long.
	LeastSlice = 10 * time.Second
)

// After trouble.
const (
	// FailureBackoff is the first wait after a failure. RetryBackoff is that after one which
	// the next try need not meet: a conflict, or a kill for memory. Both double up to MostBackoff.
	FailureBackoff = 30 * time.Second
	RetryBackoff   = time.Second
	MostBackoff    = time.Hour
	// Jobs stay at half their size for this long after a kill, or after an index's second conflict, whose cause passes sooner.
	ShrinkAfterKill      = Day
	ShrinkAfterConflicts = time.Hour
	// LeastJob is the size below which making a job smaller gains nothing.
	LeastJob = 4 * MiB
	// After a lost compaction, groups are of a size that one commit in CommitsPerHit touches. A small job
	// overlaps two or so, and then mostly wins. While all win, they grow by a part of ContestGrowthDivisor.
	CommitsPerHit        = 4
	ContestGrowthDivisor = 4
	MostContested        = 1 << 40
	// They stay small for ContestBase and ContestPerMiB of the loss, doubling with each loss up
	// to ContestCap and ContestCapPerMiB, and at most a day. That keeps the waste under a gigabyte, or one try, a day.
	ContestBase      = 3 * time.Second
	ContestPerMiB    = time.Second
	ContestCap       = time.Minute
	ContestCapPerMiB = 2 * time.Minute
	// EngineRetry is how soon a missing engine is looked for again, since installing one sends no event.
	EngineRetry = time.Minute
)

// Beside an application.
const (
	// Recent is how long a commit counts as evidence of its writer, who may come by only weekly.
	Recent = Week
	// An application maintains its table if it did so twice within LongestHabit, which has room for
	// an hourly timer. It keeps up until it has let MissedRounds pass, and for StandDown at least.
	LongestHabit = 2 * time.Hour
	MissedRounds = 2
	StandDown    = 10 * time.Minute
	// AfterBuild is how long more index builds are expected after one. A first setup rarely outlasts a day.
	AfterBuild = Day
	// StaleFragments is where slow scans and open files cost more than the risk to a stale handle: half of
	// the usual limit of 1,024 open files. A steady writer soon refreshes its handle, so there half as many do.
	StaleFragments             = 512
	StaleFragmentsWhileWriting = StaleFragments / 2
	// A writer is steady if it has made no pause of over SteadyGap for SteadyFor. A burst of loading is shorter.
	SteadyGap = 5 * time.Second
	SteadyFor = time.Minute
	// BackfillPause is how long a backfill may take over one fragment, as when it calls a model for each row.
	BackfillPause = time.Hour
	// BuildPause has room for a person to see that an index build has failed, and for the next try.
	BuildPause = time.Hour
)

// When space is short.
const (
	// LeastInodes is more than any one job takes.
	LeastInodes = 1000
	// RoomDivisor: a job takes this part of the room, and leaves the rest for what its estimate misses.
	RoomDivisor = 2
	// RoomRetry is how soon space is looked for again, since freeing it sends no event.
	RoomRetry = time.Minute
)

// ShorterKeeps are offered, in this order, to a table that lacks room.
var ShorterKeeps = []time.Duration{Week, 2 * Day, 12 * time.Hour, time.Hour, 10 * time.Minute}

// Deleting.
const (
	// ArrivalGrace is how long a copy may stall. It is what Lance allows a write that has yet to commit.
	ArrivalGrace = Week
	// UncommittedGrace is the same for a file that no version names, and LeftoverSearch how often those are sought.
	UncommittedGrace = Week
	LeftoverSearch   = Week
	// A prune reads every retained manifest, at four requests each in a bucket. Past ShortHistory versions it waits
	// until it can remove one for every RetainedPerPruned, or else for that part of keep, and LeastPruneWait at least.
	ShortHistory      = 200
	RetainedPerPruned = 4
	LeastPruneWait    = Day
	// MostUnsealed bounds the witnesses that a seal could replace. Each can hold a whole copy of the table.
	MostUnsealed = 1
	// To foresee a table's own cleanup, a step is taken to commit this much later, and this many times, at the most.
	StepLength  = time.Hour
	StepCommits = 16
)
