package table

import "time"

// Snapshot is a table at its latest version.
type Snapshot struct {
	Manifest
	URI string
	// Identity differs between a table and one recreated in its place. In a
	// bucket it is empty, and Follows tells them apart.
	Identity string
	Indices  []Index
	// Reuse is nil without a reuse index.
	Reuse *Reuse
	// Versions are the retained versions of the main branch, oldest first.
	Versions []Version
	Detached []string
	Tags     map[string]Ref
	Branches map[string]Ref
	// BadRefs has a text for each tag or branch that could not be read, and so
	// is not in Tags or Branches. Nobody knows which version it protects.
	BadRefs []string

	// payloadDirs are the directories that hold blobs which the version may need.
	payloadDirs       []place
	managedBytes      int64
	payloadsElsewhere int64
	flaw              string
	baseInside        string
	// emptied are fragments of deferred compactions whose rows writers have all deleted.
	emptied []uint32
}

// Committed returns when the snapshot's version was written, by the clock that
// also dates the other versions.
func (s *Snapshot) Committed() time.Time { return s.Versions[len(s.Versions)-1].Time }

// Rows returns the live and the deleted rows.
func (s *Snapshot) Rows() (live, deleted int64) {
	for _, f := range s.Fragments {
		live += f.Live()
		deleted += f.Deleted
	}
	return live, deleted
}

// Unindexed returns the live rows that x does not cover, and their size.
func (s *Snapshot) Unindexed(x Index) (rows, bytes int64) {
	for _, f := range s.Fragments {
		if x.SegmentOf(f.ID) < 0 {
			rows += f.Live()
			bytes += f.LiveBytes()
		}
	}
	return rows, bytes
}

// Pinnable reports whether Lance may reach the table by another path than its
// own. Blobs, bases and branches have it record or compare that path.
func (s *Snapshot) Pinnable() bool {
	return !s.blobColumns && len(s.bases) == 0 && len(s.Branches) == 0
}

// HasPayloads reports whether rows may name files that no manifest does.
func (s *Snapshot) HasPayloads() bool { return s.blobColumns }
