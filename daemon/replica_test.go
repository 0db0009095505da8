package daemon

import (
	"fmt"
	"net"
	"testing"
	"time"

	"go.uber.org/zap"

	"lancekeeper/policy"
)

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func twoReplicas(t *testing.T) (first, second *Daemon) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	start := func(embedded bool) *Daemon {
		config := testConfig(t)
		config.Workers = 1
		config.NATS.URL = "nats://" + free.Addr().String()
		config.NATS.Embedded = embedded
		config.NATS.StoreDir = t.TempDir()
		config.Cluster = policy.Cluster{Name: "test", Lease: 5 * time.Second}
		return runDaemon(t, config, zap.NewNop())
	}
	first = start(true)
	second = start(false)
	await(t, "they know of each other", func() bool { return len(first.member.Replicas()) == 2 })
	return first, second
}

func TestATableThatHasGoneToAnotherReplicaGivesUpItsTurn(t *testing.T) {
	d, _ := twoReplicas(t)
	moved := "/moved"
	for i := 0; d.owns(moved); i++ {
		moved = fmt.Sprint("/moved", i)
	}
	large := job(1000, 0)
	if !d.turns.take("/busy", large, false) || d.turns.take(moved, large, false) {
		t.Fatal("the table does not wait for the one worker")
	}
	d.turns.leave(moved)
	d.turns.leave("/busy")
	await(t, "the worker is free", func() bool {
		d.turns.mu.Lock()
		defer d.turns.mu.Unlock()
		return len(d.turns.placed) == 0
	})
}
