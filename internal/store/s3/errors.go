package s3

import (
	"errors"
	"net/http"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"lancekeeper/internal/store/bucket"
)

func (d *driver) Explain(op bucket.Op, err error) error {
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok {
		return err
	}
	answer, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return bucket.Silence(response.Err)
	}
	r := bucket.RefusalError{Status: response.HTTPStatusCode(), Code: answer.ErrorCode()}
	r.Message = rules.Hide(answer.ErrorMessage(), d.options)
	switch {
	case op == bucket.List && r.Code == "NotFound":
		// S3 lists nothing with a 200, so this is some other server.
		return bucket.RefusalError{Status: r.Status, Code: "Not Found", Message: "check the endpoint"}
	case r.Code == "NoSuchBucket":
		r.Advice = bucket.NoBucket
	case r.Status == http.StatusMovedPermanently || r.Code == "AuthorizationHeaderMalformed":
		r.Advice = "set the bucket's region in storage_options"
	}
	r.Missing = r.Status == http.StatusNotFound && (r.Code == "NoSuchKey" || r.Code == "NotFound")
	r.Denied = r.Code == "AccessDenied" || r.Code == "Forbidden"
	return r
}
