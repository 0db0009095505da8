package gcs

import (
	"encoding/json"
	"errors"

	"lancekeeper/internal/store/bucket"
)

const (
	optBaseURL     = "google_base_url"
	optToken       = "google_storage_token"
	optAccountFile = "google_service_account"
	optAccountKey  = "google_service_account_key"
	optDefaultFile = "google_application_credentials"
	optAnonymous   = "google_skip_signature"
)

var rules = &bucket.Options{
	Prefixes: []string{"google_"},
	Checks: map[string]bucket.Check{
		optBaseURL: bucket.Endpoint, optToken: bucket.Text, optAccountFile: fileName, optAccountKey: accountKey,
		optDefaultFile: fileName, optAnonymous: bucket.Boolean,
	},
	Aliases:    map[string]string{"service_account_path": optAccountFile, "bearer_token": optToken},
	Identity:   ways,
	Secret:     []string{optToken, optAccountKey},
	Unhonoured: map[string]string{"proxy_ca_certificate": "", "proxy_excludes": ""},
	Unresolved: map[string]string{optAccountKey: "unresolved"},
}

// fileName keeps a key that was put in the wrong option out of the error for a missing file.
func fileName(value string) (string, error) {
	if json.Valid([]byte(value)) {
		return "", errors.New("expected a file's name; the file's content goes in service_account_key")
	}
	return bucket.Text(value)
}

func accountKey(value string) (string, error) {
	if !json.Valid([]byte(value)) {
		return "", errors.New("expected the JSON of a service account's key; a file's name goes in service_account")
	}
	return value, nil
}
