package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"lancekeeper/daemon/api"
	"lancekeeper/events"
	"lancekeeper/internal/advise"
	"lancekeeper/internal/state"
	"lancekeeper/policy"
)

// fleet is all replicas as one replica's HTTP API sees them.
type fleet struct{ control }

// callTimeout is for all that a replica answers from memory. Advice takes as long as its caller waits.
const callTimeout = 3 * time.Second

// The methods of a question.
const (
	askStatus  = "status"
	askHistory = "history"
	askDetail  = "detail"
	askAdvice  = "advice"
	askRun     = "run"
	askVerify  = "verify"
	askCancel  = "cancel"
	askLook    = "look"
)

// question and reply pass between replicas as this JSON. Those may be of different releases.
type question struct {
	Method string        `json:"method"`
	URI    string        `json:"uri,omitempty"`
	Action policy.Action `json:"action,omitempty"`
	Filter api.Filter    `json:"filter,omitzero"`
}

type reply struct {
	Status api.Status      `json:"status,omitzero"`
	Runs   []state.Run     `json:"runs,omitempty"`
	Detail api.Detail      `json:"detail,omitzero"`
	Advice []advise.Advice `json:"advice,omitempty"`
	Error  string          `json:"error,omitempty"`
	Code   int             `json:"code,omitempty"`
}

func (c control) answer(ctx context.Context, q question) (r reply, err error) {
	switch q.Method {
	case askStatus:
		r.Status = c.Status(ctx, q.Filter)
	case askHistory:
		r.Runs, err = c.History(ctx, q.URI, q.Filter.Limit)
	case askDetail:
		r.Detail, err = c.Detail(ctx, q.URI)
	case askAdvice:
		r.Advice, err = c.Advice(ctx, q.URI)
	case askRun:
		err = c.RunNow(ctx, q.URI, q.Action)
	case askVerify:
		err = c.Verify(q.URI)
	case askCancel:
		err = c.Cancel(q.URI)
	case askLook:
		c.onCommit(q.URI)
	default:
		err = fmt.Errorf("replica %s does not know the request %q; upgrade it", c.member.ID(), q.Method)
	}
	return r, err
}

func (r replica) Answer(ctx context.Context, request []byte) []byte {
	var q question
	var result reply
	err := json.Unmarshal(request, &q)
	if err == nil {
		q.Filter.Offset = 0
		q.Filter.Limit = max(q.Filter.Limit, 0)
		result, err = control(r).answer(ctx, q)
	}
	if err != nil {
		result = reply{Error: err.Error(), Code: http.StatusInternalServerError}
	}
	refusal, refused := errors.AsType[*api.Error](err)
	if refused {
		result.Code = refusal.Status
	}
	encoded, _ := json.Marshal(result)
	return encoded
}

func (f fleet) call(ctx context.Context, id string, q question) (r reply, err error) {
	if id == f.member.ID() || id == "" {
		return f.answer(ctx, q)
	}
	if q.Method != askAdvice {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTimeout)
		defer cancel()
	}
	request, _ := json.Marshal(q)
	encoded, err := f.member.Call(ctx, id, request)
	if err != nil {
		return r, api.Errorf(http.StatusServiceUnavailable, "%v", err)
	}
	err = json.Unmarshal(encoded, &r)
	if err == nil && r.Error != "" {
		err = api.Errorf(r.Code, "%s", r.Error)
	}
	return r, err
}

func (f fleet) callOwner(ctx context.Context, q question) (r reply, err error) {
	q.URI, err = resolve(q.URI)
	if err != nil {
		return r, err
	}
	return f.call(ctx, f.member.Owner(q.URI), q)
}

// callAll gives our own reply first.
func (f fleet) callAll(ctx context.Context, q question) ([]reply, []error) {
	others := slices.DeleteFunc(f.member.Replicas(), func(id string) bool { return id == f.member.ID() })
	ids := append([]string{f.member.ID()}, others...)
	replies := make([]reply, len(ids))
	failures := make([]error, len(ids))
	var calls sync.WaitGroup
	for i, id := range ids {
		calls.Go(func() { replies[i], failures[i] = f.call(ctx, id, q) })
	}
	calls.Wait()
	return replies, failures
}

