package s3

import (
	"errors"
	"slices"
	"strings"

	"lancekeeper/internal/store/bucket"
)

const (
	optKeyID         = "aws_access_key_id"
	optSecret        = "aws_secret_access_key" //nolint:gosec // a name
	optToken         = "aws_session_token"     //nolint:gosec // a name
	optRegion        = "aws_region"
	optDefaultRegion = "aws_default_region"
	optEndpoint      = "aws_endpoint"
	optVirtualHost   = "aws_virtual_hosted_style_request"
	optAnonymous     = "aws_skip_signature"
	optRequesterPays = "aws_request_payer"
	optEncryption    = "aws_server_side_encryption"
	optKMSKey        = "aws_sse_kms_key_id"
)

var rules = &bucket.Options{
	Prefixes: []string{"aws_"},
	Checks: map[string]bucket.Check{
		optKeyID: bucket.Text, optSecret: bucket.Text, optToken: bucket.Text, optRegion: region, optDefaultRegion: region,
		optEndpoint: bucket.Endpoint, optVirtualHost: bucket.Boolean, optAnonymous: bucket.Boolean, optRequesterPays: bucket.Boolean,

		// These bear on what is written.
		optEncryption: encryption, optKMSKey: bucket.Text, "aws_sse_bucket_key_enabled": bucket.Boolean,
		"aws_checksum_algorithm": bucket.Text, "aws_unsigned_payload": bucket.Boolean, "aws_disable_tagging": bucket.Boolean,
	},
	Aliases:  map[string]string{"token": optToken, "endpoint_url": optEndpoint, "endpoint_url_s3": optEndpoint},
	Identity: []string{optKeyID, optSecret, optToken, optAnonymous},
	Secret:   []string{optSecret, optToken},
	Unhonoured: map[string]string{
		"s3_express": "false", "conditional_put": "etag", "sse_customer_key_base64": "", "proxy_ca_certificate": "", "proxy_excludes": "",
	},
	// Lance's credential chain needs them, and the worker is always told a region.
	Inherited:  []string{"AWS_REGION", "AWS_DEFAULT_REGION"},
	Complete:   completeKeys,
	Unresolved: map[string]string{optEndpoint: "unresolved:", optRegion: fallbackRegion, optAnonymous: "true"},
}

func completeKeys(options map[string]string) error {
	hasID := options[optKeyID] != ""
	hasSecret := options[optSecret] != ""
	if hasID != hasSecret || !hasID && options[optToken] != "" {
		return errors.New("give access_key_id and secret_access_key together, and session_token only with them; " +
			"a token for Azure or GCS is bearer_token")
	}
	return nil
}

// withEnvironment fills in what the AWS_ variables say and given does not.
// Credentials are left to the SDK's chain, which starts with the environment.
func withEnvironment(given map[string]string) (map[string]string, error) {
	variables := rules.Environment()
	for _, credential := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_TOKEN"} {
		delete(variables, credential)
	}
	if variables["AWS_ENDPOINT_URL_S3"] != "" {
		delete(variables, "AWS_ENDPOINT_URL")
		delete(variables, "AWS_ENDPOINT")
	}
	return rules.Fill(given, variables)
}

func region(value string) (string, error) {
	if value == "" || strings.Trim(strings.ToLower(value), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return "", errors.New("expected a region, such as eu-west-1")
	}
	return value, nil
}

func encryption(value string) (string, error) {
	if !slices.Contains([]string{"AES256", "aws:kms", "aws:kms:dsse"}, value) {
		return "", errors.New("expected AES256, aws:kms or aws:kms:dsse; keys of the customer's own (sse-c) are not supported")
	}
	return value, nil
}
