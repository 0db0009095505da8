package pass

import (
	"fmt"
	"testing"

	"lancekeeper/internal/lancetest"
)

func TestNewUUIDsAreKeptOutOfAZonemapThatWouldHideThem(t *testing.T) {
	for release, left := range map[string]int64{"8.0.1": 100, "13.0.0": 0} {
		t.Run(release, func(t *testing.T) {
			tb := lancetest.LanceRelease(t, release).Create(t, tablePath(t), lancetest.Spec{Rows: 1})
			r := newRig(t, tb, "cooldown: 0, optimize_indices: {min_unindexed_rows: 1}")
			r.Run(t, lancetest.IndexedUUIDs, nil)
			report := r.pass()
			var found int
			r.Run(t, fmt.Sprintf(lancetest.CountUUID, 150), &found)
			if found != 1 || report.Table.UnindexedRows != left {
				t.Fatalf("found %d rows after %+v", found, report)
			}
		})
	}
}
