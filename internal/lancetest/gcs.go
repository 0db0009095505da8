package lancetest

import (
	_ "embed"
	"fmt"
	"net/http"
	"os/exec"
	"sync"
	"testing"
)

const gcsToken = "lancetest-token-4f1c"

// GCS is fake-gcs-server behind an adapter for the calls that Lance makes.
var GCS = &Cloud{
	Name: "GCS", Scheme: "gs", Secret: gcsToken, variables: "GOOGLE_", start: startGCS,
	options: func(origin string) map[string]string {
		return map[string]string{"base_url": origin, "allow_http": "true", "storage_token": gcsToken}
	},
}

func startGCS(t testing.TB, s *Server, notify notices) {
	t.Helper()
	var err error
	s.Origin, err = gcsServer()
	if err != nil {
		t.Fatalf("starting the GCS server: %v", err)
	}
	send(t, http.MethodPost, s.Origin+"/storage/v1/b", fmt.Sprintf(`{"name":%q}`, s.Bucket), func(r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+gcsToken)
	})
	s.publish(t, notify, func(key string) string {
		return fmt.Sprintf(`{"message":{"attributes":{"eventType":"OBJECT_FINALIZE","bucketId":%q,"objectId":%q}}}`, s.Bucket, key)
	})
}

//go:embed testdata/gcsserver.go
var gcsServerSource []byte

var gcsServer = sync.OnceValues(func() (string, error) {
	binary, err := buildServer("gcs", "github.com/fsouza/fake-gcs-server/fakestorage@v1.56.1", gcsServerSource)
	if err != nil {
		return "", err
	}
	return serveAll(exec.Command(binary, gcsToken), "/")
})
