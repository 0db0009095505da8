package policy

import (
	"time"

	"lancekeeper/internal/table"
)

// Fate is what becomes of an old version. A later one is a sooner end.
type Fate int

// The fates.
const (
	// Kept is for tags, branches and keep_versions, and where prune may not run.
	Kept Fate = iota + 1
	// Inherited versions stay until the policy sets prune.keep.
	Inherited
	Later
	Due
)

// Forecast is what prune and sweep would remove if nothing more were committed.
// It leaves cooldowns and windows aside.
type Forecast struct {
	// Versions has the old versions that are not Kept.
	Versions map[uint64]Fate
	// Due reports whether anything may go now.
	Due bool
	// First is when the next version or directory expires, and Last when the last version does.
	First, Last time.Time
	// DirsDue is the size of the index directories that may go now, and DirsLater
	// that of the others.
	DirsDue, DirsLater int64
	// Withheld says why an action removes nothing.
	Withheld map[Action]string
}

// Foresee asks the rules that Decide uses, now and at the end of time. The
// snapshot must have its orphans.
func Foresee(snap *table.Snapshot, history History, rules *Rules, now time.Time) Forecast {
	f := Forecast{Versions: map[uint64]Fate{}, Withheld: map[Action]string{}}
	ask := func(action Action, want func(*decision, bool) Step, at time.Time) Step {
		step := want(&decision{Rules: rules, snap: snap, history: &history, time: at}, false)
		if !rules.Enabled(action) {
			step = Step{Alert: true, Reason: "switched off by the policy"}
		} else if history.Hold != nil {
			step = Step{Alert: true, Reason: "the table is held: " + history.Hold.String()}
		}
		if step.Alert {
			f.Withheld[action] = step.Reason
		}
		return step
	}
	end := now.AddDate(300, 0, 0)
	dirs := ask(Sweep, (*decision).sweep, now)
	f.DirsDue, f.DirsLater, f.First = dirs.Bytes, ask(Sweep, (*decision).sweep, end).Bytes-dirs.Bytes, dirs.Next

	due, later := ask(Prune, (*decision).prune, now), ask(Prune, (*decision).prune, end)
	f.Due, history.FirstVersion = dirs.Run || due.Run, 0
	for _, version := range ask(Prune, (*decision).prune, end).Versions {
		f.Versions[version] = Inherited
	}
	for _, version := range later.Versions {
		f.Versions[version] = Later
	}
	for _, version := range due.Versions {
		f.Versions[version] = Due
	}
	for i, version := range snap.Versions {
		if f.Versions[version.Number] == Later {
			f.First = earliest(f.First, due.Next)
			f.Last = snap.Versions[i+1].Time.Add(rules.keep)
		}
	}
	return f
}
