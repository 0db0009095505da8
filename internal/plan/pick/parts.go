package pick

import (
	"sort"

	"lancekeeper/internal/table"
)

// Parts cuts the fragments into at most n parts for an index build, with the
// largest as small as can be. They are runs of neighbours because Lance
// compacts only neighbours that the same segments cover.
func Parts(fragments []table.Fragment, n int) [][]uint32 {
	total := LiveBytes(fragments) + int64(len(fragments))
	limit := sort.Search(int(total), func(limit int) bool { return len(partsOf(fragments, int64(limit))) <= n })
	return partsOf(fragments, int64(limit))
}

func partsOf(fragments []table.Fragment, limit int64) [][]uint32 {
	var parts [][]uint32
	var size int64
	for _, f := range fragments {
		bytes := max(f.LiveBytes(), 1)
		size += bytes
		if parts == nil || size > limit {
			parts = append(parts, nil)
			size = bytes
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], f.ID)
	}
	return parts
}
