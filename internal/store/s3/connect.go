package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/auth"
	endpoints "github.com/aws/smithy-go/endpoints"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/blob/s3blob"

	"lancekeeper/internal/store/bucket"
)

// fallbackRegion is Lance's.
const fallbackRegion = "us-west-2"

func connect(ctx context.Context, name string, given map[string]string, clock *bucket.Clock) (bucket.Driver, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	options, err := withEnvironment(given)
	if err != nil {
		return nil, err
	}
	sdk, err := config.LoadDefaultConfig(ctx,
		config.WithLogger(logging.Nop{}), config.WithRegion(options[optRegion]), config.WithDefaultRegion(fallbackRegion))
	if err != nil {
		return nil, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	if err := settleEndpoint(sdk, options); err != nil {
		return nil, err
	}
	signer, err := settleCredentials(ctx, sdk.Credentials, options)
	if err != nil {
		return nil, err
	}
	web := httpClient(options)
	if options[optEndpoint] == "" && options[optRegion] == "" {
		options[optRegion], err = bucketRegion(ctx, web, "https://s3.amazonaws.com/"+name)
		if err != nil {
			return nil, err
		}
	}
	options[optRegion] = cmp.Or(options[optRegion], options[optDefaultRegion], sdk.Region)
	address, err := url.Parse(bucketURL(name, options))
	if err != nil {
		return nil, err
	}

	settings := s3.Options{
		Region:                     options[optRegion],
		Credentials:                signer,
		EndpointResolverV2:         fixedEndpoint{*address},
		HTTPClient:                 withClock(web, clock),
		Retryer:                    retryer(),
		Logger:                     logging.Nop{},
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	}
	if options[optRequesterPays] == "true" {
		settings.APIOptions = append(settings.APIOptions, smithyhttp.SetHeaderValue("X-Amz-Request-Payer", "requester"))
	}
	client := s3.New(settings)
	blobs, err := s3blob.OpenBucket(ctx, client, name, nil)
	if err != nil {
		return nil, err
	}
	return &driver{name: name, client: client, blobs: blobs, options: options}, nil
}

// settleEndpoint takes the profile's endpoint if options name none.
func settleEndpoint(sdk aws.Config, options map[string]string) error {
	configured := s3.NewFromConfig(sdk).Options().BaseEndpoint
	if options[optEndpoint] == "" && configured != nil {
		checked, err := bucket.Endpoint(*configured)
		if err != nil {
			return fmt.Errorf("the AWS profile's endpoint_url: %w", err)
		}
		options[optEndpoint] = checked
	}
	return bucket.CheckEncrypted(options[optEndpoint], options, "AWS_ALLOW_HTTP")
}

func withClock(web aws.HTTPClient, clock *bucket.Clock) aws.HTTPClient {
	return smithyhttp.ClientDoFunc(func(request *http.Request) (*http.Response, error) {
		sent := time.Now()
		response, err := web.Do(request)
		if err == nil {
			clock.Observe(sent, response)
		}
		return response, err
	})
}

// settleCredentials returns what signs our requests, and makes options name the same identity.
func settleCredentials(ctx context.Context, chain aws.CredentialsProvider, options map[string]string) (aws.CredentialsProvider, error) {
	if options[optAnonymous] == "true" {
		return aws.AnonymousCredentials{}, nil
	}
	if options[optKeyID] == "" {
		found, err := chain.Retrieve(ctx)
		if err != nil {
			// A credential_process that prints something unexpected is quoted in full.
			cause, _, _ := strings.Cut(err.Error(), "parse failed of process output")
			return nil, fmt.Errorf("no AWS credentials; set access_key_id and secret_access_key in storage_options, "+
				"or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (%s)", cause)
		}
		if found.CanExpire {
			// A job can outlast them, so the worker renews its own. Its chain is ours but for these two points.
			if os.Getenv("AWS_DEFAULT_PROFILE") != "" && os.Getenv("AWS_PROFILE") == "" {
				return nil, errors.New("AWS_DEFAULT_PROFILE is not read by Lance; set AWS_PROFILE instead")
			}
			if found.Source == stscreds.WebIdentityProviderName && os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "" {
				options["aws_provider_scheme"] = "irsa" // it would try a profile first
			}
			return chain, nil
		}
		options[optKeyID] = found.AccessKeyID
		options[optSecret] = found.SecretAccessKey
		if found.SessionToken != "" {
			options[optToken] = found.SessionToken
		}
	}
	return credentials.NewStaticCredentialsProvider(options[optKeyID], options[optSecret], options[optToken]), nil
}

// bucketURL follows Lance, which takes a virtual-hosted endpoint to name the bucket already.
func bucketURL(name string, options map[string]string) string {
	endpoint := options[optEndpoint]
	virtual := options[optVirtualHost] == "true"
	switch {
	case endpoint != "" && virtual:
		return endpoint
	case endpoint != "":
		return endpoint + "/" + name
	case virtual:
		return "https://" + name + ".s3." + options[optRegion] + ".amazonaws.com"
	}
	return "https://s3." + options[optRegion] + ".amazonaws.com/" + name
}

type fixedEndpoint struct{ address url.URL }

func (f fixedEndpoint) ResolveEndpoint(context.Context, s3.EndpointParameters) (endpoints.Endpoint, error) {
	// S3 alone signs a path as it is sent, and the SDK learns that from the endpoint.
	signing := &auth.Option{SchemeID: auth.SchemeIDSigV4}
	smithyhttp.SetDisableDoubleEncoding(&signing.SignerProperties, true)
	endpoint := endpoints.Endpoint{URI: f.address}
	auth.SetAuthOptions(&endpoint.Properties, []*auth.Option{signing})
	return endpoint, nil
}

// bucketRegion needs no credentials: a refusal or a redirect names the region too.
func bucketRegion(ctx context.Context, web aws.HTTPClient, address string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, address, nil)
	if err != nil {
		return "", err
	}
	response, err := web.Do(request)
	if err != nil {
		return "", fmt.Errorf("asking for the bucket's region: %w; "+
			"set region, or endpoint for a server other than AWS, in storage_options", err)
	}
	defer response.Body.Close()
	name, err := region(response.Header.Get("X-Amz-Bucket-Region"))
	if err != nil {
		return "", fmt.Errorf("AWS gives no region for the bucket (%s); "+
			"check its name, or set region or endpoint in storage_options", response.Status)
	}
	return name, nil
}

func httpClient(options map[string]string) aws.HTTPClient {
	return awshttp.NewBuildableClient().
		WithTimeout(bucket.Timeout(options)).
		WithTransportOptions(func(t *http.Transport) { bucket.Configure(t, options) })
}

func retryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		// The SDK's quota of retries would be spent within a second of throttling.
		o.RateLimiter = ratelimit.None
		o.MaxAttempts = bucket.BusyAttempts
		o.Retryables = append(o.Retryables, retry.RetryableHTTPStatusCode{Codes: map[int]struct{}{http.StatusTooManyRequests: {}}})
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) {
			_, answered := errors.AsType[smithy.APIError](err)
			if !answered && attempt >= bucket.SilentAttempts {
				return 0, err
			}
			return bucket.Backoff(attempt), nil
		})
	})
}
