package table

import (
	"fmt"
	"math/bits"
)

const (
	flagDeletions           = 1 << 0
	flagStableRowIDs        = 1 << 1
	flagNewFiles            = 1 << 2
	flagConfig              = 1 << 3
	flagBasePaths           = 1 << 4
	flagNoTransactionFiles  = 1 << 5
	flagOverlays            = 1 << 6
	flagCoveringColumns     = 1 << 7
	flagMixedFileVersions   = 1 << 8
	flagSpilledLineage      = 1 << 11
	flagIndependentCovering = 1 << 13
	flagManagedBlobs        = 1 << 14
	flagUniqueFieldIDs      = 1 << 15
	flagZoneStatistics      = 1 << 16
	flagObjectMetadata      = 1 << 17
	flagRowAddressIndices   = 1 << 18
	flagInlineDeletions     = 1 << 19
	flagDeletionPaths       = 1 << 21
)

// knownFlags are the features under which this package knows a version's files.
const knownFlags = flagDeletions | flagStableRowIDs | flagNewFiles | flagConfig | flagBasePaths | flagNoTransactionFiles |
	flagOverlays | flagCoveringColumns | flagMixedFileVersions | flagSpilledLineage | flagIndependentCovering |
	flagManagedBlobs | flagUniqueFieldIDs | flagZoneStatistics | flagObjectMetadata | flagRowAddressIndices |
	flagInlineDeletions | flagDeletionPaths

// StableRowIDs reports whether indices hold row ids that survive a compaction.
func (m *Manifest) StableRowIDs() bool { return m.Flags&flagStableRowIDs != 0 }

// RowAddressIndices reports whether the table has the indices of Lance 15 on
// stable row ids, after which no older release can write to it.
func (m *Manifest) RowAddressIndices() bool { return m.Flags&flagRowAddressIndices != 0 }

func (m *Manifest) managedBlobs() bool { return m.Flags&flagManagedBlobs != 0 }

// Unsupported says why the snapshot's figures cannot be trusted, and is empty
// when they can. Unless the table is TooNew, it also says what mends it.
func (s *Snapshot) Unsupported() string {
	why := s.newFeature()
	if why != "" {
		return why
	}
	return s.flaw
}

// TooNew reports whether only a later lancekeeper can maintain the table.
func (s *Snapshot) TooNew() bool { return s.newFeature() != "" }

func (s *Snapshot) newFeature() string {
	if s.Reuse != nil && s.Reuse.newerFormat {
		return unknownReuseFormat
	}
	// They hide rows from indices in a way that our coverage does not follow.
	if s.Flags&flagOverlays != 0 {
		return "it has overlay files, which Lance 15 offers only as an unstable feature"
	}
	if s.Flags&flagObjectMetadata != 0 {
		return "its fragments or index segments carry metadata or a clustering, which a rewrite would drop"
	}
	return s.unknownFeature()
}

const unknownReuseFormat = "it uses an unknown format of the reuse index"

// unknownFeature says why the manifest may name files that we do not know.
func (m *Manifest) unknownFeature() string {
	unknown := m.Flags &^ knownFlags
	if unknown != 0 {
		return fmt.Sprintf("it sets an unknown feature flag (bit %d)", bits.TrailingZeros64(unknown))
	}
	if m.fragmentTree {
		return "it keeps its fragments outside the manifest"
	}
	for _, e := range m.entries {
		if e.name == reuseIndexName && e.Format != 0 {
			return unknownReuseFormat
		}
	}
	return ""
}
