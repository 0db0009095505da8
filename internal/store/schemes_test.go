package store

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"testing"

	"gocloud.dev/blob"
	"gocloud.dev/blob/memblob"
	"gocloud.dev/gcerrors"

	"lancekeeper/internal/store/bucket"
)

type memoryDriver struct {
	blobs   *blob.Bucket
	options map[string]string
}

func (d memoryDriver) Blobs() *blob.Bucket { return d.blobs }

func (d memoryDriver) Options() map[string]string { return d.options }

func (d memoryDriver) Listed(item *blob.ListObject) (key, etag string) {
	return item.Key, string(item.MD5)
}

func (d memoryDriver) Put(ctx context.Context, key string, data []byte) error {
	return d.blobs.WriteAll(ctx, key, data, nil)
}

func (d memoryDriver) Create(ctx context.Context, key string) (bool, error) {
	err := d.blobs.WriteAll(ctx, key, nil, &blob.WriterOptions{IfNotExist: true})
	if gcerrors.Code(err) == gcerrors.FailedPrecondition {
		return false, nil
	}
	return err == nil, err
}

func (d memoryDriver) Delete(ctx context.Context, key string) error { return d.blobs.Delete(ctx, key) }

func (d memoryDriver) Explain(_ bucket.Op, err error) error {
	if gcerrors.Code(err) == gcerrors.NotFound {
		return fs.ErrNotExist
	}
	return err
}

var memoryCloud = &bucket.Cloud{
	Scheme:    "mem",
	CheckName: func(string) error { return nil },
	Connect: func(_ context.Context, _ string, options map[string]string, _ *bucket.Clock) (bucket.Driver, error) {
		return memoryDriver{memblob.OpenBucket(nil), options}, nil
	},
	Options: bucket.Options{
		Knows: func(spelling string) bool { return spelling == "mem_key" },
		Check: func(given map[string]string) (map[string]string, error) { return given, nil },
		Merge: func(earlier, later map[string]string) map[string]string {
			merged := map[string]string{}
			maps.Copy(merged, earlier)
			maps.Copy(merged, later)
			return merged
		},
		Secrets:   func(options map[string]string) []string { return []string{options["mem_key"]} },
		Overrides: func(variable string) bool { return variable == "MEM_KEY" },
	},
}

func TestOneRowAddsAStore(t *testing.T) {
	builtIn := clouds
	defer func() { clouds = builtIn }()
	clouds = append(slices.Clone(builtIn), memoryCloud)

	uri, err := Canonical("MEM://b/db/t/", "")
	if uri != "mem://b/db/t" || err != nil || !Remote(uri) || Parent(Parent(Parent(uri))) != "mem://b" {
		t.Fatalf("the location is %q, %v", uri, err)
	}
	options, err := CheckOptions(map[string]string{"mem_key": "first", "region": "r"})
	must(t, err)
	options = MergeOptions(options, map[string]string{"mem_key": "second"})
	s := OpenWith(uri, options)
	if options["aws_region"] != "r" || !maps.Equal(s.Options(), map[string]string{"mem_key": "second"}) {
		t.Errorf("of %v, the store has %v", options, s.Options())
	}
	if !slices.Contains(Secrets(options), "second") || !Overrides("MEM_KEY=x") {
		t.Error("its key is not kept from logs and workers")
	}

	must(t, s.Write(t.Context(), "d/f", []byte("12345")))
	usage, err := s.Usage(t.Context(), "d")
	if usage.Bytes != 5 || err != nil {
		t.Errorf("the usage is %+v, %v", usage, err)
	}
	must(t, s.RemoveTree(t.Context(), "d"))
	_, err = s.Stat(t.Context(), "d/f")
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a removed object gave %v", err)
	}
}
