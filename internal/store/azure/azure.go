// Package azure reaches containers in Azure Blob Storage.
package azure

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"regexp"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	azblob "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"

	"lancekeeper/internal/store/bucket"
)

// Cloud is Azure's row in the table of schemes.
var Cloud = &bucket.Cloud{Scheme: "az", CheckName: checkName, Connect: connect, Options: rules}

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)

func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return errors.New("not a container's name; write az://container/prefix, and put account_name and keys in storage_options")
	}
	return nil
}

var errHierarchical = errors.New("accounts with a hierarchical namespace (Data Lake Storage) are not supported, " +
	"since they list directories as blobs, and in another order; use an account without one")

type driver struct {
	client *container.Client
	blobs  *blob.Bucket
	// options leave Lance one identity, and nothing to decide but when to renew it.
	options map[string]string
}

func (d *driver) Blobs() *blob.Bucket { return d.blobs }

func (d *driver) Options() map[string]string { return d.options }

func (d *driver) Listed(item *blob.ListObject) (key, etag string, err error) {
	var object container.BlobItem
	if !item.As(&object) {
		var common container.BlobPrefix
		item.As(&common)
		return value(common.Name), "", nil
	}
	// Only such accounts say whether a blob is a file or a directory.
	if value(object.Properties.ResourceType) != "" {
		return "", "", errHierarchical
	}
	return value(object.Name), string(value(object.Properties.ETag)), nil
}

func value[T any](optional *T) (v T) {
	if optional != nil {
		v = *optional
	}
	return v
}

func (d *driver) Put(ctx context.Context, key string, data []byte) error {
	return d.upload(ctx, key, data, nil)
}

func (d *driver) Create(ctx context.Context, key string) (created bool, err error) {
	absent := &azblob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}
	err = d.upload(ctx, key, nil, &blockblob.UploadOptions{AccessConditions: &azblob.AccessConditions{ModifiedAccessConditions: absent}})
	if bloberror.HasCode(err, bloberror.BlobAlreadyExists, bloberror.ConditionNotMet) {
		return false, nil
	}
	return err == nil, err
}

func (d *driver) upload(ctx context.Context, key string, data []byte, options *blockblob.UploadOptions) error {
	_, err := d.client.NewBlockBlobClient(key).Upload(ctx, streaming.NopCloser(bytes.NewReader(data)), options)
	return err
}

func (d *driver) Delete(ctx context.Context, key string) error {
	_, err := d.client.NewBlobClient(key).Delete(ctx, nil)
	return err
}

// Explain leaves out the server's message, which quotes the request. The code says as much.
func (d *driver) Explain(op bucket.Op, err error) error {
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return bucket.WithoutURL(err)
	}
	r := bucket.RefusalError{Status: answer.StatusCode, Code: answer.ErrorCode}
	switch bloberror.Code(r.Code) {
	case bloberror.BlobNotFound:
		r.Missing = op != bucket.List && r.Status == http.StatusNotFound
	case bloberror.ContainerNotFound:
		r.Advice = "check the container's name and the account"
	case bloberror.AuthorizationPermissionMismatch, bloberror.InsufficientAccountPermissions:
		r.Denied = true
	case "":
		// Azure always gives a code, so this is some other server.
		r.Code = http.StatusText(r.Status)
		r.Advice = "check the endpoint"
	}
	return r
}
