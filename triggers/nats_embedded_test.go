package triggers

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestEmbeddedEnforcesItsLogin(t *testing.T) {
	for name, c := range map[string]struct {
		url           string
		server, login NATSOptions
	}{
		"token":           {freePort, NATSOptions{Token: secret}, NATSOptions{Token: secret}},
		"password":        {freePort, NATSOptions{User: "u", Password: secret}, NATSOptions{User: "u", Password: secret}},
		"token in URL":    {url: "nats://" + secret + "@127.0.0.1:0", login: NATSOptions{Token: secret}},
		"password in URL": {url: "nats://u:" + secret + "@127.0.0.1:0", login: NATSOptions{User: "u", Password: secret}},
	} {
		t.Run(name, func(t *testing.T) {
			c.server.URL, c.server.Embedded = c.url, true
			n, r := listen(t, c.server)
			_, err := Connect(NATSOptions{URL: n.URL()})
			wantError(t, err, "check the token")
			c.login.URL = n.URL()
			announce(t, dial(t, c.login), "lance.commits", "/t")
			r.await(t, "/t")
			if text := r.logged() + n.URL(); strings.Contains(text, secret) {
				t.Errorf("the secret shows in:\n%s", text)
			}
		})
	}
}

func TestEmbeddedReportsATakenPortAndFreesItsOwn(t *testing.T) {
	first, r := listen(t, NATSOptions{URL: freePort, Embedded: true})
	same := NATSOptions{URL: first.URL(), Embedded: true}
	_, err := StartNATS(same, r.natsHandlers(), r.log)
	wantError(t, err, "address already in use; choose another address")
	first.Close()
	if second, _ := listen(t, same); !second.Connected() {
		t.Error("not connected on the freed port")
	}
}

// Only the configuration is built, so a broken guard could not open a port.
func TestEmbeddedRefusesUnsafeSettings(t *testing.T) {
	for _, c := range []struct {
		opts NATSOptions
		want string
	}{
		{NATSOptions{URL: "nats://0.0.0.0:4222"}, "open to the network"},
		{NATSOptions{URL: "nats://[::]:4222"}, "open to the network"},
		{NATSOptions{URL: "nats://nats.example"}, "open to the network"},
		{NATSOptions{URL: "nats://:" + secret + "@0.0.0.0"}, "no user"},
		{NATSOptions{URL: "nats://0.0.0.0", User: "u"}, "no password"},
		{NATSOptions{URL: "tls://127.0.0.1:0"}, "no certificate"},
		{NATSOptions{URL: "nats://127.0.0.1:99999"}, "out of range"},
		{NATSOptions{URL: freePort + "," + freePort}, "one address"},
		{NATSOptions{URL: freePort, CredentialsFile: "user.creds"}, "cannot check a credentials file"},
	} {
		servers, err := parseServers(c.opts.URL)
		check(t, err)
		_, err = embeddedConfig(c.opts, servers)
		wantError(t, err, c.want)
	}
}

func TestEmbeddedEnforcesTLS(t *testing.T) {
	cert, key := selfSigned(t)
	for name, ca := range map[string]string{"server certificate": "", "client certificates too": cert} {
		t.Run(name, func(t *testing.T) {
			opts := NATSOptions{URL: freePort, Embedded: true}
			opts.TLS.CA, opts.TLS.Cert, opts.TLS.Key = ca, cert, key
			n, r := listen(t, opts)

			client := NATSOptions{URL: strings.Replace(n.URL(), "tls://", "nats://", 1)}
			_, err := Connect(client)
			wantError(t, err, "check the TLS settings")
			client.TLS.CA = cert
			if ca != "" {
				_, err = Connect(client)
				wantError(t, err, "check the TLS settings")
				client.TLS.Cert, client.TLS.Key = cert, key
			}
			announce(t, dial(t, client), "lance.commits", "/t")
			r.await(t, "/t")
		})
	}
}

func selfSigned(t *testing.T) (certFile, keyFile string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	check(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certFile, keyFile
}
