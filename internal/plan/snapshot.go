package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"lancekeeper/internal/table"
	"lancekeeper/internal/words"
	"lancekeeper/policy"
)

// Retag takes a snapshot of the latest version, unless Name is empty, and lets others go.
type Retag struct {
	Name   string
	Remove []string
}

// Effect implements Work.
func (r Retag) Effect() Effect { return Effect{OnlyAdds: len(r.Remove) == 0} }

func (Retag) show(*policy.Step) {}

func (Retag) record(*History, Decision, Outcome, time.Time) {}

// Snapshot is a tag that we made.
type Snapshot struct {
	Tag     string    `json:"tag"`
	Time    time.Time `json:"time"`
	Version uint64    `json:"version"`
}

const (
	snapshotPrefix = "lancekeeper-"
	snapshotTime   = "20060102T150405Z"
)

// snapshotTag holds the version too, so a tag that a person has moved is no longer ours. That takes no record.
func snapshotTag(at time.Time, version uint64) string {
	return fmt.Sprintf("%s%s-v%d", snapshotPrefix, at.UTC().Format(snapshotTime), version)
}

// Snapshots returns those of a table, newest first.
func Snapshots(s *table.Snapshot) []Snapshot {
	var found []Snapshot
	for tag, ref := range s.Tags {
		stamp, _, _ := strings.Cut(strings.TrimPrefix(tag, snapshotPrefix), "-")
		at, err := time.Parse(snapshotTime, stamp)
		if err == nil && ref.Branch == "" && tag == snapshotTag(at, ref.Version) {
			found = append(found, Snapshot{tag, at, ref.Version})
		}
	}
	slices.SortFunc(found, func(a, b Snapshot) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(b.Version, a.Version)) })
	return found
}

// period is one of the lengths of time for which the policy counts snapshots.
type period struct {
	count int64
	// of names the period that a local time lies in.
	of func(time.Time) string
}

// periods are shortest first.
func (p *planner) periods() []period {
	layout := func(layout string) func(time.Time) string {
		return func(t time.Time) string { return t.Format(layout) }
	}
	s := p.Settings.Snapshots
	all := []period{
		{s.Hourly, layout("2006-01-02 15 -0700")}, // the hour that is repeated in autumn counts twice
		{s.Daily, layout(time.DateOnly)},
		{s.Weekly, func(t time.Time) string { return fmt.Sprint(t.ISOWeek()) }},
		{s.Monthly, layout("2006-01")},
	}
	return slices.DeleteFunc(all, func(x period) bool { return x.count == 0 })
}

// snapshot removes none where the policy names none, since a command may have been run without its policy.
func (p *planner) snapshot(forced bool) Proposal {
	periods := p.periods()
	if len(periods) == 0 {
		return Proposal{Reason: "the policy names no snapshots", Alert: p.Request.Force}
	}
	if p.othersCompact() {
		p.warn("the application's own optimize() can fail on snapshots that are older than its cleanup's limit; take those calls out")
	}
	existing := Snapshots(p.Table)
	changed := !slices.ContainsFunc(existing, func(s Snapshot) bool { return s.Version >= p.History.LastChange })
	proposal := Proposal{Rule: p.Settings.Origin("snapshots." + p.Settings.Snapshots.Shortest())}
	next := p.nextSnapshot(existing, periods)
	var work Retag
	var parts []string
	switch {
	case !changed:
		proposal.Reason = "the table has not changed since its last snapshot"
	case next.After(p.Now) && !forced:
		proposal.Reason = "this period has its snapshot"
		proposal.Next = next
	default:
		work.Name = snapshotTag(p.Now, p.Table.Version)
		existing = slices.Insert(existing, 0, Snapshot{work.Name, p.Now, p.Table.Version})
		parts = append(parts, fmt.Sprintf("tag version %d as %s", p.Table.Version, work.Name))
	}
	surplus := p.surplus(existing, periods)
	if p.Proof == nil || p.Proof.Unsafe == "" {
		work.Remove = surplus
	} else if work.Name == "" && len(surplus) > 0 {
		return p.ifSafe(policy.Snapshot, proposal)
	}
	if len(work.Remove) > 0 {
		parts = append(parts, "let "+words.Count(len(work.Remove), "snapshot")+" go")
	}
	if len(parts) > 0 {
		proposal.Work = work
		proposal.Reason = strings.Join(parts, ", and ")
	}
	return proposal
}

// nextSnapshot returns the first time from now on at which one of the periods has none.
func (p *planner) nextSnapshot(existing []Snapshot, periods []period) time.Time {
	const step = 15 * time.Minute // in every zone, a period starts at a multiple of this
	taken := map[string]bool{}
	for _, s := range existing {
		for _, period := range periods {
			taken[period.of(s.Time.In(p.Settings.Location))] = true
		}
	}
	at := p.Now
	for !slices.ContainsFunc(periods, func(x period) bool { return !taken[x.of(at)] }) {
		at = at.Truncate(step).Add(step)
	}
	return at
}

// surplus keeps the last snapshot in each of the latest periods that have one. Those that are dated
// in the future stay and take no place, as the clock may have been wrong then or be wrong now.
func (p *planner) surplus(existing []Snapshot, periods []period) (tags []string) {
	last := make([]string, len(periods))
	for _, s := range existing {
		kept := s.Time.After(p.Now)
		for i := range periods {
			name := periods[i].of(s.Time.In(p.Settings.Location))
			if !s.Time.After(p.Now) && periods[i].count > 0 && name != last[i] {
				periods[i].count--
				last[i] = name
				kept = true
			}
		}
		if !kept {
			tags = append(tags, s.Tag)
		}
	}
	return tags
}
