package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob/azureblob"

	"lancekeeper/internal/store/bucket"
)

func connect(ctx context.Context, name string, given map[string]string, clock *bucket.Clock) (bucket.Driver, error) {
	options, err := rules.Fill(given, rules.Environment())
	if err != nil {
		return nil, err
	}
	if options[optAccount] == "" {
		return nil, errors.New("no Azure storage account; set account_name in storage_options, or AZURE_STORAGE_ACCOUNT_NAME")
	}
	options[optEndpoint] = cmp.Or(options[optEndpoint], "https://"+options[optAccount]+".blob.core.windows.net")
	err = bucket.CheckEncrypted(options[optEndpoint], options, "AZURE_ALLOW_HTTP")
	if err != nil {
		return nil, err
	}
	client, err := newClient(ctx, name, options, clock)
	if err != nil {
		return nil, err
	}
	blobs, err := azureblob.OpenBucket(ctx, client, nil)
	if err != nil {
		return nil, err
	}
	return &driver{client: client, blobs: blobs, options: options}, nil
}

func clientOptions(options map[string]string, clock *bucket.Clock) azcore.ClientOptions {
	return azcore.ClientOptions{
		Transport:                       &http.Client{Transport: bucket.Transport(options, clock)},
		Retry:                           policy.RetryOptions{MaxRetries: -1},
		Telemetry:                       policy.TelemetryOptions{Disabled: true},
		InsecureAllowCredentialWithHTTP: options[bucket.AllowHTTP] == "true",
	}
}

// ways are the options that each give an identity, in the order in which Lance tries them. The managed identity comes last.
var ways = []string{optAnonymous, optToken, optKey, optTokenFile, optClientSecret, optSAS, optCLI}

func newClient(ctx context.Context, name string, options map[string]string, clock *bucket.Clock) (*container.Client, error) {
	address := options[optEndpoint] + "/" + name
	settings := &container.ClientOptions{ClientOptions: clientOptions(options, clock)}
	settings.PerCallPolicies = []policy.Policy{plainKeys{}}
	way := bucket.Settle(options, ways)
	switch way {
	case optAnonymous:
		return container.NewClientWithNoCredential(address, settings)
	case optSAS:
		return container.NewClientWithNoCredential(address+"?"+options[optSAS], settings)
	case optKey:
		key, err := container.NewSharedKeyCredential(options[optAccount], options[optKey])
		if err != nil {
			return nil, err
		}
		return container.NewClientWithSharedKeyCredential(address, key, settings)
	}
	tokens, err := tokenSource(ctx, way, options)
	if err != nil {
		cause := strings.Join(strings.Fields(rules.Hide(err.Error(), options)), " ")
		return nil, fmt.Errorf("no Azure credentials; set account_key, sas_token, or client_id with tenant_id and client_secret "+
			"in storage_options, or their AZURE_STORAGE_ variables (%.400s)", cause)
	}
	return container.NewClient(address, tokens, settings)
}

// plainKeys undoes what gocloud.dev does to a key that has one of %?#"\ in it. Lance stores such a key as it is.
type plainKeys struct{}

var libraryEscape = regexp.MustCompile(`__0x([0-9a-f]{2})__`)

func (plainKeys) Do(request *policy.Request) (*http.Response, error) {
	plain, err := url.Parse(libraryEscape.ReplaceAllString(request.Raw().URL.String(), "%$1"))
	if err != nil {
		return nil, err
	}
	request.Raw().URL = plain
	return request.Next()
}
