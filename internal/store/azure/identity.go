package azure

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"lancekeeper/internal/store/bucket"
)

// tokenSource returns a source that has given a token. The worker gets the same means, and renews its own.
func tokenSource(ctx context.Context, way string, options map[string]string) (azcore.TokenCredential, error) {
	source, err := newTokenSource(way, options)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, bucket.Timeout(options))
	defer cancel()
	_, err = source.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://storage.azure.com/.default"}})
	return source, err
}

func newTokenSource(way string, options map[string]string) (azcore.TokenCredential, error) {
	switch way {
	case optToken:
		return fixedToken(options[optToken]), nil
	case optCLI:
		return azidentity.NewAzureCLICredential(nil)
	case "":
		return managedIdentity(options)
	}
	// Without them, Lance would pass on to the machine's own identity.
	if options[optClientID] == "" || options[optTenant] == "" {
		return nil, errors.New("client_secret and federated_token_file need both client_id and tenant_id")
	}
	settings := clientOptions(options, new(bucket.Clock))
	settings.Cloud.ActiveDirectoryAuthorityHost = cmp.Or(options[optAuthority], cloud.AzurePublic.ActiveDirectoryAuthorityHost)
	if way == optClientSecret {
		return azidentity.NewClientSecretCredential(options[optTenant], options[optClientID], options[optClientSecret],
			&azidentity.ClientSecretCredentialOptions{ClientOptions: settings, DisableInstanceDiscovery: true})
	}
	return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
		ClientOptions: settings, DisableInstanceDiscovery: true,
		TenantID: options[optTenant], ClientID: options[optClientID], TokenFilePath: options[optTokenFile],
	})
}

func managedIdentity(options map[string]string) (azcore.TokenCredential, error) {
	hosted := os.Getenv("IDENTITY_ENDPOINT")
	if hosted != "" {
		options[optIdentityEndpoint] = hosted
	}
	settings := &azidentity.ManagedIdentityCredentialOptions{}
	settings.Telemetry.Disabled = true
	switch {
	case options[optResourceID] != "":
		settings.ID = azidentity.ResourceID(options[optResourceID])
	case options[optObjectID] != "":
		settings.ID = azidentity.ObjectID(options[optObjectID])
	case options[optClientID] != "":
		settings.ID = azidentity.ClientID(options[optClientID])
	}
	return azidentity.NewManagedIdentityCredential(settings)
}

type fixedToken string

func (t fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(t), ExpiresOn: time.Now().Add(time.Hour)}, nil
}
