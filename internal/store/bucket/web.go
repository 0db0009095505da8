package bucket

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// The options of a connection, which have one name on every cloud.
const (
	AllowHTTP      = "allow_http"
	Proxy          = "proxy_url"
	anyCertificate = "allow_invalid_certificates"
	timeout        = "timeout"
	connectTimeout = "connect_timeout"
)

var connectionChecks = map[string]Check{
	AllowHTTP: Boolean, anyCertificate: Boolean, Proxy: webAddress, timeout: duration, connectTimeout: duration,
	// These bear on how long the worker tries.
	"client_max_retries": count, "client_retry_timeout": count, "download_retry_count": count,
}

const (
	// These two are Lance's.
	defaultTimeout        = 30 * time.Second
	defaultConnectTimeout = 5 * time.Second

	// BusyAttempts gives a server that says "slow down" half a minute or so.
	BusyAttempts = 12
	// SilentAttempts is how often a request is sent to a server that does not answer.
	SilentAttempts = 3
	firstBackoff   = 100 * time.Millisecond
	lastBackoff    = 8 * time.Second
)

// Backoff is the wait after an attempt. The first is number 1.
func Backoff(attempt int) time.Duration {
	wait := min(firstBackoff<<max(attempt-1, 0), lastBackoff)
	return wait/2 + rand.N(wait/2)
}

// CheckEncrypted refuses an endpoint that Lance would refuse. The variable is the cloud's own for AllowHTTP.
func CheckEncrypted(endpoint string, options map[string]string, variable string) error {
	if strings.HasPrefix(endpoint, "http:") && options[AllowHTTP] != "true" {
		return fmt.Errorf(`the endpoint is not encrypted; use https://, or set "allow_http: true" in storage_options or %s=true`, variable)
	}
	return nil
}

// Timeout is how long one attempt may take.
func Timeout(options map[string]string) time.Duration {
	return durationOr(options[timeout], defaultTimeout)
}

func durationOr(checked string, otherwise time.Duration) time.Duration {
	d, _ := time.ParseDuration(checked)
	return cmp.Or(d, otherwise)
}

// Configure applies the options of a connection, but for its Timeout.
func Configure(t *http.Transport, options map[string]string) {
	t.DialContext = (&net.Dialer{Timeout: durationOr(options[connectTimeout], defaultConnectTimeout)}).DialContext
	t.MaxIdleConnsPerHost = 2 * Parallel
	t.TLSClientConfig = cmp.Or(t.TLSClientConfig, &tls.Config{})
	t.TLSClientConfig.InsecureSkipVerify = options[anyCertificate] == "true"
	through, err := url.Parse(options[Proxy])
	if err == nil && through.Host != "" {
		t.Proxy = http.ProxyURL(through)
	}
}

// Transport is for an SDK whose own retries cannot tell a busy server from a silent one. Switch those off.
// It shows each response to the clock.
func Transport(options map[string]string, clock *Clock) http.RoundTripper {
	t := http.DefaultTransport.(*http.Transport).Clone()
	Configure(t, options)
	unfollowed := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return patient{&http.Client{Transport: t, Timeout: Timeout(options), CheckRedirect: unfollowed}, clock}
}

type patient struct {
	web   *http.Client
	clock *Clock
}

func (p patient) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	repeatable := request.ContentLength == 0 || request.GetBody != nil
	for attempt := 1; ; attempt++ {
		response, err := p.send(request, attempt)
		switch {
		case err != nil && (attempt >= SilentAttempts || !repeatable):
			return nil, Silence(err)
		case err == nil && (attempt == BusyAttempts || !repeatable || !busy(response.StatusCode)):
			return response, nil
		case err == nil:
			response.Body.Close()
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(Backoff(attempt)):
		}
	}
}

func (p patient) send(request *http.Request, attempt int) (response *http.Response, err error) {
	if attempt > 1 && request.GetBody != nil {
		request = request.Clone(request.Context())
		request.Body, err = request.GetBody()
		if err != nil {
			return nil, err
		}
	}
	sent := time.Now()
	response, err = p.web.Do(request)
	if err == nil {
		p.clock.Observe(sent, response)
	}
	return response, err
}

func busy(status int) bool {
	return status >= http.StatusInternalServerError && status != http.StatusNotImplemented || status == http.StatusTooManyRequests
}

// Silence is the error for a request that got no answer.
func Silence(err error) error {
	return fmt.Errorf("%w: %w; check the endpoint and the network", ErrUnreachable, WithoutURL(err))
}

// WithoutURL drops the URL that net/http puts in its errors, since it may hold a signature.
func WithoutURL(err error) error {
	sending, ok := errors.AsType[*url.Error](err)
	if ok {
		return sending.Err
	}
	return err
}
