package s3

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"lancekeeper/internal/store/bucket"
)

func TestCheckOptions(t *testing.T) {
	got, err := rules.Check(map[string]string{"AWS_ENDPOINT_URL": "https://h/", "access_key_id": "i", "aws_secret_access_key": "s",
		"token": "t", "aws_allow_http": "Yes", "timeout": "1m"})
	want := map[string]string{optEndpoint: "https://h", optKeyID: "i", optSecret: "s", optToken: "t", bucket.AllowHTTP: "true",
		"timeout": "60000ms"}
	if !maps.Equal(got, want) || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	if merged := rules.Merge(got, map[string]string{optKeyID: "j", optSecret: "z"}); merged[optToken] != "" || merged[optEndpoint] == "" {
		t.Errorf("new keys gave %v", merged)
	}
	for want, bad := range map[string]map[string]string{
		`"use_opendal"`: {"use_opendal": "true"}, `"aws_role_arn"`: {"aws_role_arn": "hunter2"},
		"together":   {"secret_access_key": "hunter2"},
		"two values": {"region": "a", "aws_region": "b"}, "no credentials": {"endpoint": "https://u:hunter2@h"},
		"true or false": {"allow_http": "hunter2"},
		"sse-c":         {"aws_server_side_encryption": "sse-c"}, "a region": {"region": "x.example/hunter2"},
	} {
		if _, err := rules.Check(bad); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v gave %v", bad, err)
		}
	}
}

// isolate replaces all AWS settings, and keeps the SDK from asking an instance's metadata.
func isolate(t *testing.T, config string, env ...string) {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	file := t.TempDir() + "/config"
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, entry := range append(env, "AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+file,
		"AWS_SHARED_CREDENTIALS_FILE="+file+"-none") {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

func TestTheWorkerIsToldWhatWeResolved(t *testing.T) {
	const here, there = "https://127.0.0.1:1", "https://127.0.0.1:2"
	const profile = "[profile p]\nregion=r-profile\nendpoint_url=" + there + "\naws_access_key_id=id-profile\naws_secret_access_key=s\n"
	ambient := []string{"AWS_ACCESS_KEY_ID=id-env", "AWS_SECRET_ACCESS_KEY=s", "AWS_SESSION_TOKEN=token-env", "AWS_REGION=r-env",
		"AWS_ENDPOINT_URL=" + there}
	process := func(output string) string {
		return "[default]\nendpoint_url=" + here + "\ncredential_process=echo '" + output + "'\n"
	}
	expiring := process(`{"Version":1,"AccessKeyId":"i","SecretAccessKey":"s","Expiration":"2999-01-01T00:00:00Z"}`)
	for _, c := range []struct {
		name, config string
		env          []string
		given        map[string]string
		want         string
	}{
		{"environment", "", ambient, nil, there + " r-env id-env token-env."},
		{"options come first, and take no foreign token", "", ambient,
			map[string]string{"endpoint": here, "region": "r", "access_key_id": "id", "secret_access_key": "s"}, here + " r id ."},
		{"the endpoint for S3 comes before the general one", "", append([]string{"AWS_ENDPOINT_URL_S3=" + here}, ambient...), nil,
			here + " r-env id-env token-env."},
		{"profile", profile, []string{"AWS_PROFILE=p"}, nil, there + " r-profile id-profile ."},
		{"what expires is left to the worker", expiring, nil, nil, here + " us-west-2  ."},
		{"a profile that Lance would not see", strings.Replace(expiring, "default", "profile p", 1), []string{"AWS_DEFAULT_PROFILE=p"},
			nil, "set AWS_PROFILE"},
		{"garbled credentials", process("hunter2"), nil, nil, "no AWS credentials"},
		{"no credentials", "", nil, map[string]string{"endpoint": here}, "no AWS credentials"},
		{"plain HTTP", "", ambient, map[string]string{"endpoint": "http://127.0.0.1:1"}, "allow_http"},
		{"what we cannot follow", "", append([]string{"AWS_S3_EXPRESS=true"}, ambient...), nil, "AWS_S3_EXPRESS"},
	} {
		t.Run(c.name, func(t *testing.T) {
			isolate(t, c.config, c.env...)
			connection, err := connect(t.Context(), "b", c.given, &bucket.Clock{})
			got := fmt.Sprint(err)
			if err == nil {
				o := connection.Options()
				got = fmt.Sprintf("%s %s %s %s.", o[optEndpoint], o[optRegion], o[optKeyID], o[optToken])
			}
			if !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestBucketAddresses(t *testing.T) {
	for want, options := range map[string]map[string]string{
		"https://s3.r.amazonaws.com/b": {optRegion: "r"}, "https://b.s3.r.amazonaws.com": {optRegion: "r", optVirtualHost: "true"},
		"https://h/b": {optEndpoint: "https://h"}, "https://b.h": {optEndpoint: "https://b.h", optVirtualHost: "true"},
	} {
		if got := bucketURL("b", options); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/b" {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
		}
		w.WriteHeader(http.StatusMovedPermanently)
	}))
	defer server.Close()
	ask := func(ctx context.Context, bucket string) (string, error) {
		return bucketRegion(ctx, httpClient(nil), server.URL+"/"+bucket)
	}
	if got, err := ask(t.Context(), "b"); got != "eu-west-1" || err != nil {
		t.Errorf("the region is %q, %v", got, err)
	}
	if _, err := ask(t.Context(), "other"); err == nil {
		t.Error("an answer without a region gave no error")
	}
}
