package daemon

import (
	"context"
	"time"

	"go.uber.org/zap"

	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
)

const (
	sampleEvery = time.Minute
	// Sizing a table with very many files takes at most this share of the time.
	sampleShare = 200
)

// sample records the figures of a table that has changed, for the charts. It
// has a queue of its own, so that walking a table keeps no upkeep waiting.
func (d *Daemon) sample(ctx context.Context, t ticket) revisit {
	sample := state.Sample{Time: time.Now()}
	if !d.statuses.ifKnown(t.uri, func(s *tableStatus) { sample.Summary = s.summary }) {
		return revisit{gone: true}
	}
	ranSince := false
	last, err := d.state.Samples(ctx, t.uri, 1)
	if len(last) > 0 {
		d.statuses.ifKnown(t.uri, func(s *tableStatus) { ranSince = s.last != nil && s.last.Time.After(last[0].Time) })
	}
	if err == nil && (len(last) == 0 || last[0].Summary != sample.Summary || ranSince) {
		if !store.Remote(t.uri) { // there it would cost a request for every thousand files
			usage, _ := d.config().Store(t.uri).Usage(ctx, "")
			sample.DiskBytes = usage.Bytes
		}
		err = d.state.AddSample(ctx, t.uri, sample)
	}
	if err != nil && ctx.Err() == nil {
		d.log.Debug("a sample was lost", zap.String("table", t.uri), zap.Error(err))
	}
	return revisit{rest: max(sampleEvery, sampleShare*time.Since(sample.Time))}
}
