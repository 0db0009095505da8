package table

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/store"
)

// failing is a store in which reads of some files fail.
type failing struct {
	store.Store
	suffix string
	err    error
}

func (f failing) Read(ctx context.Context, name string, limit int64) ([]byte, error) {
	if strings.HasSuffix(name, f.suffix) {
		return nil, f.err
	}
	return f.Store.Read(ctx, name, limit)
}

func (f failing) Stat(ctx context.Context, name string) (store.Entry, error) {
	if strings.HasSuffix(name, f.suffix) {
		return store.Entry{}, f.err
	}
	return f.Store.Stat(ctx, name)
}

func wantPlain(t *testing.T, err, cause error) {
	t.Helper()
	if !errors.Is(err, cause) || errors.As(err, new(*DamagedError)) {
		t.Errorf("got %v, want no damage but %v", err, cause)
	}
}

func TestAnErrorOfTheStoreIsNoDamage(t *testing.T) {
	for suffix, fixture := range map[string]string{"details.binpb": "reuse_external", ".json": "old_refs"} {
		files := store.Open(lancetest.Fixture(t, fixture) + "/t.lance")
		_, err := Open(failing{files, suffix, store.ErrUnreachable}).Read(t.Context())
		wantPlain(t, err, store.ErrUnreachable)
	}
	files := store.Open(createKind(t, "wrong counts"))
	s := read(t, files.URI())
	_, err := Open(failing{files, ".lance", fs.ErrPermission}).Faults(t.Context(), s)
	wantPlain(t, err, fs.ErrPermission)

	// A data file without a recorded size has to be measured.
	path := lancetest.TempDir(t) + "/t.lance"
	lancetest.Lance(t).RunKinds(t, path, `edited(path, b"\x00\x01\x20\x02\x30", b"\x00\x01\x20\x02\x78")`, nil)
	_, err = Open(failing{store.Open(path), ".lance", fs.ErrPermission}).Read(t.Context())
	wantPlain(t, err, fs.ErrPermission)
}

func TestALostReuseFileIsNamed(t *testing.T) {
	path := lancetest.Fixture(t, "reuse_external") + "/t.lance"
	files, _ := filepath.Glob(path + "/_indices/*/details.binpb")
	for _, harm := range []func(string) error{func(file string) error { return os.Truncate(file, 5) }, os.Remove} {
		must(t, harm(files[0]))
		_, err := open(path).Read(t.Context())
		damaged, ok := errors.AsType[*DamagedError](err)
		if !ok || damaged.IsManifest() || path+"/"+damaged.Path != files[0] || strings.Contains(err.Error(), "manifest") {
			t.Errorf("got %v, want damage to %s", err, files[0])
		}
	}
}

func TestABadRefDoesNotFailARead(t *testing.T) {
	path := lancetest.Fixture(t, "old_refs") + "/t.lance"
	sound := read(t, path)
	equal(t, "bad refs", sound.BadRefs, nil)
	for _, dir := range []string{tagsDir, branchesDir} {
		bad := path + "/" + dir + "/bad.json"
		for name, harm := range map[string]func() error{
			"empty":             func() error { return os.WriteFile(bad, nil, 0o644) },
			"without a version": func() error { return os.WriteFile(bad, []byte("{}"), 0o644) },
			"a directory":       func() error { return os.Mkdir(bad, 0o755) },
			"a link to nowhere": func() error { return os.Symlink("nowhere", bad) },
		} {
			must(t, harm())
			s := read(t, path)
			if len(s.BadRefs) != 1 || !strings.HasPrefix(s.BadRefs[0], dir+"/bad.json") {
				t.Errorf("%s: bad refs are %q", name, s.BadRefs)
			}
			equal(t, "the other tags", s.Tags, sound.Tags)
			equal(t, "the other branches", s.Branches, sound.Branches)
			must(t, os.Remove(bad))
		}
	}
}

func TestFilesInABucket(t *testing.T) {
	s3 := lancetest.S3.Start(t)
	proxy := s3.Proxy(t)
	create := func(t *testing.T, kind string) *Table {
		uri := s3.URI(strings.ReplaceAll(kind, " ", "-") + ".lance")
		lancetest.Lance(t).CreateKind(t, uri, kind)
		return Open(store.OpenWith(uri, proxy.Options()))
	}
	listings := func() (n int) {
		for _, request := range proxy.Take() {
			if strings.Contains(request, "/data") {
				n++
			}
		}
		return n
	}

	for kind, want := range map[string]int{"2.2": 0, "sidecar blobs": 2, "clone with blobs": 2} {
		t.Run(kind, func(t *testing.T) {
			reader := create(t, kind)
			s, err := reader.Read(t.Context())
			must(t, err)
			equal(t, "requests about data files", listings(), want)
			equal(t, "payloads", s.Fragments[0].Payloads, read(t, createKind(t, kind)).Fragments[0].Payloads)
			_, err = reader.Read(t.Context())
			must(t, err)
			equal(t, "requests about data files at the next look", listings(), 0)

			set, err := reader.Needed(t.Context(), s.Versions)
			must(t, err)
			for _, name := range s.Files() {
				equal(t, name+" is needed", set.Has(name) || set.Has(name+"/"+payloadName(1)), true)
			}
			faults, err := reader.Faults(t.Context(), s)
			must(t, err)
			equal(t, "faults", faults, nil)
			files, err := reader.locator().files(&s.Manifest)
			must(t, err)
			lost := files[0].String()
			if store.Remote(lost) {
				must(t, os.Remove(s3.Dir(lost)))
			} else {
				must(t, os.Remove(s3.Dir(s.URI)+"/"+lost))
			}
			faults, err = reader.Faults(t.Context(), s)
			must(t, err)
			equal(t, "faults", faults, []Fault{{Name: lost}})
			proxy.Take()
		})
	}

	t.Run("a refusal of the reuse file", func(t *testing.T) {
		reader := create(t, "large reuse index")
		proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if strings.HasSuffix(r.URL.Path, "details.binpb") {
				lancetest.Refuse(w, http.StatusForbidden, "AccessDenied")
			} else {
				server.ServeHTTP(w, r)
			}
		})
		_, err := reader.Read(t.Context())
		wantPlain(t, err, fs.ErrPermission)
		proxy.Inject(nil)
		s, err := reader.Read(t.Context())
		must(t, err)
		equal(t, "reuse versions", s.Reuse.Len(), 1)
	})
}
