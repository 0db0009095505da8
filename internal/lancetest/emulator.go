package lancetest

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
)

var loopbackURL = regexp.MustCompile(`http://127\.0\.0\.1:[1-9]\d*`)

// serveAll starts a server for all tests. It must print its URL, and end when its input does.
// In a request's path, the bucket's name follows pathPrefix.
func serveAll(cmd *exec.Cmd, pathPrefix string) (origin string, err error) {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	_, err = cmd.StdinPipe()
	if err != nil {
		return "", err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	err = cmd.Start()
	if err != nil {
		return "", err
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		origin = loopbackURL.FindString(lines.Text())
		if origin != "" {
			go func() {
				_, _ = io.Copy(io.Discard, output)
				_ = cmd.Wait()
			}()
			return withNotifications(origin, pathPrefix)
		}
	}
	return "", fmt.Errorf("it ended with %w:\n%s", cmd.Wait(), &complaints)
}

// listeners maps the name of a bucket to the function that hears of its new objects.
var listeners sync.Map

// withNotifications stands in for a cloud's own, which its emulator does not send to NATS. One proxy serves
// all buckets, because Lance keeps the first Azure endpoint that it finds in its environment.
func withNotifications(origin, pathPrefix string) (string, error) {
	target, err := url.Parse(origin)
	if err != nil {
		return "", err
	}
	proxy, _ := forwardTo(target)
	proxy.ModifyResponse = func(answer *http.Response) error {
		bucket, key, _ := strings.Cut(strings.TrimPrefix(answer.Request.URL.Path, pathPrefix), "/")
		listener, ok := listeners.Load(bucket)
		if ok && answer.Request.Method == http.MethodPut && answer.StatusCode < http.StatusMultipleChoices {
			listener.(func(string))(key)
		}
		return nil
	}
	return httptest.NewServer(proxy).URL, nil
}

// publish sends an event for each new object.
func (s *Server) publish(t testing.TB, notify notices, event func(key string) string) {
	t.Helper()
	if notify.natsURL == "" {
		return
	}
	conn, err := nats.Connect(notify.natsURL)
	must(t, err)
	t.Cleanup(conn.Close)
	listeners.Store(s.Bucket, func(key string) { _ = conn.Publish(notify.subject, []byte(event(key))) })
}
