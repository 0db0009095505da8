package triggers

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// embedded is a NATS server inside this process.
type embedded struct {
	server *server.Server
	url    string
	// client connects in memory, so that the server's certificate need not be
	// one that we could verify or log in with ourselves.
	client []nats.Option
}

func startEmbedded(opts NATSOptions, servers []*url.URL) (*embedded, error) {
	config, err := embeddedConfig(opts, servers)
	if err != nil {
		return nil, err
	}
	client, err := NATSOptions{Token: config.Authorization, User: config.Username, Password: config.Password}.clientOptions()
	if err != nil {
		return nil, err
	}
	srv, err := server.NewServer(config)
	if err != nil {
		return nil, fmt.Errorf("cannot set up the embedded NATS server: %w", err)
	}
	if err := serve(srv); err != nil {
		srv.Shutdown()
		return nil, fmt.Errorf("cannot serve NATS at %s: %w; "+
			"choose another address, or turn embedded off to use a server that is already there", publicURL(servers), err)
	}
	address, err := url.Parse(srv.ClientURL())
	if err != nil {
		srv.Shutdown()
		return nil, fmt.Errorf("cannot read the embedded NATS server's address: %w", err)
	}
	// Keep the host as it was written, since the certificate names it.
	address.Host = net.JoinHostPort(servers[0].Hostname(), address.Port())
	return &embedded{srv, address.String(), append(client, nats.InProcessServer(srv))}, nil
}

func (e *embedded) close() {
	e.server.Shutdown()
	e.server.WaitForShutdown()
}

// embeddedConfig decides what to serve. It opens no socket.
func embeddedConfig(opts NATSOptions, servers []*url.URL) (*server.Options, error) {
	address := servers[0]
	if address.User != nil { // as in the client, the URL's credentials win
		opts.Token = ""
		opts.User = ""
		password, hasPassword := address.User.Password()
		opts.Password = password
		if hasPassword {
			opts.User = address.User.Username()
		} else {
			opts.Token = address.User.Username()
		}
	}
	if err := opts.checkPairs(); err != nil {
		return nil, err
	}
	host := address.Hostname()
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	port, err := strconv.ParseUint(cmp.Or(address.Port(), strconv.Itoa(nats.DefaultPort)), 10, 16)
	switch {
	case err != nil:
		return nil, errors.New("the embedded NATS server's port is out of range; use 0 to 65535")
	case len(servers) > 1 || strings.HasPrefix(address.Scheme, "ws"):
		return nil, errors.New("the embedded NATS server has one address; give a single nats:// or tls:// URL")
	case opts.CredentialsFile != "":
		return nil, errors.New("the embedded NATS server cannot check a credentials file; use a token, or a user and password")
	case opts.User != "" && opts.Password == "":
		return nil, errors.New("the embedded NATS server has a user but no password; give both")
	case opts.TLS.Cert == "" && (opts.TLS.CA != "" || address.Scheme == "tls"):
		return nil, errors.New("the embedded NATS server has no certificate for TLS; give cert and key")
	case opts.Token == "" && opts.User == "" && !net.ParseIP(host).IsLoopback():
		return nil, fmt.Errorf("the embedded NATS server at %s would be open to the network; "+
			"set a token, or a user and password, or use 127.0.0.1", address.Host)
	}
	config := &server.Options{
		Host: host, Port: cmp.Or(int(port), server.RANDOM_PORT),
		Authorization: opts.Token, Username: opts.User, Password: opts.Password,
		NoSigs: true, NoLog: true,
		JetStream: opts.StoreDir != "", StoreDir: opts.StoreDir, SyncAlways: true,
	}
	if opts.TLS.Cert != "" {
		config.TLSVerify = opts.TLS.CA != ""
		config.TLSConfig, err = server.GenTLSConfig(&server.TLSConfigOpts{
			CertFile: opts.TLS.Cert, KeyFile: opts.TLS.Key, CaFile: opts.TLS.CA, Verify: config.TLSVerify,
		})
		if err != nil {
			return nil, fmt.Errorf("cannot load the NATS TLS files: %w; check their paths and that this user can read them", err)
		}
	}
	return config, nil
}

// serve starts srv and waits until it listens or gives up.
func serve(srv *server.Server) error {
	fatal := make(fatalLog, 1)
	srv.SetLogger(fatal, false, false)
	srv.Start()
	for deadline := time.Now().Add(10 * time.Second); !srv.ReadyForConnections(25 * time.Millisecond); {
		select {
		case err := <-fatal:
			return err
		default:
		}
		if time.Now().After(deadline) {
			return errors.New("the server did not start within 10 seconds")
		}
	}
	return nil
}

// fatalLog catches why the server could not start, which it tells only its
// logger. Other lines are dropped: they can quote what clients sent.
type fatalLog chan error

func (l fatalLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	for _, arg := range args {
		if cause, ok := arg.(error); ok {
			err = cause
		}
	}
	select {
	case l <- err:
	default:
	}
}

func (fatalLog) Errorf(string, ...any)  {}
func (fatalLog) Warnf(string, ...any)   {}
func (fatalLog) Noticef(string, ...any) {}
func (fatalLog) Debugf(string, ...any)  {}
func (fatalLog) Tracef(string, ...any)  {}
