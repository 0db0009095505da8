package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"lancekeeper/internal/store/bucket"
)

// refusalError is a server's answer other than yes.
type refusalError struct {
	status        int
	code, message string
}

func (r refusalError) Error() string {
	text := strings.TrimSuffix(fmt.Sprintf("the server answered %d %s: %s", r.status, r.code, strings.TrimSuffix(r.message, ".")), ": ")
	switch {
	case r.code == "NoSuchBucket":
		return text + "; check the bucket's name and the endpoint"
	case r.status == http.StatusMovedPermanently || r.code == "AuthorizationHeaderMalformed":
		return text + "; set the bucket's region in storage_options"
	case r.status == http.StatusForbidden:
		return text + "; check the credentials, and that they may list, get, put and delete there"
	}
	return text
}

// Is takes only the plainest answer to mean that something is missing, since
// deletions rest on it.
func (r refusalError) Is(target error) bool {
	switch target {
	case fs.ErrNotExist:
		return r.status == http.StatusNotFound && (r.code == "NoSuchKey" || r.code == "NotFound")
	case fs.ErrPermission:
		return r.code == "AccessDenied" || r.code == "Forbidden"
	case bucket.ErrUnreachable:
		return r.status >= http.StatusInternalServerError || r.status == http.StatusTooManyRequests
	}
	return false
}

func (d *driver) Explain(op bucket.Op, err error) error {
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok {
		return err
	}
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return d.refusal(op, response.HTTPStatusCode(), answer)
	}
	cause := response.Err
	if sending, ok := errors.AsType[*url.Error](err); ok {
		cause = sending.Err
	}
	return fmt.Errorf("%w: %w; check the endpoint and the network", bucket.ErrUnreachable, cause)
}

func (d *driver) refusal(op bucket.Op, status int, answer smithy.APIError) error {
	// S3 lists nothing with a 200, so this is some other server.
	if op == bucket.List && answer.ErrorCode() == "NotFound" {
		return refusalError{status: status, code: "Not Found", message: "check the endpoint"}
	}
	// Servers can quote a request, token and all.
	message := answer.ErrorMessage()
	for _, secret := range secrets(d.options) {
		message = strings.ReplaceAll(message, secret, "[secret]")
	}
	return refusalError{status: status, code: answer.ErrorCode(), message: message}
}
