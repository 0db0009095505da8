package gcs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"cloud.google.com/go/storage"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"lancekeeper/internal/store/bucket"
)

// ways are the options that each give an identity, in the order in which Lance tries them.
var ways = []string{optAnonymous, optToken, optAccountKey, optAccountFile, optDefaultFile}

// tokenSource gives nil for no identity. It leaves options with the same one, whose tokens the worker renews itself.
func tokenSource(options map[string]string) (oauth2.TokenSource, error) {
	way := bucket.Settle(options, ways)
	stored := filepath.Join(os.Getenv("HOME"), ".config", "gcloud", "application_default_credentials.json")
	_, err := os.Stat(stored)
	if way == "" && err == nil {
		way = optDefaultFile
		options[way] = stored
	}
	switch way {
	case optAnonymous:
		options[optToken] = "anonymous" // else Lance looks for an identity before it writes
		return nil, nil
	case optToken:
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: options[way]}), nil
	case optAccountKey:
		return fromKey([]byte(options[way]), way, options)
	case "":
		return google.ComputeTokenSource(""), nil
	}
	key, err := os.ReadFile(options[way])
	if err != nil {
		return nil, err
	}
	return fromKey(key, way, options)
}

func fromKey(key []byte, way string, options map[string]string) (oauth2.TokenSource, error) {
	var fields struct {
		Type google.CredentialsType `json:"type"`
		// These two are Lance's own.
		BaseURL   string `json:"gcs_base_url"`
		Anonymous bool   `json:"disable_oauth"`
	}
	if json.Unmarshal(key, &fields) != nil {
		return nil, errors.New("the key is not the JSON that Google gives out")
	}
	if way != optDefaultFile {
		if fields.BaseURL != "" {
			options[optBaseURL] = cmp.Or(options[optBaseURL], fields.BaseURL)
		}
		if fields.Anonymous {
			return nil, nil
		}
	}
	switch {
	case fields.Type == google.ServiceAccount:
		return google.JWTAccessTokenSourceWithScope(key, storage.ScopeReadWrite)
	case way != optDefaultFile:
		return nil, errors.New("the key is not a service account's; name its file in application_credentials")
	case fields.Type != google.AuthorizedUser && fields.Type != google.ExternalAccount:
		return nil, fmt.Errorf("credentials of the type %q are not read by Lance", fields.Type)
	}
	// The source keeps its context for every renewal.
	web := &http.Client{Transport: bucket.Transport(options, new(bucket.Clock))}
	found, err := google.CredentialsFromJSONWithType(context.WithValue(context.Background(), oauth2.HTTPClient, web), key, fields.Type,
		"https://www.googleapis.com/auth/cloud-platform")
	if err != nil {
		return nil, err
	}
	return found.TokenSource, nil
}
