package lancetest

import (
	"bytes"
	_ "embed"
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

// The only account of every S3 server.
const (
	S3AccessKey = "lancetest"
	S3Secret    = "lancetest-secret-4f1c" //nolint:gosec // for a server on loopback
	s3Region    = "us-east-1"
)

// S3 is versitygw. Each bucket has a server of its own, which ends with the test.
var S3 = &Cloud{
	Name: "S3", Scheme: "s3", Secret: S3Secret, variables: "AWS_", start: startS3,
	options: func(origin string) map[string]string {
		return map[string]string{
			"endpoint": origin, "allow_http": "true", "region": s3Region, "access_key_id": S3AccessKey, "secret_access_key": S3Secret,
		}
	},
}

//go:embed testdata/s3server.go
var s3ServerSource []byte

var s3Server = sync.OnceValues(func() (string, error) {
	return buildServer("versitygw", "github.com/versity/versitygw/embedgw@v1.8.0", s3ServerSource)
})

func startS3(t testing.TB, s *Server, notify notices) {
	t.Helper()
	binary, err := s3Server()
	if err != nil {
		t.Fatalf("building the S3 server: %v", err)
	}
	var args []string
	if notify.natsURL != "" {
		args = []string{notify.natsURL, notify.subject}
	}
	s.dir = TempDir(t) + "/s3"
	must(t, os.MkdirAll(filepath.Join(s.dir, s.Bucket), 0o755))
	var output bytes.Buffer
	for range 5 { // another test can take the port first
		if s.serve(t, binary, args, &output) {
			return
		}
	}
	t.Fatalf("the S3 server does not start:\n%s", &output)
}

func (s *Server) serve(t testing.TB, binary string, args []string, output *bytes.Buffer) bool {
	t.Helper()
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	address := free.Addr().String()
	must(t, free.Close())
	s.Origin = "http://" + address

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
		request, err := http.NewRequestWithContext(t.Context(), http.MethodHead, s.Origin+"/"+s.Bucket, nil)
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

// Dir returns where an S3 server keeps the objects at uri, as plain files. Files
// and Age work on them, and what is copied there appears in the bucket.
func (s *Server) Dir(uri string) string {
	return filepath.Join(s.dir, strings.TrimPrefix(uri, "s3://"))
}

// PutMarker writes the empty object with which consoles and Hadoop mark a directory on S3.
func (s *Server) PutMarker(t testing.TB, key string) {
	t.Helper()
	send(t, http.MethodPut, s.Origin+"/"+s.Bucket+"/"+key, "", func(request *http.Request) {
		const payload = "UNSIGNED-PAYLOAD"
		request.Header.Set("X-Amz-Content-Sha256", payload)
		account := aws.Credentials{AccessKeyID: S3AccessKey, SecretAccessKey: S3Secret}
		must(t, v4.NewSigner().SignHTTP(t.Context(), account, request, payload, "s3", s3Region, time.Now()))
	})
}
