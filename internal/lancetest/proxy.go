package lancetest

import (
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
	"time"
)

// Fault answers a request in the server's place. It may call the server.
type Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// Proxy stands in front of a Server, records requests and injects faults.
// Tables' own clients go past it.
type Proxy struct {
	Endpoint

	mu       sync.Mutex
	requests []string
	fault    Fault
}

// Proxy starts a proxy that ends with the test.
func (s *Server) Proxy(t testing.TB) *Proxy {
	t.Helper()
	target, err := url.Parse(s.Origin)
	must(t, err)
	server, transport := forwardTo(target)
	p := &Proxy{}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		query, _ := url.QueryUnescape(r.URL.RawQuery)
		p.requests = append(p.requests, r.Method+" "+r.URL.Path+"?"+query)
		fault := p.fault
		p.mu.Unlock()
		if fault != nil {
			fault(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
		transport.CloseIdleConnections()
	})
	p.Endpoint = Endpoint{s.Cloud, front.URL}
	return p
}

func forwardTo(target *url.URL) (*httputil.ReverseProxy, *http.Transport) {
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	return &httputil.ReverseProxy{
		// The Host header is signed, so it stays.
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host },
		Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
	}, transport
}

// Take returns the requests since the last Take, each as "METHOD /path?query".
func (p *Proxy) Take() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := p.requests
	p.requests = nil
	return requests
}

// Inject sends every request from now on through fault, or none for nil.
func (p *Proxy) Inject(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
}

// Refuse answers with a code such as SlowDown, where S3 and Azure each put it.
func Refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("Content-Type", "application/xml")
	w.Header().Set("X-Ms-Error-Code", code)
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>injected</Message></Error>", code)
}

// Relay sends an answer that a Fault has recorded.
func Relay(w http.ResponseWriter, answer *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

// ShiftClock is a Fault under which the server's clock reads later by d, though not for what it has stored.
func ShiftClock(d time.Duration) Fault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, r)
		answer.Header().Set("Date", time.Now().Add(d).UTC().Format(http.TimeFormat))
		Relay(w, answer)
	}
}
