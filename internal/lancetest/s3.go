package lancetest

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"net"
	"net/http"
	"net/url"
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
	var args []string
	if notify.natsURL != "" {
		args = []string{notify.natsURL, notify.subject}
	}
	s.dir = TempDir(t) + "/s3"
	stop, err := s.launch(args)
	must(t, err)
	t.Cleanup(stop)
}

// ServeS3 is for a benchmark. Its handler passes requests on to a server that keeps its one bucket in dir.
func ServeS3(dir, bucket string) (handler http.Handler, stop func(), err error) {
	s := &Server{Endpoint: Endpoint{Cloud: S3}, Bucket: bucket, dir: dir}
	stop, err = s.launch(nil)
	if err != nil {
		return nil, nil, err
	}
	handler, _ = forwardTo(&url.URL{Scheme: "http", Host: strings.TrimPrefix(s.Origin, "http://")})
	return handler, stop, nil
}

func (s *Server) launch(args []string) (stop func(), err error) {
	binary, err := s3Server()
	if err != nil {
		return nil, fmt.Errorf("building the S3 server: %w", err)
	}
	err = os.MkdirAll(filepath.Join(s.dir, s.Bucket), 0o755)
	if err != nil {
		return nil, err
	}
	for range 5 { // another test can take the port first
		stop, err = s.serve(binary, args)
		if err == nil {
			break
		}
	}
	return stop, err
}

func (s *Server) serve(binary string, args []string) (stop func(), err error) {
	free, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := free.Addr().String()
	free.Close()
	s.Origin = "http://" + address

	var output bytes.Buffer
	cmd := exec.Command(binary, append([]string{address, s.dir}, args...)...) //nolint:noctx // it ends when its input does
	cmd.Env = s.Env()
	cmd.Stderr = &output
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	for !s.knowsBucket() {
		select {
		case <-exited:
			return nil, fmt.Errorf("the S3 server does not start:\n%s", &output)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return func() {
		stdin.Close()
		<-exited
	}, nil
}

// knowsBucket tells our server from another that has taken its port.
func (s *Server) knowsBucket() bool {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Head(s.Origin + "/" + s.Bucket) //nolint:noctx // it has a timeout
	if err != nil {
		return false
	}
	response.Body.Close()
	return response.StatusCode == http.StatusForbidden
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
