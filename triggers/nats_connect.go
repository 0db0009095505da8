package triggers

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"lancekeeper/internal/parse"
)

// natsTimeout bounds each wait for the server.
const natsTimeout = 2 * time.Second

// NATSOptions says which server to use and how to log in.
type NATSOptions struct {
	// URL is one server, or several with commas between them.
	URL string
	// Embedded serves URL's address from this process. Port 0 picks a free one.
	Embedded bool
	// Prefix starts every subject. Empty means events.DefaultPrefix.
	Prefix string

	CredentialsFile, Token, User, Password string

	// TLS names PEM files. A client trusts CA and presents Cert. An embedded
	// server presents Cert and, given CA, admits only clients that CA signed.
	TLS struct{ CA, Cert, Key string }

	// StoreDir, if set, has an embedded server run JetStream below it.
	StoreDir string
}

// Connect makes one attempt to connect, for a command that publishes and exits.
// With Embedded it connects to the server that a daemon is running.
func Connect(opts NATSOptions) (*nats.Conn, error) {
	servers, err := parseServers(opts.URL)
	if err != nil {
		return nil, err
	}
	options, err := opts.clientOptions()
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(opts.URL, options...)
	if err != nil {
		return nil, explainConnect(publicURL(servers), err)
	}
	return conn, nil
}

// clientOptions reads the files named, so that a wrong path is refused at the
// start and not retried for ever. Each connection reads them afresh.
func (o NATSOptions) clientOptions() ([]nats.Option, error) {
	if err := o.checkPairs(); err != nil {
		return nil, err
	}
	options := []nats.Option{
		nats.Name("lancekeeper"),
		nats.NoReconnect(),
		nats.Timeout(natsTimeout),
		nats.FlusherTimeout(natsTimeout),
		nats.PingInterval(20 * time.Second),
		nats.Token(o.Token),
		nats.UserInfo(o.User, o.Password),
	}
	if o.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(o.CredentialsFile))
	}
	if o.TLS.CA != "" {
		options = append(options, nats.RootCAs(o.TLS.CA))
	}
	if o.TLS.Cert != "" {
		options = append(options, nats.ClientCert(o.TLS.Cert, o.TLS.Key))
	}
	trial := nats.GetDefaultOptions()
	for _, option := range options {
		if err := option(&trial); err != nil {
			return nil, fmt.Errorf("cannot load the NATS credentials or TLS files: %w; "+
				"check their paths and that this user can read them", err)
		}
	}
	return options, nil
}

func (o NATSOptions) checkPairs() error {
	switch {
	case (o.TLS.Cert == "") != (o.TLS.Key == ""):
		return errors.New("NATS TLS has only one of cert and key; give both")
	case o.Password != "" && o.User == "":
		return errors.New("NATS has a password but no user; give both")
	case o.Token != "" && o.User != "":
		return errors.New("NATS has both a token and a user; keep one")
	}
	return nil
}

// parseServers checks the list before the client library sees it, because the
// library's errors quote a malformed URL, password and all.
func parseServers(list string) ([]*url.URL, error) {
	servers, ok := parse.NATSServers(list)
	if !ok || slices.ContainsFunc(servers, func(s parse.NATSServer) bool { return s.SplitSecret }) {
		return nil, errors.New("the NATS URL is not valid; " +
			"write nats://HOST:PORT, with commas between servers, and percent-encode any password in it")
	}
	if len(servers) == 0 {
		return nil, errors.New("the NATS URL is empty; give one such as " + nats.DefaultURL)
	}
	urls := make([]*url.URL, len(servers))
	for i, server := range servers {
		urls[i] = server.URL
	}
	return urls, nil
}

// publicURL names the servers without their credentials.
func publicURL(servers []*url.URL) string {
	names := make([]string, len(servers))
	for i, u := range servers {
		names[i] = u.Scheme + "://" + u.Host
	}
	return strings.Join(names, ",")
}

func refusesLogin(err error) bool {
	refusals := []error{nats.ErrAuthorization, nats.ErrAuthExpired, nats.ErrAuthRevoked, nats.ErrAccountAuthExpired}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

func failsTLS(err error) bool {
	// This is how crypto/tls passes on the other side's alert.
	network, ok := errors.AsType[*net.OpError](err)
	if ok && network.Op == "remote error" {
		return true
	}
	return errors.Is(err, nats.ErrTLS) || errors.Is(err, nats.ErrSecureConnWanted) || errors.Is(err, nats.ErrSecureConnRequired) ||
		errors.As(err, new(*tls.CertificateVerificationError))
}

func explainConnect(address string, err error) error {
	fix := "check the URL and that the server is running"
	switch {
	case refusesLogin(err):
		fix = "check the token, user and password, or credentials file"
	case failsTLS(err):
		fix = "check the TLS settings on both sides"
	}
	return fmt.Errorf("cannot connect to NATS at %s: %w; %s", address, err, fix)
}
