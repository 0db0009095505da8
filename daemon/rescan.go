package daemon

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"go.uber.org/zap"

	"lancekeeper/internal/store"
	"lancekeeper/policy"
)

const tidyEvery = time.Hour

// askRescan has every table looked at as soon as may be, since a change may have been missed.
func (d *Daemon) askRescan() {
	d.urgent.Store(true)
	d.askRoutineRescan()
}

func (d *Daemon) askRoutineRescan() {
	select {
	case d.rescan <- struct{}{}:
	default:
	}
}

// discover finds new tables, and has all of them looked at.
func (d *Daemon) discover(ctx context.Context) {
	var reported map[string]bool
	var tidied time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.rescan:
		}
		config := d.config()
		start := time.Now()
		urgent := d.urgent.Swap(false)
		tables, problems, err := config.Discover(ctx)
		if ctx.Err() != nil {
			return
		}
		took := time.Since(start)
		if err != nil {
			problems = append(problems, err.Error())
			d.scanProblem.Store(new("looking for tables: " + err.Error()))
		} else {
			d.scanProblem.Store(nil)
		}
		current := map[string]bool{}
		for _, problem := range problems {
			current[problem] = true
			if !reported[problem] {
				d.log.Warn("looking for tables", zap.String("problem", problem))
			}
		}
		reported = current
		var within time.Duration
		if !urgent && config.Rescan != nil {
			within = time.Until(config.Rescan.Next(time.Now().In(config.Location))) * 9 / 10
		}
		if d.member != nil {
			d.found.Store(new(slices.Clone(tables)))
		}
		d.expect(tables, within)
		d.ready.Store(ctx.Err() == nil)
		d.log.Debug("rescanned", zap.Int("tables", len(tables)))
		if err == nil && time.Since(tidied) > tidyEvery {
			d.tidy(ctx, config, tables)
			tidied = time.Now()
		}
		// A flood of events asks for one rescan after another.
		select {
		case <-ctx.Done():
		case <-time.After(min(restFactor*took, mostRest)):
		}
	}
}

// tidy bounds the state store. Other daemons and commands may share it, so a
// table outside the policy is gone only if its directory is.
func (d *Daemon) tidy(ctx context.Context, config *policy.Config, tables []string) {
	slices.Sort(tables)
	err := d.state.Tidy(ctx, time.Now(), func(uri string) bool {
		_, found := slices.BinarySearch(tables, uri)
		if found || store.Remote(uri) {
			return !found && config.Covers(uri)
		}
		_, err := config.Store(uri).Stat(ctx, "")
		return errors.Is(err, fs.ErrNotExist)
	})
	if err != nil && ctx.Err() == nil {
		d.log.Warn("tidying the state store", zap.Error(err))
	}
}
