package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// This file has all that the policy knows of each action: its name, its row, its settings and their keys.

// Action is one kind of upkeep.
type Action string

// The actions, as the policy file spells them.
const (
	Compact         Action = "compact"
	CreateIndex     Action = "create_index"
	OptimizeIndices Action = "optimize_indices"
	Remap           Action = "remap"
	Snapshot        Action = "snapshot"
	Prune           Action = "prune"
	Sweep           Action = "sweep"
)

// Actions lists them in the order of a pass.
var Actions = []Action{Compact, CreateIndex, OptimizeIndices, Remap, Snapshot, Prune, Sweep}

type actionRow struct {
	summary string
	deletes bool
	// cooldown, if set, is built in and stands in place of the table's.
	cooldown time.Duration
}

var actionRows = map[Action]actionRow{
	Compact:         {summary: "Merge a table's small fragments and drop its deleted rows"},
	CreateIndex:     {summary: "Build an index on a table"},
	OptimizeIndices: {summary: "Add a table's unindexed rows to its indices"},
	Remap:           {summary: "Bring indices up to date with deferred compactions"},
	Snapshot:        {summary: "Tag a table's latest version, and let old snapshots go", deletes: true},
	Prune:           {summary: "Remove a table's old versions", deletes: true, cooldown: 10 * time.Minute},
	Sweep:           {summary: "Remove index directories that no version names", deletes: true, cooldown: 10 * time.Minute},
}

// ParseAction accepts hyphens for underscores, as commands spell them.
func ParseAction(name string) (Action, error) {
	action := Action(strings.ReplaceAll(strings.TrimSpace(name), "-", "_"))
	if !slices.Contains(Actions, action) {
		return "", fmt.Errorf("unknown action %q; choose from %v", name, Actions)
	}
	return action, nil
}

// Summary says in one line what the action does.
func (a Action) Summary() string { return actionRows[a].summary }

// Deletes reports whether the action removes files, or the tags that keep them. The others add some.
func (a Action) Deletes() bool { return actionRows[a].deletes }

// DeferMode is a value of compact.defer_index_remap.
type DeferMode string

// The modes.
const (
	DeferAuto   DeferMode = "auto"
	DeferAlways DeferMode = "true"
	DeferNever  DeferMode = "false"
)

// ActionSettings holds the keys that are particular to each action.
type ActionSettings struct {
	Compact struct {
		MinSmallFragments int64
		// IndexedToo applies MinSmallFragments to indexed fragments on a table that is not crowded. Setting the key does that.
		IndexedToo   bool
		DeletedRatio float64
		// OwnThreshold is set if the user chose either threshold.
		OwnThreshold bool
		// These stand in for the two thresholds in a forced run. Only a flag sets them.
		ForcedFragments int64
		ForcedRatio     float64
		TargetSize      int64
		Defer           DeferMode
	}
	CreateIndex     struct{ RetrainFactor float64 }
	OptimizeIndices struct {
		MinUnindexedRows int64
		MaxDelay         time.Duration
		MaxSegments      int64
		IndexNames       []string
		NumToMerge       *int64
		Retrain          bool
		// OwnThreshold is set if the user chose MinUnindexedRows.
		OwnThreshold bool
	}
	Remap struct {
		MaxReuseVersions int64
		MaxDelay         time.Duration
	}
	Snapshots SnapshotCounts
	Prune     struct {
		Keep time.Duration
		// InheritedToo applies Keep to the versions from before first sight. Setting the key does that.
		InheritedToo        bool
		KeepVersions        int64
		DeleteRate          int64
		AllowShortRetention bool
	}
	Sweep struct {
		EmptyAfter          time.Duration
		ExpiredAfter        time.Duration
		DeleteRate          int64
		AllowShortRetention bool
	}
}

// SnapshotCounts says for how many periods of each length a snapshot is kept.
type SnapshotCounts struct{ Hourly, Daily, Weekly, Monthly int64 }

// Shortest names the key of the shortest period that has a count.
func (s SnapshotCounts) Shortest() string {
	switch {
	case s.Hourly > 0:
		return "hourly"
	case s.Daily > 0:
		return "daily"
	case s.Weekly > 0:
		return "weekly"
	}
	return "monthly"
}

func builtInActionSettings() (s ActionSettings) {
	s.Compact.MinSmallFragments = 8
	s.Compact.ForcedFragments = 2
	s.Compact.DeletedRatio = 0.1
	s.Compact.TargetSize = 512 << 20
	s.Compact.Defer = DeferAuto
	s.CreateIndex.RetrainFactor = 4
	s.OptimizeIndices.MinUnindexedRows = 1000
	s.OptimizeIndices.MaxDelay = 10 * time.Minute
	s.OptimizeIndices.MaxSegments = 8
	s.Remap.MaxReuseVersions = 8
	s.Remap.MaxDelay = day
	s.Prune.Keep = week
	s.Prune.KeepVersions = 2
	s.Sweep.EmptyAfter = time.Hour
	s.Sweep.ExpiredAfter = week
	return s
}

