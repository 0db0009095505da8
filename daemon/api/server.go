package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"
)

// ErrTaken means that another program has the address.
var ErrTaken = errors.New("is taken by another program, perhaps another lancekeeper")

// Server serves one address.
type Server struct {
	daemon   Daemon
	listener net.Listener
	http     *http.Server
	loopback bool
	token    atomic.Pointer[string]
}

// Listen starts to serve. An empty token lets every local caller in.
func Listen(address, token string, daemon Daemon, metrics http.Handler, log *zap.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", address) //nolint:noctx // binding does not wait
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s %w; set listen in the policy to a free address, or to off", address, ErrTaken)
	} else if err != nil {
		return nil, fmt.Errorf("%w; set listen in the policy to an address of this machine, or to off", err)
	}
	s := &Server{daemon: daemon, listener: listener, loopback: listener.Addr().(*net.TCPAddr).IP.IsLoopback()}
	if !s.loopback && token == "" { // the policy has judged only the name
		listener.Close()
		return nil, fmt.Errorf("other machines can reach %s; set token_file", listener.Addr())
	}
	s.SetToken(token)
	s.http = &http.Server{
		Handler: s.guard(s.routes(metrics)), ErrorLog: zap.NewStdLog(log), MaxHeaderBytes: 64 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
	}
	go func() {
		err := s.http.Serve(listener)
		if !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP API has stopped", zap.Error(err))
		}
	}()
	return s, nil
}

// URL is where the status page is.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() }

// SetToken replaces the token.
func (s *Server) SetToken(token string) { s.token.Store(&token) }

// Close frees the address and drops all connections.
func (s *Server) Close() {
	s.http.Close()
	s.listener.Close() // Serve may not have taken it over yet
}

// ReadToken reads a token_file. No file gives no token.
func ReadToken(file string) (string, error) {
	if file == "" {
		return "", nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("cannot read token_file: %w", err)
	}
	token := strings.TrimSpace(string(data))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf(`token_file %s must hold one word of ASCII; make one with "openssl rand -hex 32"`, file)
	}
	return token, nil
}

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// guard keeps web pages from using a browser to reach the API.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		switch {
		case s.loopback && !localName(r.Host): // a name that someone has pointed at 127.0.0.1
			refuse(w, Errorf(http.StatusForbidden,
				"on loopback the host must be localhost or a loopback address; have a proxy send that as Host"))
		case foreign(r):
			refuse(w, Errorf(http.StatusForbidden, "requests from other origins are refused"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func localName(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	ip, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || err == nil && ip.IsLoopback()
}

// foreign goes by the browser's own verdict where there is one, which still
// holds behind a proxy that rewrites Host.
func foreign(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin":
		return false
	case "", "none":
		origin := r.Header.Get("Origin")
		parsed, err := url.Parse(origin)
		return origin != "" && (err != nil || !strings.EqualFold(parsed.Host, r.Host))
	}
	// A link may lead to the page, which holds no data itself.
	return r.Method != http.MethodGet || r.URL.Path != "/" || r.Header.Get("Sec-Fetch-Mode") != "navigate"
}

func (s *Server) authorized(r *http.Request) bool {
	token := *s.token.Load()
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	wanted := sha256.Sum256([]byte(token))
	got := sha256.Sum256([]byte(given))
	return token == "" || strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(wanted[:], got[:]) == 1
}

func (s *Server) private(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.authorized(r) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuse(w, Errorf(http.StatusUnauthorized,
			`the token is missing or wrong; send the content of token_file as "Authorization: Bearer TOKEN"`))
	})
}
