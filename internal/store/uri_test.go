package store

import (
	"strings"
	"testing"

	"lancekeeper/internal/store/bucket"
)

func TestCanonicalS3(t *testing.T) {
	for spelling, want := range map[string]string{
		"s3://b": "s3://b", "S3A://b/db/t.lance//": "s3://b/db/t.lance", "s3://b/a%20b%2Fc": "s3://b/a b/c",
		"s3://b/a+b$c":     "s3://b/a+b$c",
		"s3://b/100%25%3f": "s3://b/100%25%3F", "s3://b/%252e%252e": "s3://b/%252e%252e",
	} {
		if got, err := Canonical(spelling, "/"); got != want || err != nil {
			t.Errorf("Canonical(%q) = %q, %v", spelling, got, err)
		}
	}
	for bad, want := range map[string]string{
		"s3://": "bucket", "s3:///t": "bucket", "s3://id:hunter2@b/t": "bucket", "s3://b:9000/t": "bucket",
		"s3://b/t?key=hunter2": "query",
		"s3://b/db/../t":       "..", "s3://b/db/%2e%2E/t": "..", "s3://b/db/..%2Ft": "..", "s3://b/db//t": "doubled", "s3://b/./t": `"."`,
		"s3://b/t" + " ": "space", "s3://b/a__0x2f__b": "__0x",
		"s3://b/.\t./t": "control", "s3://b/%00": "control", "s3://b/100%": "%25", "s3://b--x-s3/t": "S3 Express",
		"s3+ddb://b/t?ddbTableName=x": "s3+ddb://", "oss://b/t": "oss://", "abfss://c@a/t": "abfss://",
		"az://c@a/t": "az://container", "gs://B/t": "gs://bucket",
	} {
		if got, err := Canonical(bad, "/"); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Canonical(%q) = %q, %v; want an error with %q", bad, got, err, want)
		}
	}
	if top := Parent(Parent("s3://b/t")); top != "s3://b" {
		t.Errorf("the top is %q", top)
	}
}

func FuzzCanonicalS3(f *testing.F) {
	for _, seed := range []string{"b/db/t.lance", "b/a%20b/%25", "b/db/%2e%2e/x", "b//x", "b/x%2F"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		uri, err := Canonical("s3a://"+rest, "")
		if err != nil {
			return
		}
		name, key := bucket.Split(uri)
		again, err := Canonical(uri, "")
		if fromKey, _ := ObjectURI("s3", name, key); again != uri || fromKey != uri || err != nil || strings.Contains("/"+key+"/", "/../") {
			t.Errorf("%q became %q, then %q (%v), and has the key %q", rest, uri, again, err, key)
		}
	})
}

func TestOverrides(t *testing.T) {
	for entry, want := range map[string]bool{
		"AWS_SESSION_TOKEN=x": true, "ENDPOINT=x": true, "token=x": true, "AWS_ENDPOINT_URL_S3=x": true, "S3_EXPRESS=1": true,
		"AWS_REGION=x": false, "AWS_PROFILE=x": false, "AWS_WEB_IDENTITY_TOKEN_FILE=x": false, "PATH=x": false,
	} {
		if Overrides(entry) != want {
			t.Errorf("Overrides(%q) is not %v", entry, want)
		}
	}
}
