package gcs

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob/gcsblob"
	"golang.org/x/oauth2"
	"google.golang.org/api/option"

	"lancekeeper/internal/store/bucket"
)

const googleURL = "https://storage.googleapis.com"

func connect(ctx context.Context, name string, given map[string]string, clock *bucket.Clock) (bucket.Driver, error) {
	options, err := rules.Fill(given, rules.Environment())
	if err != nil {
		return nil, err
	}
	tokens, err := tokenSource(options)
	if err == nil && tokens != nil {
		_, err = tokens.Token()
	}
	if err != nil {
		return nil, fmt.Errorf("no Google credentials; set service_account or application_credentials in storage_options, "+
			"or GOOGLE_APPLICATION_CREDENTIALS (%s)", rules.Hide(err.Error(), options))
	}
	base := cmp.Or(options[optBaseURL], googleURL)
	err = bucket.CheckEncrypted(base, options, "GOOGLE_ALLOW_HTTP")
	if err != nil {
		return nil, err
	}
	web := &http.Client{Transport: bucket.Transport(options, clock)}
	if tokens != nil {
		web.Transport = &oauth2.Transport{Source: tokens, Base: web.Transport}
	}
	// With an endpoint and reads by JSON, the SDK's STORAGE_EMULATOR_HOST cannot lead it where Lance does not go.
	client, err := storage.NewClient(ctx,
		option.WithHTTPClient(web), option.WithEndpoint(base+"/storage/v1/"), storage.WithJSONReads(), option.WithTelemetryDisabled())
	if err != nil {
		return nil, err
	}
	client.SetRetry(storage.WithPolicy(storage.RetryNever))
	blobs, err := gcsblob.OpenBucket(ctx, nil, name, &gcsblob.Options{Client: client})
	if err != nil {
		return nil, err
	}
	return &driver{address: base + "/" + name, web: web, objects: client.Bucket(name), blobs: blobs, options: options}, nil
}
