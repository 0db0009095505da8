package plan

import (
	"time"

	"github.com/google/uuid"

	"lancekeeper/internal/lance"
	"lancekeeper/internal/table"
	"lancekeeper/policy"
)

// Input is all that the planner may know.
type Input struct {
	Table *table.Snapshot
	// History is what the state store keeps.
	History  *History
	Settings *policy.Settings
	Request  policy.Request
	// Clients is the answer of Audience.
	Clients Audience
	// Engine is the pylance release that would commit. If NoEngine says why none can, it is the Pruner.
	Engine   lance.Release
	NoEngine string
	// Pruner is the newest release at hand, which deletes. If it is empty, that is the Engine.
	Pruner lance.Release
	// Volume is nil where free space is no concern.
	Volume *Volume
	// WriteRate is budget.write_rate, or 0.
	WriteRate int64
	Progress  Progress
	Now       time.Time
	// DryRun asks for the whole plan, though none of it will be carried out.
	DryRun bool
	// Unrecorded is set while the state store has no room.
	Unrecorded bool

	Gathered
}

// Volume is the free space where a table lies.
type Volume struct{ Bytes, Inodes, MinFree int64 }

// Progress is what the current pass has done so far.
type Progress struct {
	// Done lists the steps attempted, in order.
	Done []policy.Action
	// Asked names the indices whose parameters the engine was asked for.
	Asked []string
	// Carried is as in the last step's Outcome.
	Carried bool
}

// Gathered is what is costly to find out, and has to be fresh. Each part is nil until a plan Needs it.
type Gathered struct {
	Copy      *Copy
	Garbage   *Garbage
	Proof     *Proof
	Access    *Access
	Signs     *Signs
	Leftovers *Leftovers
	// Room says how to get the space that the table lacks.
	Room *string
	// BuildSought is set once History.AppBuilding is up to date.
	BuildSought bool
}

// Copy says whether later versions may be on their way into the table.
type Copy struct {
	// Sign is empty if nothing shows that.
	Sign  string
	Until time.Time
}

// Signs are what an application has left in the table outside its manifests.
type Signs struct {
	Tantivy bool
	// Backfill is when a file was last staged for a new column, or to fill one.
	Backfill time.Time
}

// Garbage is the index directories that the latest version does not name.
type Garbage struct {
	Orphans []table.Orphan
	// Committed holds those that we once saw a manifest name.
	Committed map[uuid.UUID]bool
}

// Leftovers are the old files that no version names.
type Leftovers struct{ Files []table.Leftover }

// Proof is the answer of the gate before deletion.
type Proof struct {
	// Unsafe says why nothing may be deleted. If it is empty, Commits has one for each version.
	Unsafe  string
	Commits []*table.Commit
	// Damage is set if the reason is a damaged manifest.
	Damage *Hold
}

// Access says why this user could not remove files from the table, or add some. Each is nil if it could.
type Access struct{ Remove, Add error }

// Needs names the parts of Gathered that a plan lacks.
type Needs struct {
	Copy, Garbage, Proof, Access, Signs, Build, Leftovers bool
	// Room is the bytes for which advice is wanted.
	Room int64
}

// Any reports whether the plan lacks anything.
func (n Needs) Any() bool { return n != Needs{} }
