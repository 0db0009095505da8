package store

import (
	"context"
	"slices"
	"strings"

	"lancekeeper/internal/store/azure"
	"lancekeeper/internal/store/bucket"
	"lancekeeper/internal/store/gcs"
	"lancekeeper/internal/store/s3"
)

// clouds is the table of schemes. A location with none of them is on a local disk.
var clouds = []*bucket.Cloud{s3.Cloud, azure.Cloud, gcs.Cloud}

// Remote reports whether a canonical location is in a Bucket.
func Remote(uri string) bool { return cloudOf(uri) != nil }

// AsBucket returns a store as a Bucket if it is remote.
func AsBucket(s Store) (b Bucket, remote bool) {
	if !Remote(s.URI()) {
		return nil, false
	}
	return s.(Bucket), true
}

// CheckCommits is Bucket.CheckCommits for any store. A local disk always passes.
func CheckCommits(ctx context.Context, s Store) error {
	b, remote := AsBucket(s)
	if !remote {
		return nil
	}
	return b.CheckCommits(ctx)
}

// cloudOf gives nil for a local path.
func cloudOf(uri string) *bucket.Cloud {
	for _, cloud := range clouds {
		rest, ok := strings.CutPrefix(uri, cloud.Scheme)
		if ok && strings.HasPrefix(rest, "://") {
			return cloud
		}
	}
	return nil
}

// cloudAsWritten is cloudOf for any spelling of a location. It also gives what follows the scheme.
func cloudAsWritten(location string) (cloud *bucket.Cloud, rest string) {
	scheme, rest := splitScheme(location)
	for _, cloud := range clouds {
		if scheme == cloud.Scheme || slices.Contains(cloud.Aliases, scheme) {
			return cloud, rest
		}
	}
	return nil, ""
}

func supportedSchemes() string {
	var schemes []string
	for _, cloud := range clouds {
		schemes = append(schemes, cloud.Scheme+"://")
	}
	return strings.Join(schemes, ", ")
}

// ObjectURI returns the canonical location of a key, as a notification names it.
func ObjectURI(scheme, name, key string) (string, error) {
	return cloudOf(scheme+"://").URI(name, key)
}

// ExternallyCommitted returns the canonical location that an s3+ddb:// URI names, or "".
func ExternallyCommitted(location string) string {
	scheme, rest := splitScheme(location)
	if scheme != dynamoScheme {
		return ""
	}
	rest, _, _ = strings.Cut(rest, "?")
	uri, _ := s3.Cloud.Canonical(rest)
	return uri
}

// dynamoScheme is for tables on S3 whose commits go through DynamoDB.
const dynamoScheme = "s3+ddb"
