package s3

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"lancekeeper/internal/parse"
	"lancekeeper/internal/store/bucket"
)

// The spellings that Lance prefers to its environment. Given another, it picks
// one of the two at random.
const (
	optKeyID          = "aws_access_key_id"
	optSecret         = "aws_secret_access_key" //nolint:gosec // a name
	optToken          = "aws_session_token"     //nolint:gosec // a name
	optRegion         = "aws_region"
	optDefaultRegion  = "aws_default_region"
	optEndpoint       = "aws_endpoint"
	optVirtualHost    = "aws_virtual_hosted_style_request"
	optAnonymous      = "aws_skip_signature"
	optRequesterPays  = "aws_request_payer"
	optEncryption     = "aws_server_side_encryption"
	optKMSKey         = "aws_sse_kms_key_id"
	optAllowHTTP      = "allow_http"
	optAnyCertificate = "allow_invalid_certificates"
	optProxy          = "proxy_url"
	optTimeout        = "timeout"
	optConnectTimeout = "connect_timeout"
)

// checks has every option that we take. Each returns a value as both Go and
// Lance read it, and never repeats one in an error.
var checks = map[string]func(string) (string, error){
	optKeyID: text, optSecret: text, optToken: text, optRegion: region, optDefaultRegion: region,
	optEndpoint: endpoint, optVirtualHost: boolean, optAnonymous: boolean, optRequesterPays: boolean,
	optAllowHTTP: boolean, optAnyCertificate: boolean, optProxy: proxy, optTimeout: duration, optConnectTimeout: duration,

	// These bear on what is written, or on how long the worker tries.
	optEncryption: encryption, optKMSKey: text, "aws_sse_bucket_key_enabled": boolean,
	"aws_checksum_algorithm": text, "aws_unsigned_payload": boolean, "aws_disable_tagging": boolean,
	"client_max_retries": count, "client_retry_timeout": count, "download_retry_count": count,
}

var aliases = map[string]string{"token": optToken, "endpoint_url": optEndpoint, "endpoint_url_s3": optEndpoint}

// unhonoured are options that Lance also takes from the environment, and that
// would lead it elsewhere than us, or past the check that a version is new.
var unhonoured = []string{"s3_express", "sse_customer_key_base64", "conditional_put", "proxy_ca_certificate", "proxy_excludes"}

func optionName(spelling string) (name string, known bool) {
	bare := strings.TrimPrefix(strings.ToLower(spelling), "aws_")
	for _, name := range []string{aliases[bare], bare, "aws_" + bare} {
		if checks[name] != nil {
			return name, true
		}
	}
	return "", false
}

func knowsOption(spelling string) bool {
	_, known := optionName(spelling)
	return known
}

func optionNames() []string {
	names := slices.Sorted(maps.Keys(checks))
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, "aws_")
	}
	return names
}

// checkOptions returns storage options under one name each, or refuses them.
func checkOptions(given map[string]string) (map[string]string, error) {
	options := map[string]string{}
	spelled := map[string]string{}
	for _, spelling := range slices.Sorted(maps.Keys(given)) {
		name, known := optionName(spelling)
		if !known {
			return nil, bucket.UnsupportedOption(spelling, optionNames())
		}
		value, err := checks[name](given[spelling])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", spelling, err)
		}
		other, twice := spelled[name]
		if twice && options[name] != value {
			return nil, fmt.Errorf("%s and %s are one option with two values; keep one", other, spelling)
		}
		options[name] = value
		spelled[name] = spelling
	}
	hasID := options[optKeyID] != ""
	hasSecret := options[optSecret] != ""
	if hasID != hasSecret || !hasID && options[optToken] != "" {
		return nil, errors.New("give access_key_id and secret_access_key together, and session_token only with them")
	}
	return options, nil
}

// mergeOptions lays checked options over earlier ones. Credentials are replaced as a whole.
func mergeOptions(earlier, later map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, earlier)
	if later[optKeyID] != "" {
		delete(merged, optToken)
		delete(merged, optAnonymous)
	}
	maps.Copy(merged, later)
	return merged
}

