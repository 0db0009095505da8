package daemon

import (
	"context"
	"time"

	"go.uber.org/zap"

	"lancekeeper/internal/state"
	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

const (
	sampleEvery = time.Minute
	// Sizing a table with very many files takes at most this share of the time.
	sampleShare = 200
	// leastReclaimable is about what a table's last few manifests take.
	leastReclaimable = 16 << 10
)

// sample records the figures of a table that has changed, for the charts. It
// has a queue of its own, so that walking a table keeps no upkeep waiting.
func (d *Daemon) sample(ctx context.Context, t ticket) revisit {
	sample := state.Sample{Time: time.Now()}
	if !t.added || !d.statuses.ifKnown(t.uri, func(s *tableStatus) { sample.Summary = s.summary }) {
		return revisit{gone: true}
	}
	ranSince := false
	last, err := d.state.Samples(ctx, t.uri, 1)
	if len(last) > 0 {
		d.statuses.ifKnown(t.uri, func(s *tableStatus) { ranSince = s.last != nil && s.last.Time.After(last[0].Time) })
	}
	if err == nil && (len(last) == 0 || last[0].Summary != sample.Summary || ranSince) {
		if !store.Remote(t.uri) { // there it would cost a request for every thousand files
			d.measureDisk(ctx, t.uri, &sample)
		}
		last = []state.Sample{sample}
		err = d.state.AddSample(ctx, t.uri, sample)
	}
	if len(last) > 0 {
		d.statuses.ifKnown(t.uri, func(s *tableStatus) { s.measured = last[0] })
	}
	if err != nil && ctx.Err() == nil {
		d.log.Debug("a sample was lost", zap.String("table", t.uri), zap.Error(err))
	}
	// A table that has not changed by the end of its rest then leaves the queue.
	return revisit{rest: max(sampleEvery, sampleShare*time.Since(sample.Time)), next: sample.Time}
}

// measureDisk leaves at nothing what cannot be measured.
func (d *Daemon) measureDisk(ctx context.Context, uri string, sample *state.Sample) {
	runner := d.runner.Load()
	files := runner.Config.Store(uri)
	usage, _ := files.Usage(ctx, "")
	sample.DiskBytes = usage.Bytes
	if usage.Bytes-sample.Bytes < leastReclaimable {
		return
	}
	reader := table.Open(files)
	snap, err := reader.Read(ctx)
	if err != nil {
		return
	}
	outlook, _ := runner.Inspect(ctx, reader, snap, runner.Config.Rules(uri))
	sample.ReclaimableBytes = outlook.Reclaimable.Now + outlook.Reclaimable.Later + outlook.Reclaimable.Inherited
}
