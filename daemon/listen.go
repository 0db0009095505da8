package daemon

import (
	"go.uber.org/zap"

	"lancekeeper/daemon/api"
	"lancekeeper/policy"
)

// listener is the HTTP API as one policy has it. server is nil while it is off.
type listener struct {
	options policy.HTTP
	token   string
	server  *api.Server
}

func (l listener) close() {
	if l.server != nil {
		l.server.Close()
	}
}

// switchHTTP closes the old address first, since the new one may share its port.
// After an error the old one is served again.
func (d *Daemon) switchHTTP(options policy.HTTP, token string) error {
	old := d.http
	if old.server != nil && old.options.Listen == options.Listen {
		old.server.SetToken(token)
		d.http = listener{options, token, old.server}
		return nil
	}
	old.close()
	err := d.startHTTP(options, token)
	if err != nil {
		if err := d.startHTTP(old.options, old.token); err != nil {
			d.log.Error("the HTTP API could not be started again", zap.Error(err))
		}
	}
	return err
}

func (d *Daemon) startHTTP(options policy.HTTP, token string) (err error) {
	d.http = listener{options: options, token: token}
	if options.Listen == "" {
		return nil
	}
	var served api.Daemon = control{d}
	if d.member != nil {
		served = fleet{control{d}}
	}
	d.http.server, err = api.Listen(options.Listen, token, served, d.metrics.handler, d.log)
	switch {
	case err == nil:
		d.log.Info("serving the status page", zap.String("url", d.http.server.URL()))
	case !options.Chosen: // a second daemon must be able to run without a policy
		d.log.Warn("going on without the status page, metrics and API", zap.Error(err))
		return nil
	}
	return err
}
