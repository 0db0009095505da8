package plan

import (
	"time"

	"lancekeeper/policy"
)

// Rewrites is what the rewrites of a plan would do, with those that only wait their turn.
type Rewrites struct {
	// Replaced is the size of the files that the latest version would no longer need.
	Written, Replaced int64
	// Commits counts theirs, and Afterwards those that follow a compaction's.
	Commits, Afterwards int
}

// Foreseen adds up the rewrites.
func (p Plan) Foreseen() (r Rewrites) {
	for _, d := range p.Decisions {
		if d.Action.Deletes() || !d.Runs() && !d.Waiting {
			continue
		}
		r.Written += d.Cost.Written
		r.Replaced += d.Cost.Replaced
		r.Commits++
		if d.Action == policy.Compact {
			r.Commits++ // it reserves ids first
		} else {
			r.Afterwards++
		}
	}
	return r
}

// After is the input as prune would meet it behind those rewrites, whose versions push older ones out of keep_versions.
func (in Input) After(r Rewrites) Input {
	in.Settings = new(*in.Settings)
	in.Settings.Prune.KeepVersions = max(in.Settings.Prune.KeepVersions-int64(r.Commits), 1)
	return in
}

// FreedAtOnce reports whether what they replace would go in the same pass, given the forecast of After.
func (r Rewrites) FreedAtOnce(s *policy.Settings, f Forecast, versions int) bool {
	_, withheld := f.Withheld[policy.Prune]
	going := 0
	for _, fate := range f.Versions {
		if fate == GoesNow {
			going++
		}
	}
	return s.Prune.Keep == 0 && !withheld && going == versions-1 && int64(r.Afterwards)+1 >= s.Prune.KeepVersions
}

// WithKeep is the input as the flag --keep would make it.
func (in Input) WithKeep(keep time.Duration) Input {
	in.Settings = new(*in.Settings)
	in.Settings.Prune.Keep = keep
	in.Settings.Prune.InheritedToo = true
	return in
}
