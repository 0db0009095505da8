package daemon

import (
	"context"
	"errors"
	"fmt"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"go.uber.org/zap"

	"lancekeeper/daemon/api"
	"lancekeeper/internal/engine"
	"lancekeeper/internal/pass"
	"lancekeeper/policy"
)

func (d *Daemon) reload(ctx context.Context) {
	notify(systemd.SdNotifyReloading + "\n" + systemd.SdNotifyMonotonicUsec())
	defer notify(systemd.SdNotifyReady)
	config, err := d.opts.Load()
	if err == nil && config.StateDir != d.config().StateDir {
		err = fmt.Errorf("state_dir cannot change from %s while running; restart instead", d.config().StateDir)
	}
	if err == nil && config.Cluster != d.config().Cluster {
		err = errors.New("cluster cannot change while running; restart instead")
	}
	if err == nil {
		err = d.applyPolicy(ctx, config)
	}
	d.metrics.reloaded.Set(oneIf(err == nil))
	if err != nil {
		d.log.Error("reload failed; the old policy stays in force", zap.Error(err))
		return
	}
	d.log.Info("policy reloaded")
}

// applyPolicy puts a policy in force, or changes nothing.
func (d *Daemon) applyPolicy(ctx context.Context, config *policy.Config) error {
	old := d.runner.Load()
	next := &pass.Runner{Config: config, State: d.state, Log: d.log, OnRun: d.ran, Admit: d.admit, Budget: d.turns.budget}
	if d.member != nil {
		next.Cluster = d.member
	}
	if old != nil && old.Config.Engine == config.Engine {
		next.Engine = old.Engine
	} else {
		next.Engine = engine.New(engine.Options(config.Engine), d.log)
	}
	if _, err := next.Engine.Version(ctx); err != nil {
		return err
	}
	var token string
	if config.HTTP.Listen != "" {
		var err error
		token, err = api.ReadToken(config.HTTP.TokenFile)
		if err != nil {
			return err
		}
	}
	if old == nil {
		d.runner.Store(next) // events may arrive at once
	}
	local, err := d.startLocal(config)
	if err != nil {
		return err
	}
	served := d.http
	if err := d.switchHTTP(config.HTTP, token); err != nil {
		local.close()
		return err
	}
	if err := d.switchNATS(old, config); err != nil {
		local.close()
		err = errors.Join(err, d.switchHTTP(served.options, served.token))
		return err
	}

	// Nothing can fail from here on.
	d.retention.Store(new(config.Retention()))
	d.runner.Store(next)
	d.local.close()
	d.local = local
	if old != nil {
		old.Retire()
		if old.Engine != next.Engine {
			old.Engine.Close()
		}
	}
	d.turns.budget.SetRate(config.WriteRate)
	d.turns.setWorkers(config.Workers)
	d.queue.setLimit(config.Workers + extraPasses)
	d.askRescan()
	return nil
}
