package table

// Summary holds the figures by which a table's health is judged.
type Summary struct {
	Version     uint64 `json:"version"`
	Rows        int64  `json:"rows"`
	DeletedRows int64  `json:"deleted_rows"`
	Fragments   int    `json:"fragments"`
	// UnindexedRows and Segments are those of the worst index.
	UnindexedRows int64 `json:"unindexed_rows"`
	Segments      int   `json:"segments"`
	ReuseVersions int   `json:"reuse_versions"`
	Versions      int   `json:"versions"`
	// Bytes is the size of the latest version's data, blob payloads and indices. Managed
	// blobs count until they are pruned, since no manifest tells which are in use.
	Bytes int64 `json:"bytes"`
}

// Summary sums the snapshot up.
func (s *Snapshot) Summary() Summary {
	sum := Summary{Version: s.Version, Fragments: len(s.Fragments), ReuseVersions: s.Reuse.Len(), Versions: len(s.Versions)}
	sum.Rows, sum.DeletedRows = s.Rows()
	sum.Bytes = s.managedBytes
	for _, f := range s.Fragments {
		sum.Bytes += f.Bytes
	}
	for _, x := range s.Indices {
		rows, _ := s.Unindexed(x)
		sum.UnindexedRows = max(sum.UnindexedRows, rows)
		sum.Segments = max(sum.Segments, len(x.Segments))
		for _, segment := range x.Segments {
			sum.Bytes += segment.Bytes
		}
	}
	return sum
}