// withEnvironment fills in what the AWS_ variables say and given does not.
// Credentials are left to the SDK's chain, which starts with the environment.
func withEnvironment(given map[string]string) (map[string]string, error) {
	options, err := checkOptions(given)
	if err != nil {
		return nil, err
	}
	ambient := map[string]string{}
	for _, entry := range os.Environ() {
		variable, value, _ := strings.Cut(entry, "=")
		bare, ours := strings.CutPrefix(variable, "AWS_")
		if !ours || value == "" {
			continue
		}
		if slices.Contains(unhonoured, strings.ToLower(bare)) && (bare != "CONDITIONAL_PUT" || value != "etag") {
			return nil, fmt.Errorf("%s is not supported, as lancekeeper could not follow it in the way that Lance does; unset it", variable)
		}
		name, known := optionName(variable)
		credential := name == optKeyID || name == optSecret || name == optToken
		if known && !credential && options[name] == "" {
			ambient[variable] = value
		}
	}
	if ambient["AWS_ENDPOINT_URL_S3"] != "" {
		delete(ambient, "AWS_ENDPOINT_URL")
		delete(ambient, "AWS_ENDPOINT")
	}
	ambient, err = checkOptions(ambient)
	if err != nil {
		return nil, err
	}
	return mergeOptions(ambient, options), nil
}

// overrides reports whether Lance would take an environment variable as a storage option.
func overrides(variable string) bool {
	if variable == "AWS_REGION" || variable == "AWS_DEFAULT_REGION" {
		return false // its credential chain needs them, and Options always has a region
	}
	return knowsOption(variable) || slices.Contains(unhonoured, strings.TrimPrefix(strings.ToLower(variable), "aws_"))
}

// secrets returns the values among Options that must not be shown.
func secrets(options map[string]string) []string {
	found := []string{options[optSecret], options[optToken]}
	if u, err := url.Parse(options[optProxy]); err == nil {
		password, _ := u.User.Password()
		found = append(found, password)
	}
	return slices.DeleteFunc(found, func(s string) bool { return s == "" })
}

func text(value string) (string, error) {
	if value == "" || strings.ContainsAny(value, "\r\n\x00") {
		return "", errors.New("the value is empty or has a line break; give it on one line, or remove the option")
	}
	return value, nil
}

func region(value string) (string, error) {
	if value == "" || strings.Trim(strings.ToLower(value), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return "", errors.New("expected a region, such as eu-west-1")
	}
	return value, nil
}

func boolean(value string) (string, error) {
	on, ok := parse.Bool(value)
	if !ok {
		return "", errors.New("expected true or false")
	}
	return strconv.FormatBool(on), nil
}

func count(value string) (string, error) {
	if _, err := strconv.ParseUint(value, 10, 31); err != nil {
		return "", errors.New("expected a whole number")
	}
	return value, nil
}

func duration(value string) (string, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(value, " ", ""))
	if err != nil || d < time.Millisecond {
		return "", errors.New("expected a length of time, such as 30s")
	}
	return fmt.Sprint(d.Milliseconds(), "ms"), nil
}

func durationOr(checked string, otherwise time.Duration) time.Duration {
	d, _ := time.ParseDuration(checked)
	return cmp.Or(d, otherwise)
}

func encryption(value string) (string, error) {
	if !slices.Contains([]string{"AES256", "aws:kms", "aws:kms:dsse"}, value) {
		return "", errors.New("expected AES256, aws:kms or aws:kms:dsse; keys of the customer's own (sse-c) are not supported")
	}
	return value, nil
}

func endpoint(value string) (string, error) {
	_, err := proxy(value)
	if err != nil || strings.ContainsAny(value, "@?#") {
		return "", errors.New("expected a URL such as https://s3.example.com:9000, with no credentials or query in it")
	}
	return strings.TrimRight(value, "/"), nil
}

func proxy(value string) (string, error) {
	u, err := url.Parse(value)
	if err != nil || u.Host == "" || !strings.HasPrefix(value, "http://") && !strings.HasPrefix(value, "https://") {
		return "", errors.New("expected an http:// or https:// URL")
	}
	return value, nil
}
