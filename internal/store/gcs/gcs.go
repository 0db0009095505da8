// Package gcs reaches buckets in Google Cloud Storage.
package gcs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob"
	"google.golang.org/api/googleapi"

	"lancekeeper/internal/store/bucket"
)

// Cloud is GCS's row in the table of schemes.
var Cloud = &bucket.Cloud{Scheme: "gs", CheckName: checkName, Connect: connect, Options: rules}

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,221}$`)

func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return errors.New("not a bucket's name; write gs://bucket/prefix, and put credentials in storage_options")
	}
	return nil
}

type driver struct {
	// address is the bucket's in the XML API.
	address string
	web     *http.Client
	objects *storage.BucketHandle
	blobs   *blob.Bucket
	// options leave Lance one identity, and nothing to decide but when to renew it.
	options map[string]string
}

func (d *driver) Blobs() *blob.Bucket { return d.blobs }

func (d *driver) Options() map[string]string { return d.options }

func (d *driver) Listed(item *blob.ListObject) (key, etag string, err error) {
	var object storage.ObjectAttrs
	item.As(&object)
	return cmp.Or(object.Prefix, object.Name), object.Etag, nil
}

func (d *driver) Put(ctx context.Context, key string, data []byte) error {
	return d.put(ctx, key, data, http.Header{})
}

func (d *driver) Create(ctx context.Context, key string) (created bool, err error) {
	err = d.put(ctx, key, nil, http.Header{"X-Goog-If-Generation-Match": {"0"}})
	answer, answered := errors.AsType[*googleapi.Error](err)
	if answered && answer.Code == http.StatusPreconditionFailed {
		return false, nil
	}
	return err == nil, err
}

// put goes by the XML API, which the SDK cannot write with. Lance commits there, so that is where a condition must hold.
func (d *driver) put(ctx context.Context, key string, data []byte, header http.Header) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, d.address+"/"+url.PathEscape(key), bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header = header
	response, err := d.web.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return googleapi.CheckResponse(response)
}

func (d *driver) Delete(ctx context.Context, key string) error {
	return d.objects.Object(key).Delete(ctx)
}

func (d *driver) Explain(op bucket.Op, err error) error {
	answer, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return bucket.WithoutURL(err)
	}
	r := bucket.RefusalError{Status: answer.Code, Code: http.StatusText(answer.Code), Message: rules.Hide(answer.Message, d.options)}
	r.Denied = r.Status == http.StatusForbidden && strings.Contains(answer.Message+answer.Body, "does not have storage.")
	if r.Status == http.StatusNotFound {
		// Only the words tell a missing bucket from a missing object.
		r.Missing = op != bucket.List && !strings.Contains(answer.Body, "bucket does not exist")
		if !r.Missing {
			r.Advice = bucket.NoBucket
		}
	}
	return r
}
