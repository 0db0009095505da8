// Package s3 reaches buckets on AWS and on servers that speak its protocol.
package s3

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/blob"

	"lancekeeper/internal/store/bucket"
)

// Cloud is S3's row in the table of schemes.
var Cloud = &bucket.Cloud{
	Scheme:    "s3",
	Aliases:   []string{"s3a"},
	CheckName: checkName,
	Connect:   connect,
	Options:   rules,
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,254}$`)

func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return errors.New("not a bucket's name; write s3://bucket/prefix, and put keys and endpoints in storage_options")
	}
	if strings.HasSuffix(name, "--x-s3") {
		return errors.New("S3 Express directory buckets are not supported, since their listings have no order; " +
			"use a general purpose bucket")
	}
	return nil
}

type driver struct {
	name   string
	client *s3.Client
	blobs  *blob.Bucket
	// options leave Lance nothing to decide but how to renew credentials that expire.
	options map[string]string
}

func (d *driver) Blobs() *blob.Bucket { return d.blobs }

func (d *driver) Options() map[string]string { return d.options }

// Listed passes over the library's own Key, which has escapes undone that were never made.
func (d *driver) Listed(item *blob.ListObject) (key, etag string, err error) {
	var object types.Object
	if item.As(&object) {
		return aws.ToString(object.Key), aws.ToString(object.ETag), nil
	}
	var common types.CommonPrefix
	item.As(&common)
	return aws.ToString(common.Prefix), "", nil
}

func (d *driver) Put(ctx context.Context, key string, data []byte) error {
	_, err := d.client.PutObject(ctx, d.putInput(key, data))
	return err
}

func (d *driver) Create(ctx context.Context, key string) (created bool, err error) {
	input := d.putInput(key, nil)
	input.IfNoneMatch = new("*")
	_, err = d.client.PutObject(ctx, input)
	response, answered := errors.AsType[*smithyhttp.ResponseError](err)
	if answered && response.HTTPStatusCode() == http.StatusPreconditionFailed {
		return false, nil
	}
	return err == nil, err
}

func (d *driver) putInput(key string, data []byte) *s3.PutObjectInput {
	input := &s3.PutObjectInput{Bucket: &d.name, Key: &key, Body: bytes.NewReader(data)}
	// A bucket's policy may refuse an object that is not encrypted as Lance's are.
	input.ServerSideEncryption = types.ServerSideEncryption(d.options[optEncryption])
	if d.options[optKMSKey] != "" {
		input.SSEKMSKeyId = new(d.options[optKMSKey])
	}
	return input
}

// Delete passes over the library's own, which would cost a second request to see that the object is there.
func (d *driver) Delete(ctx context.Context, key string) error {
	_, err := d.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &d.name, Key: &key})
	return err
}
