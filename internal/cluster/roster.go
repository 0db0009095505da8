package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"go.uber.org/zap"

	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
)

const rosterKey = "roster"

// roster has a seat for each member, by its id.
type roster map[string]seat

type seat struct {
	// Beat grows with each renewal. No clock is compared with another.
	Beat  int64         `json:"beat"`
	Lease time.Duration `json:"lease"`
	// Retention is empty for a command.
	Retention string   `json:"retention,omitempty"`
	Claims    []string `json:"claims,omitempty"`
}

// sighting is when we first saw a seat at its latest beat.
type sighting struct {
	beat int64
	time time.Time
}

// view is what we keep of the last roster.
type view struct{ replicas, dissenters []string }

func (r roster) replicas() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(id string) bool { return r[id].Retention == "" })
}

// owner moves only the tables of a replica that comes or goes.
func owner(replicas []string, uri string) (best string) {
	var highest [sha256.Size]byte
	for _, id := range replicas {
		score := sha256.Sum256([]byte(id + " " + uri))
		if bytes.Compare(score[:], highest[:]) > 0 {
			best = id
			highest = score
		}
	}
	return best
}

// beat renews our seat, with one more claim if that is given. It clears the seats that have expired.
func (m *Member) beat(ctx context.Context, wanted *claim) error {
	m.beating.Lock()
	defer m.beating.Unlock()
	timed, cancel := context.WithTimeout(ctx, m.patience())
	defer cancel()
	err := m.connect(timed)
	if err == nil && (m.opts.Replica != nil || m.seated || wanted != nil) {
		err = m.renew(timed, wanted)
	}
	if errors.Is(err, store.ErrLocked) || err != nil && ctx.Err() != nil {
		return err
	}
	if err != nil {
		m.disconnect() // another server may answer
		err = m.unreachable(err)
	}
	m.noteProblem(err)
	return err
}

func (m *Member) renew(ctx context.Context, wanted *claim) error {
	sent := time.Now()
	joins := !m.seated
	r, err := m.changeRoster(ctx, func(r roster) error { return m.takeSeat(r, wanted) })
	if err != nil {
		return err
	}
	_, m.seated = r[m.id]
	// Others wait a whole lease from when they see this beat, so our jobs have ended by then.
	m.expiry.Reset(time.Until(sent.Add(m.opts.Lease - m.opts.Lease/beatsPerLease)))
	if wanted != nil {
		m.keep(wanted)
	}
	if joins && m.opts.Replica != nil {
		m.announce(notice{Roster: true})
	}
	m.noteRoster(r)
	return nil
}

func (m *Member) takeSeat(r roster, wanted *claim) error {
	m.expire(r)
	own, present := r[m.id]
	if !present {
		m.seated = false
		m.loseClaims()
	}
	own = seat{Beat: own.Beat + 1, Lease: m.opts.Lease, Claims: m.claimed()}
	if m.opts.Replica != nil {
		own.Retention = m.opts.Replica.Retention()
	}
	r[m.id] = own
	if wanted != nil {
		err := m.mayClaim(r, wanted.uri)
		if err != nil {
			return err
		}
		own.Claims = append(own.Claims, wanted.uri)
		r[m.id] = own
	}
	if m.opts.Replica == nil && len(own.Claims) == 0 {
		delete(r, m.id)
	}
	return nil
}

// expire takes a seat's claims with it. Its member learns of that before it can commit again.
func (m *Member) expire(r roster) {
	heard := map[string]sighting{}
	for id, s := range r {
		last, known := m.heard[id]
		if !known || last.beat != s.Beat {
			last = sighting{s.Beat, time.Now()}
		}
		heard[id] = last
		if id != m.id && time.Since(last.time) > s.Lease {
			delete(r, id)
		}
	}
	m.heard = heard
}

// changeRoster tries again for as long as others change it first.
func (m *Member) changeRoster(ctx context.Context, change func(roster) error) (roster, error) {
	for {
		stored, revision, err := m.Get(ctx, rosterKey)
		r := roster{}
		if err == nil && stored != nil {
			err = json.Unmarshal(stored, &r)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the roster: %w", err)
		}
		err = change(r)
		if err != nil {
			return nil, err
		}
		stored, _ = json.Marshal(r)
		_, err = m.Put(ctx, rosterKey, stored, revision)
		if !errors.Is(err, state.ErrChanged) {
			return r, err
		}
		time.Sleep(rand.N(10 * time.Millisecond))
	}
}

func (m *Member) noteRoster(r roster) {
	if m.opts.Replica == nil {
		return
	}
	now := &view{replicas: r.replicas()}
	now.dissenters = slices.DeleteFunc(r.replicas(), func(id string) bool { return r[id].Retention == r[m.id].Retention })
	before := m.view.Swap(now)
	if !slices.Equal(before.replicas, now.replicas) || !slices.Equal(before.dissenters, now.dissenters) {
		m.opts.Log.Info("the replicas have changed", zap.String("this", m.id), zap.Strings("replicas", now.replicas))
		m.opts.Replica.Reassigned()
	}
}

func (m *Member) noteProblem(err error) {
	var now *error
	if err != nil {
		now = &err
	}
	before := m.problem.Swap(now)
	switch {
	case m.opts.Replica == nil:
	case err != nil && (before == nil || (*before).Error() != err.Error()):
		m.opts.Log.Error("the cluster's store does not answer", zap.Error(err))
	case err == nil && before != nil:
		m.opts.Replica.Reassigned()
	}
}
