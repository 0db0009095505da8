// Package api is the daemon's HTTP interface: its JSON, its server with the
// status page, and a client.
package api

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"lancekeeper/internal/advise"
	"lancekeeper/internal/plan"
	"lancekeeper/internal/state"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// State sums a table up in one word.
type State string

// The states.
const (
	Held      State = "held"
	Unhealthy State = "unhealthy"
	Paused    State = "paused"
	Working   State = "working"
	Waiting   State = "waiting"
	OK        State = "ok"
)

// States lists them worst first. A table has the first one that applies.
var States = []State{Held, Unhealthy, Paused, Working, Waiting, OK}

// Bad reports whether a person has to look.
func (s State) Bad() bool { return s == Held || s == Unhealthy }

// Status is the daemon with a page of its tables, worst first.
type Status struct {
	Version  string   `json:"version"`
	Roots    []string `json:"roots"`
	StateDir string   `json:"state_dir"`
	// Replicas are those of the cluster, if there is one. The rest then covers them all.
	Replicas []string `json:"replicas,omitempty"`
	// Paused is the overall pause.
	Paused bool `json:"paused"`
	// Problems are the daemon's own, such as a root that cannot be listed.
	Problems []string `json:"problems,omitempty"`
	// Counts covers all tables, and Total those that the filter matches.
	Counts map[State]int `json:"counts"`
	Total  int           `json:"total"`
	Tables []Table       `json:"tables"`
	// Totals covers all tables.
	Totals Totals `json:"totals"`
}

// Totals is what upkeep has cost and saved so far, and how the disk stands.
type Totals struct {
	state.Ledger
	// DiskBytes is the size of all files, as of Measured. Tables in a bucket are not measured.
	DiskBytes        int64     `json:"disk_bytes"`
	ReclaimableBytes int64     `json:"reclaimable_bytes"`
	Measured         time.Time `json:"measured,omitzero"`
}

// Table is how one table stands.
type Table struct {
	URI string `json:"uri"`
	// Name is what its users call it.
	Name string `json:"name"`
	// Replica keeps it, if there is a cluster.
	Replica  string   `json:"replica,omitempty"`
	State    State    `json:"state"`
	Paused   bool     `json:"paused"`
	Problems []string `json:"problems,omitempty"`
	// Failures are problems that only the pause excuses.
	Failures []string `json:"failures,omitempty"`
	table.Summary
	Totals Totals `json:"totals"`
	// Queued are the requests that wait for their turn. An empty one is for whatever is due.
	Queued  []policy.Action `json:"queued,omitempty"`
	Looked  time.Time       `json:"looked,omitzero"`
	Running *Work           `json:"running,omitempty"`
	Last    *Outcome        `json:"last,omitempty"`
	Next    *Work           `json:"next,omitempty"`
}

// Work is a step with the time at which it started, or is considered again.
type Work struct {
	Action policy.Action `json:"action"`
	Reason string        `json:"reason"`
	Time   time.Time     `json:"time,omitzero"`
}

// Outcome is how a step ended.
type Outcome struct {
	Action  policy.Action `json:"action"`
	Outcome state.Outcome `json:"outcome"`
	Time    time.Time     `json:"time"`
	Error   string        `json:"error,omitempty"`
}

// Decision is what the last look made of one action.
type Decision struct {
	Work
	Rule    string `json:"rule,omitempty"`
	Enabled bool   `json:"enabled"`
	// Wanted is set if there is work, which may be waiting for Time.
	Wanted bool `json:"wanted"`
	Alert  bool `json:"alert,omitempty"`
}

// Detail is all that is known about one table.
type Detail struct {
	Table
	Decisions []Decision     `json:"decisions"`
	Warnings  []string       `json:"warnings,omitempty"`
	Clients   policy.Clients `json:"clients,omitzero"`
	// Declined is the last request to run an action now, if it came to nothing.
	Declined *Work `json:"declined,omitempty"`
	// Snapshots are newest first.
	Snapshots []plan.Snapshot `json:"snapshots,omitempty"`
	// Verified is the result of the last request to verify the table.
	Verified *Verified `json:"verified,omitempty"`
	// Samples are oldest first.
	Samples []state.Sample `json:"samples"`
}

// Verified is how a verification ended.
type Verified struct {
	Time     time.Time `json:"time"`
	Version  uint64    `json:"version,omitempty"`
	Problems []string  `json:"problems"`
}

// Sorts lists the orders of tables. All but the first put the greatest first, and a leading minus turns each round.
var Sorts = []string{"name", "unindexed_rows", "fragments", "bytes", "disk_bytes", "reclaimable_bytes"}

// Pauses is the answer to pause and resume.
type Pauses struct {
	All    bool     `json:"all"`
	Tables []string `json:"tables"`
}

// Filter picks tables. Its zero value picks none, but still counts them.
type Filter struct {
	State State
	// Search is a part of the name in any case, or of the URI if it has a slash or ".lance".
	Search string
	// Sort is one of Sorts. Empty puts the worst first.
	Sort          string
	Offset, Limit int
}

// Daemon is what the server serves. URIs arrive as the caller spelled them.
type Daemon interface {
	Ready() bool
	Status(ctx context.Context, f Filter) Status
	Detail(ctx context.Context, uri string) (Detail, error)
	// History takes "" for all tables, as does SetPaused.
	History(ctx context.Context, uri string, limit int) ([]state.Run, error)
	SetPaused(ctx context.Context, uri string, paused bool) (Pauses, error)
	// RunNow takes "" for whatever is due but for a cooldown.
	RunNow(ctx context.Context, uri string, action policy.Action) error
	Verify(uri string) error
	Advice(ctx context.Context, uri string) ([]advise.Advice, error)
	Cancel(uri string) error
	Commit(message []byte) error
}

// Error is a refusal, with its HTTP status.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error.
func Errorf(status int, format string, args ...any) error {
	return &Error{status, fmt.Sprintf(format, args...)}
}

// ListPauses puts stored pauses into the API's form.
func ListPauses(stored state.Pauses) Pauses {
	pauses := Pauses{Tables: []string{}}
	for _, uri := range slices.Sorted(maps.Keys(stored)) {
		if uri == "" {
			pauses.All = true
		} else {
			pauses.Tables = append(pauses.Tables, uri)
		}
	}
	return pauses
}
