package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"lancekeeper/internal/plan"
	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func startNATS(t *testing.T) string {
	options := &server.Options{Host: "127.0.0.1", Port: -1, NoSigs: true, NoLog: true, JetStream: true, StoreDir: t.TempDir()}
	s, err := server.NewServer(options)
	must(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS does not start")
	}
	return s.ClientURL()
}

// peer is a replica without tables of its own to keep.
type peer struct {
	*Member
	retention string
	cutOff    atomic.Bool
}

func (p *peer) Retention() string { return p.retention }

func (*peer) Reassigned() {}

func (*peer) Changed(string) {}

func (*peer) Answer(context.Context, []byte) []byte { return nil }

// join makes a command of a peer without retention.
func join(t *testing.T, url string, lease time.Duration, retention string) *peer {
	p := &peer{retention: retention}
	opts := Options{Name: "test", Lease: lease, Prefix: "lance", Log: zap.NewNop(), Connect: func() (*nats.Conn, error) {
		if p.cutOff.Load() {
			return nil, errors.New("cut off")
		}
		return nats.Connect(url, nats.NoReconnect())
	}}
	if retention != "" {
		opts.Replica = p
	}
	p.Member = New(opts)
	p.Start(t.Context())
	t.Cleanup(p.Leave)
	return p
}

func (p *peer) claimSoon(t *testing.T, uri string) (lease store.Lease) {
	t.Helper()
	eventually(t, uri+" can be claimed", func() bool {
		var err error
		lease, err = p.Claim(t.Context(), uri)
		return err == nil
	})
	return lease
}

func TestTablesAreSharedOutEvenlyAndFewMove(t *testing.T) {
	three := []string{"a-1", "b-2", "c-3"}
	shares := map[string]int{}
	for i := range 300 {
		uri := fmt.Sprint("s3://b/t", i)
		before := owner(three, uri)
		shares[before]++
		if before != "c-3" && owner(three[:2], uri) != before {
			t.Fatalf("%s moved though %s stayed", uri, before)
		}
	}
	for _, id := range three {
		if shares[id] < 60 || shares[id] > 150 {
			t.Errorf("the shares are %v", shares)
		}
	}
}

func TestOneMemberAtATimeHasATable(t *testing.T) {
	url := startNATS(t)
	var holders, turns atomic.Int64
	var all sync.WaitGroup
	deadline := time.Now().Add(time.Minute)
	for _, retention := range []string{"same", "same", "", ""} {
		p := join(t, url, time.Minute, retention)
		all.Go(func() {
			for turns.Load() < 50 && time.Now().Before(deadline) {
				lease, err := p.Claim(t.Context(), "t")
				if err != nil {
					time.Sleep(time.Millisecond)
					continue
				}
				if holders.Add(1) > 1 || lease.Check(t.Context()) != nil {
					t.Error("the claim was not its own")
				}
				turns.Add(1)
				holders.Add(-1)
				lease.Release()
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
	all.Wait()
	if turns.Load() < 50 {
		t.Errorf("only %d claims were granted", turns.Load())
	}
}

func TestAMemberThatIsCutOffLosesItsClaimBeforeAnotherHasIt(t *testing.T) {
	url := startNATS(t)
	first := join(t, url, 3*time.Second, "same")
	lease := first.claimSoon(t, "t")
	second := join(t, url, 3*time.Second, "same")
	first.cutOff.Store(true)
	first.disconnect()
	second.claimSoon(t, "t")
	select {
	case <-lease.Lost():
	default:
		t.Error("the first was not told")
	}
	if first.Problem() == nil {
		t.Error("it reports no problem")
	}
	first.cutOff.Store(false)
	eventually(t, "it is back", func() bool { return len(second.Replicas()) == 2 })
	if !errors.Is(lease.Check(t.Context()), store.ErrLeaseLost) {
		t.Error("its old claim holds again")
	}
}

// On a suspended host the timer stands still too.
func TestAClaimFailsItsCheckAfterASuspension(t *testing.T) {
	url := startNATS(t)
	first := join(t, url, 3*time.Second, "same")
	lease := first.claimSoon(t, "t")
	second := join(t, url, 3*time.Second, "same")
	first.beating.Lock()
	first.expiry.Stop()
	second.claimSoon(t, "t")
	first.beating.Unlock()
	if !errors.Is(lease.Check(t.Context()), store.ErrLeaseLost) {
		t.Error("it may still commit")
	}
}

func TestReplicasWithAnotherRetentionDisagree(t *testing.T) {
	url := startNATS(t)
	first := join(t, url, time.Minute, "a week")
	join(t, url, time.Minute, "").claimSoon(t, "t")
	join(t, url, time.Minute, "a week")
	eventually(t, "both are there", func() bool { return len(first.Replicas()) == 2 })
	must(t, first.Disagreement())
	third := join(t, url, time.Minute, "an hour")
	eventually(t, "both sides know", func() bool { return first.Disagreement() != nil && third.Disagreement() != nil })
}

func TestALoneDaemonsStateIsTakenOver(t *testing.T) {
	ctx := t.Context()
	open := func() *state.Store {
		s, err := state.Open(ctx, t.TempDir())
		must(t, err)
		t.Cleanup(func() { s.Close() })
		return s
	}
	url := startNATS(t)
	lone, fresh := open(), open()
	long := time.Now().AddDate(0, -1, 0).Truncate(time.Second)
	for _, uri := range []string{"seen", "unseen"} {
		history := &plan.History{FirstSeen: long, FirstVersion: 3, Hold: &plan.Hold{Problem: "torn"}}
		must(t, lone.Save(ctx, state.Update{URI: uri, History: history}))
	}
	must(t, lone.SetPaused(ctx, "seen", true))
	fresh.Share(join(t, url, time.Minute, ""))
	_, stale, err := fresh.History(ctx, "seen", "")
	must(t, err)
	must(t, fresh.Save(ctx, state.Update{URI: "seen", History: &plan.History{FirstSeen: time.Now(), FirstVersion: 90}, Read: stale}))

	lone.Share(join(t, url, time.Minute, ""))
	must(t, lone.HandOver(ctx, "test"))
	for _, uri := range []string{"seen", "unseen"} {
		got, _, err := fresh.History(ctx, uri, "")
		if err != nil || !got.FirstSeen.Equal(long) || got.FirstVersion != 3 || got.Hold == nil {
			t.Errorf("%s has %+v, %v", uri, got, err)
		}
	}
	err = fresh.Save(ctx, state.Update{URI: "seen", History: &plan.History{}, Read: stale})
	if !errors.Is(err, state.ErrChanged) {
		t.Errorf("a save over a changed record gave %v", err)
	}
	for _, want := range []bool{true, false} {
		for _, s := range []*state.Store{lone, fresh} {
			pauses, err := s.Pauses(ctx)
			if err != nil || pauses.Covers("seen") != want {
				t.Errorf("the pauses are %v, %v", pauses, err)
			}
		}
		must(t, fresh.SetPaused(ctx, "seen", false))
	}
}
