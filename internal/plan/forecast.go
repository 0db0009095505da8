package plan

import (
	"maps"
	"time"

	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// Fate is what becomes of an old version. A later one is a sooner end.
type Fate int

// The fates.
const (
	// Stays is for tags, branches, witnesses and keep_versions, and where prune may not run.
	Stays Fate = iota + 1
	// InSnapshot versions stay for a tag of ours alone.
	InSnapshot
	// Inherited versions stay until the policy sets prune.keep.
	Inherited
	GoesLater
	GoesNow
)

// Forecast is what prune and sweep would remove if nothing more were committed.
// It leaves cooldowns and windows aside.
type Forecast struct {
	// Versions has the old versions that may go.
	Versions map[uint64]Fate
	// Due reports whether anything may go now.
	Due bool
	// First is when the next version or directory expires, and Last when the last version does.
	First, Last time.Time
	// DirsDue is the size of the index directories that may go now, and DirsLater that of the others.
	DirsDue, DirsLater int64
	// LeftoversDue is the size of the uncommitted files that may go now.
	LeftoversDue int64
	// Withheld says why an action removes nothing.
	Withheld map[policy.Action]string
}

// Foresee asks the rules that Decide uses, now and at the end of time. The input must have its Garbage.
func Foresee(in Input) Forecast {
	f := Forecast{Versions: map[uint64]Fate{}, Withheld: map[policy.Action]string{}}
	atEnd := in
	atEnd.Now = in.Now.AddDate(300, 0, 0)
	inheritedToo := atEnd
	inheritedToo.History = new(*in.History)
	inheritedToo.History.FirstVersion = 0

	dirs := f.ask(in, policy.Sweep, (*planner).sweep)
	f.DirsDue = dirs.Cost.Freed
	f.DirsLater = f.ask(atEnd, policy.Sweep, (*planner).sweep).Cost.Freed - f.DirsDue
	f.First = dirs.Next

	due := f.ask(in, policy.Prune, (*planner).prune)
	f.Due = dirs.Runs() || due.Runs()
	if due.Runs() {
		f.LeftoversDue = leftoverBytes(in.ExpiredLeftovers())
	}
	f.markSnapshots(in)
	f.assign(Inherited, f.ask(inheritedToo, policy.Prune, (*planner).prune))
	f.assign(GoesLater, f.ask(atEnd, policy.Prune, (*planner).prune))
	f.assign(GoesNow, due)
	for i, version := range in.Table.Versions {
		if f.Versions[version.Number] == GoesLater {
			f.First = earliest(f.First, due.Next)
			f.Last = in.Table.Versions[i+1].Time.Add(in.Settings.Prune.Keep)
		}
	}
	return f
}

func (f *Forecast) ask(in Input, action policy.Action, propose func(*planner, bool) Proposal) Proposal {
	p := newPlanner(in)
	proposal := propose(p, false)
	if p.switchedOff(action) != "" || in.Settings.Observing {
		proposal = Proposal{Alert: true, Reason: "switched off by the policy"}
	} else if in.History.Hold != nil {
		proposal = Proposal{Alert: true, Reason: "the table is held: " + in.History.Hold.String()}
	}
	if proposal.Alert {
		f.Withheld[action] = proposal.Reason
	}
	return proposal
}

func (f *Forecast) assign(fate Fate, prune Proposal) {
	if !prune.Runs() {
		return
	}
	for _, version := range prune.Work.Effect().Prunes {
		f.Versions[version] = fate
	}
}

func (f *Forecast) markSnapshots(in Input) {
	others := new(*in.Table)
	others.Tags = maps.Clone(others.Tags)
	snapshots := Snapshots(in.Table)
	for _, s := range snapshots {
		delete(others.Tags, s.Tag)
	}
	in.Table = others
	named := newPlanner(in).namedVersions()
	for _, s := range snapshots {
		i, _ := table.FindVersion(others.Versions, s.Version)
		if !named[s.Version] && int64(len(others.Versions)-i) > in.Settings.Prune.KeepVersions {
			f.Versions[s.Version] = InSnapshot
		}
	}
}
