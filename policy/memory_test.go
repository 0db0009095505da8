package policy

import (
	"math"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestAWorkerLeavesRoomInItsCgroup(t *testing.T) {
	for limit, want := range map[uint64]int64{1 << 30: 768 << 20, 4 << 30: 3 << 30, 64 << 30: 4 << 30, math.MaxUint64: 4 << 30} {
		got := workerShare(limit, nil)
		if got != want {
			t.Errorf("of %d bytes it gets %d, want %d", limit, got, want)
		}
	}
	got := workerShare(0, memlimit.ErrNoLimit)
	if got != 4<<30 {
		t.Errorf("without a limit it gets %d bytes", got)
	}
}
