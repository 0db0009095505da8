package lancetest

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// The only account of every test server.
const (
	S3AccessKey = "lancetest"
	S3Secret    = "lancetest-secret-4f1c" //nolint:gosec // for a server on loopback
	s3Region    = "us-east-1"
)

// Endpoint is the URL of a test server, or of a proxy in front of one.
type Endpoint string

// Options returns the storage options that lead there.
func (e Endpoint) Options() map[string]string {
	return map[string]string{
		"endpoint": string(e), "allow_http": "true", "region": s3Region, "access_key_id": S3AccessKey, "secret_access_key": S3Secret,
	}
}

// YAML returns Options as the value of a policy's storage_options.
func (e Endpoint) YAML() string {
	text, _ := json.Marshal(e.Options())
	return string(text)
}

// Env returns Options as environment variables.
func (e Endpoint) Env() []string {
	env := []string{"AWS_EC2_METADATA_DISABLED=true"}
	for key, value := range e.Options() {
		env = append(env, "AWS_"+strings.ToUpper(key)+"="+value)
	}
	return env
}

// S3 is a real S3 server on loopback with one bucket. Tables can be created at
// its URIs as at paths.
type S3 struct {
	Endpoint
	Bucket string

	dir string
}

// buckets maps the name of each bucket to its Endpoint.
var buckets sync.Map

// StartS3 starts a server that ends with the test.
func StartS3(t testing.TB) *S3 { t.Helper(); return startS3(t) }

// StartNotifyingS3 is StartS3 with bucket notifications on a NATS subject.
func StartNotifyingS3(t testing.TB, natsURL, subject string) *S3 {
	t.Helper()
	return startS3(t, natsURL, subject)
}

func startS3(t testing.TB, args ...string) *S3 {
	t.Helper()
	binary, err := s3Server()
	if err != nil {
		t.Fatalf("building the S3 server: %v", err)
	}
	s := &S3{Bucket: "b-" + strings.ToLower(rand.Text()[:8]), dir: TempDir(t) + "/s3"}
	must(t, os.MkdirAll(filepath.Join(s.dir, s.Bucket), 0o755))
	var output bytes.Buffer
	for range 5 { // another test can take the port first
		if s.serve(t, binary, args, &output) {
			buckets.Store(s.Bucket, s.Endpoint)
			return s
		}
	}
	t.Fatalf("the S3 server does not start:\n%s", &output)
	return nil
}

func (s *S3) serve(t testing.TB, binary string, args []string, output *bytes.Buffer) bool {
	t.Helper()
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	address := free.Addr().String()
	must(t, free.Close())
	s.Endpoint = Endpoint("http://" + address)

	cmd := exec.Command(binary, append([]string{address, s.dir}, args...)...) //nolint:noctx // it ends when its input does
	cmd.Env = s.Env()
	cmd.Stderr = output
	stdin, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); close(exited) }()
	t.Cleanup(func() { stdin.Close(); <-exited })

	for {
		select {
		case <-exited:
			return false
		case <-time.After(10 * time.Millisecond):
		}
		request, err := http.NewRequestWithContext(t.Context(), http.MethodHead, string(s.Endpoint)+"/"+s.Bucket, nil)
		must(t, err)
		response, err := (&http.Client{Timeout: 5 * time.Second}).Do(request)
		if err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusForbidden { // it knows the bucket, so it is ours
				return true
			}
		}
	}
}

// URI returns the location of a key, or of the bucket for "".
func (s *S3) URI(key string) string { return strings.TrimSuffix("s3://"+s.Bucket+"/"+key, "/") }

// Dir returns where the server keeps the objects at uri, as plain files. Files
// and Age work on them, and what is copied there appears in the bucket.
func (s *S3) Dir(uri string) string { return filepath.Join(s.dir, strings.TrimPrefix(uri, "s3://")) }

// PutMarker writes the empty object with which consoles and Hadoop mark a directory.
func (s *S3) PutMarker(t testing.TB, key string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, string(s.Endpoint)+"/"+s.Bucket+"/"+key, nil)
	must(t, err)
	const payload = "UNSIGNED-PAYLOAD"
	request.Header.Set("X-Amz-Content-Sha256", payload)
	account := aws.Credentials{AccessKeyID: S3AccessKey, SecretAccessKey: S3Secret}
	must(t, v4.NewSigner().SignHTTP(t.Context(), account, request, payload, "s3", s3Region, time.Now()))
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("writing %s: %s", key, response.Status)
	}
}

// envFor returns the variables with which a client reaches path.
func envFor(path any) []string {
	uri, _ := path.(string)
	bucket, _, _ := strings.Cut(strings.TrimPrefix(uri, "s3://"), "/")
	endpoint, ok := buckets.Load(bucket)
	if ok {
		return endpoint.(Endpoint).Env()
	}
	return nil
}