// A key that is set while the request is forced comes from a flag.
var actionKeys = []key[Rules]{
	newKey("create_index.retrain_factor", growth, "retrain a declared vector index once the table has grown this many times, or off",
		func(r *Rules, v float64) { r.CreateIndex.RetrainFactor = v }),

	newKey("optimize_indices.min_unindexed_rows", count(1), "update indices once one lacks this many rows",
		func(r *Rules, v int64) {
			r.OptimizeIndices.MinUnindexedRows = v
			r.OptimizeIndices.OwnThreshold = true
		}),
	newKey("optimize_indices.max_delay", duration, "or once any row has waited this long",
		func(r *Rules, v time.Duration) { r.OptimizeIndices.MaxDelay = v }),
	newKey("optimize_indices.max_segments", count(1), "merge the newest segments to stay within this many",
		func(r *Rules, v int64) { r.OptimizeIndices.MaxSegments = v }),
	newKey("optimize_indices.index_names", names, "update only these indices",
		func(r *Rules, v []string) { r.OptimizeIndices.IndexNames = v }),
	newKey("optimize_indices.num_indices_to_merge", count(0), "always merge this many of the newest segments, in place of max_segments",
		func(r *Rules, v int64) { r.OptimizeIndices.NumToMerge = &v }),
	newKey("optimize_indices.retrain", boolean, "rebuild vector indices with a newly trained model",
		func(r *Rules, v bool) { r.OptimizeIndices.Retrain = v }),

	newKey("compact.min_small_fragments", count(2), "merge small neighbouring fragments once there are this many",
		func(r *Rules, v int64) {
			r.Compact.MinSmallFragments = v
			r.Compact.IndexedToo = true
			r.Compact.OwnThreshold = true
			if r.Request.Force {
				r.Compact.ForcedFragments = v
			}
		}),
	newKey("compact.deleted_ratio", ratio, "rewrite a fragment once more than this share of its rows is deleted",
		func(r *Rules, v float64) {
			r.Compact.DeletedRatio = v
			r.Compact.OwnThreshold = true
			if r.Request.Force {
				r.Compact.ForcedRatio = v
			}
		}),
	newKey("compact.target_size", size, "largest fragment to make; one of half this size is left alone",
		func(r *Rules, v int64) { r.Compact.TargetSize = v }),
	newKey("compact.defer_index_remap", deferral, "leave indices as they are when rows move: auto, true or false",
		func(r *Rules, v DeferMode) { r.Compact.Defer = v }),

	newKey("remap.max_reuse_versions", count(1), "remap once this many compactions are deferred",
		func(r *Rules, v int64) { r.Remap.MaxReuseVersions = v }),
	newKey("remap.max_delay", duration, "or once one has waited this long",
		func(r *Rules, v time.Duration) { r.Remap.MaxDelay = v }),

	newKey("snapshots.hourly", count(0), "keep a snapshot for each of the last so many hours with a change",
		func(r *Rules, v int64) { r.Snapshots.Hourly = v }),
	newKey("snapshots.daily", count(0), "keep a snapshot for each of the last so many days with a change",
		func(r *Rules, v int64) { r.Snapshots.Daily = v }),
	newKey("snapshots.weekly", count(0), "keep a snapshot for each of the last so many weeks with a change",
		func(r *Rules, v int64) { r.Snapshots.Weekly = v }),
	newKey("snapshots.monthly", count(0), "keep a snapshot for each of the last so many months with a change",
		func(r *Rules, v int64) { r.Snapshots.Monthly = v }),

	newKey("prune.keep", duration, "keep a version for this long after it was replaced",
		func(r *Rules, v time.Duration) {
			r.Prune.Keep = v
			r.Prune.InheritedToo = true
		}),
	newKey("prune.keep_versions", count(1), "keep at least this many versions, however old",
		func(r *Rules, v int64) { r.Prune.KeepVersions = v }),
	newKey("prune.delete_rate_limit", count(0), "most deletes a second; 0 for no limit",
		func(r *Rules, v int64) { r.Prune.DeleteRate = v }),
	newKey("prune.allow_short_retention", boolean, "allow keep under 10 minutes",
		func(r *Rules, v bool) { r.Prune.AllowShortRetention = v }),

	newKey("sweep.empty_after", duration, "remove empty and once-committed index directories at this age",
		func(r *Rules, v time.Duration) { r.Sweep.EmptyAfter = v }),
	newKey("sweep.expired_after", duration, "remove other unreferenced index directories at this age",
		func(r *Rules, v time.Duration) { r.Sweep.ExpiredAfter = v }),
	newKey("sweep.delete_rate_limit", count(0), "most deletes a second in a bucket; 0 for no limit",
		func(r *Rules, v int64) { r.Sweep.DeleteRate = v }),
	newKey("sweep.allow_short_retention", boolean, "allow empty_after under 10 minutes and expired_after under a day",
		func(r *Rules, v bool) { r.Sweep.AllowShortRetention = v }),
}
