package azure

import (
	"encoding/base64"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"lancekeeper/internal/store/bucket"
)

const (
	optAccount      = "azure_storage_account_name"
	optEndpoint     = "azure_storage_endpoint"
	optKey          = "azure_storage_account_key"
	optSAS          = "azure_storage_sas_key"
	optToken        = "azure_storage_token"
	optClientID     = "azure_storage_client_id"
	optClientSecret = "azure_storage_client_secret"
	optTenant       = "azure_storage_tenant_id"
	optAuthority    = "azure_storage_authority_host"
	optTokenFile    = "azure_federated_token_file"
	optObjectID     = "azure_object_id"
	optResourceID   = "azure_msi_resource_id"
	optCLI          = "azure_use_azure_cli"
	optAnonymous    = "azure_skip_signature"
	// optIdentityEndpoint is only for the worker. The SDK takes it from the environment alone.
	optIdentityEndpoint = "azure_msi_endpoint"
)

var rules = &bucket.Options{
	Prefixes: []string{"azure_storage_", "azure_"},
	Checks: map[string]bucket.Check{
		optAccount: accountName, optEndpoint: bucket.Endpoint, optKey: accountKey, optSAS: sharedAccess, optToken: bucket.Text,
		optClientID: bucket.Text, optClientSecret: bucket.Text, optTenant: bucket.Text, optAuthority: bucket.Endpoint,
		optTokenFile: bucket.Text, optObjectID: bucket.Text, optResourceID: bucket.Text, optCLI: bucket.Boolean,
		optAnonymous: bucket.Boolean, "azure_disable_tagging": bucket.Boolean,
	},
	Aliases: map[string]string{
		"access_key": optKey, "master_key": optKey, "sas_token": optSAS, "bearer_token": optToken, "authority_id": optTenant,
		"use_http": bucket.AllowHTTP,
	},
	// In a policy's defaults, S3's session token would be sent to Azure.
	Foreign:  []string{"token"},
	Identity: []string{optKey, optSAS, optToken, optClientSecret, optTokenFile, optObjectID, optResourceID, optCLI, optAnonymous},
	Secret:   []string{optKey, optSAS, optToken, optClientSecret},
	Unhonoured: map[string]string{
		"use_emulator": "false", "use_fabric_endpoint": "false", "fabric_session_token": "", "credential_type": "auto",
		"encryption_key": "", "msi_endpoint": "", "identity_endpoint": "", "proxy_ca_certificate": "", "proxy_excludes": "",
	},
	Unresolved: map[string]string{optAccount: "unresolved", optEndpoint: "http://[", optAnonymous: "true"},
}

var accountPattern = regexp.MustCompile(`^[a-z0-9]{3,24}$`)

func accountName(value string) (string, error) {
	if !accountPattern.MatchString(value) {
		return "", errors.New("expected a storage account's name, which has 3 to 24 small letters and digits")
	}
	return value, nil
}

func accountKey(value string) (string, error) {
	key, err := base64.StdEncoding.DecodeString(value)
	if err != nil || len(key) == 0 {
		return "", errors.New("expected the key alone, in base64 as Azure shows it, and not a connection string")
	}
	return base64.StdEncoding.EncodeToString(key), nil
}

// sharedAccess takes a signature with or without its escapes, as Lance does.
func sharedAccess(value string) (string, error) {
	query := strings.TrimPrefix(strings.TrimSpace(value), "?")
	fields, err := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B"))
	if err != nil || fields.Get("sig") == "" || strings.Contains(query, "://") {
		return "", errors.New(`expected the token alone, such as "sv=...&sig=...", and not a whole URL`)
	}
	return strings.ReplaceAll(fields.Encode(), "+", "%20"), nil
}