func (f fleet) Status(ctx context.Context, filter api.Filter) api.Status {
	offset := min(filter.Offset, math.MaxInt32)
	filter.Limit = offset + min(filter.Limit, math.MaxInt32)
	filter.Offset = 0
	replies, failures := f.callAll(ctx, question{Method: askStatus, Filter: filter})
	status := replies[0].Status
	for i, r := range replies[1:] {
		addStatus(&status, r.Status)
		if failures[i+1] != nil {
			status.Problems = append(status.Problems, failures[i+1].Error())
		}
	}
	slices.Sort(status.Problems)
	status.Problems = slices.Compact(status.Problems)
	status.Replicas = f.member.Replicas()
	sorted := sortTables(status.Tables, filter.Sort)
	status.Tables = sorted[min(offset, len(sorted)):min(filter.Limit, len(sorted))]
	return status
}

func addStatus(sum *api.Status, s api.Status) {
	for state, count := range s.Counts {
		sum.Counts[state] += count
	}
	sum.Total += s.Total
	sum.Tables = append(sum.Tables, s.Tables...)
	sum.Problems = append(sum.Problems, s.Problems...)
	addDisk(&sum.Totals, s.Totals)
	sum.Totals.Steps += s.Totals.Steps
	sum.Totals.WrittenBytes += s.Totals.WrittenBytes
	sum.Totals.FreedBytes += s.Totals.FreedBytes
	sum.Totals.CPUSeconds += s.Totals.CPUSeconds
}

func sortTables(tables []api.Table, sort string) []api.Table {
	byURI := map[string]api.Table{}
	var rows []row
	for _, t := range tables {
		_, changingHands := byURI[t.URI]
		if changingHands {
			continue
		}
		byURI[t.URI] = t
		measured := state.Sample{DiskBytes: t.Totals.DiskBytes, ReclaimableBytes: t.Totals.ReclaimableBytes}
		figures := &tableStatus{summary: t.Summary, measured: measured}
		rows = append(rows, row{t.URI, strings.ToLower(t.Name), slices.Index(api.States, t.State), figures})
	}
	sortRows(rows, sort)
	sorted := make([]api.Table, len(rows))
	for i, r := range rows {
		sorted[i] = byURI[r.uri]
	}
	return sorted
}

// History leaves out a replica that does not answer, which Status reports.
func (f fleet) History(ctx context.Context, uri string, limit int) ([]state.Run, error) {
	replies, failures := f.callAll(ctx, question{Method: askHistory, URI: uri, Filter: api.Filter{Limit: limit}})
	runs := []state.Run{}
	for _, r := range replies {
		runs = append(runs, r.Runs...)
	}
	slices.SortStableFunc(runs, func(a, b state.Run) int { return b.End.Compare(a.End) })
	return runs[:min(limit, len(runs))], failures[0]
}

func (f fleet) Detail(ctx context.Context, uri string) (api.Detail, error) {
	r, err := f.callOwner(ctx, question{Method: askDetail, URI: uri})
	return r.Detail, err
}

func (f fleet) Advice(ctx context.Context, uri string) ([]advise.Advice, error) {
	r, err := f.callOwner(ctx, question{Method: askAdvice, URI: uri})
	return r.Advice, err
}

func (f fleet) RunNow(ctx context.Context, uri string, action policy.Action) error {
	_, err := f.callOwner(ctx, question{Method: askRun, URI: uri, Action: action})
	return err
}

func (f fleet) Verify(uri string) error {
	_, err := f.callOwner(context.Background(), question{Method: askVerify, URI: uri})
	return err
}

func (f fleet) Cancel(uri string) error {
	_, err := f.callOwner(context.Background(), question{Method: askCancel, URI: uri})
	return err
}

func (f fleet) Commit(message []byte) error {
	err := f.control.Commit(message)
	commit, _ := events.ParseCommit(message)
	if err != nil {
		return err
	}
	uri := eventTable(commit.URI())
	if !f.owns(uri) {
		_, err = f.call(context.Background(), f.member.Owner(uri), question{Method: askLook, URI: commit.URI()})
	}
	return err
}
