package lancetest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// Cloud is a kind of object store, and the server that stands for it.
type Cloud struct {
	Name, Scheme string
	// Secret is what its one account signs with.
	Secret string

	variables string
	options   func(origin string) map[string]string
	start     func(t testing.TB, s *Server, notify notices)
}

// notices says where a server publishes its bucket notifications, if anywhere.
type notices struct{ natsURL, subject string }

// OnAllClouds runs a test on each cloud.
func OnAllClouds(t *testing.T, test func(*testing.T, *Cloud)) {
	for _, cloud := range []*Cloud{S3, Azure, GCS} {
		t.Run(cloud.Name, func(t *testing.T) { test(t, cloud) })
	}
}

// OnClouds is OnAllClouds with -long. Without that flag it takes S3 alone.
func OnClouds(t *testing.T, test func(*testing.T, *Cloud)) {
	if *long {
		OnAllClouds(t, test)
		return
	}
	t.Run(S3.Name, func(t *testing.T) { test(t, S3) })
}

// Endpoint is a test server, or a proxy in front of one.
type Endpoint struct {
	*Cloud
	// Origin is a URL with no path.
	Origin string
}

// Options returns the storage options that lead there.
func (e Endpoint) Options() map[string]string { return e.options(e.Origin) }

// YAML returns Options as the value of a policy's storage_options.
func (e Endpoint) YAML() string {
	text, _ := json.Marshal(e.Options())
	return string(text)
}

// Env returns Options as environment variables.
func (e Endpoint) Env() []string {
	env := []string{"AWS_EC2_METADATA_DISABLED=true"}
	if e.Cloud == Azure {
		env = append(env, "AZURE_ALLOW_HTTP=true") // the only spelling that older Lance releases read
	}
	for key, value := range e.Options() {
		env = append(env, e.variables+strings.ToUpper(key)+"="+value)
	}
	return env
}

// Server is an object store on loopback with one bucket. Tables can be created at its URIs as at paths.
type Server struct {
	Endpoint
	Bucket string

	dir string
}

// buckets maps the name of each bucket to its Endpoint.
var buckets sync.Map

// Start gives a new bucket.
func (c *Cloud) Start(t testing.TB) *Server { t.Helper(); return c.StartNotifying(t, "", "") }

// StartNotifying is Start with bucket notifications on a NATS subject.
func (c *Cloud) StartNotifying(t testing.TB, natsURL, subject string) *Server {
	t.Helper()
	s := &Server{Endpoint: Endpoint{Cloud: c}, Bucket: "b-" + strings.ToLower(rand.Text()[:8])}
	c.start(t, s, notices{natsURL, subject})
	buckets.Store(s.Bucket, s.Endpoint)
	return s
}

// URI returns the location of a key, or of the bucket for "".
func (s *Server) URI(key string) string {
	return strings.TrimSuffix(s.Scheme+"://"+s.Bucket+"/"+key, "/")
}

// envFor returns the variables with which a client reaches path.
func envFor(path any) []string {
	uri, _ := path.(string)
	_, rest, _ := strings.Cut(uri, "://")
	bucket, _, _ := strings.Cut(rest, "/")
	endpoint, ok := buckets.Load(bucket)
	if ok {
		return endpoint.(Endpoint).Env()
	}
	return nil
}

// send ends the test unless the server accepts the request. Prepare adds what shows who asks.
func send(t testing.TB, method, url, body string, prepare func(*http.Request)) {
	t.Helper()
	request, err := http.NewRequestWithContext(context.Background(), method, url, strings.NewReader(body))
	must(t, err)
	prepare(request)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s", method, url, response.Status)
	}
}
