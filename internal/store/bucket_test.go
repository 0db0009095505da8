package store_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"lancekeeper/internal/lancetest"
	"lancekeeper/internal/store"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bucket starts a server with the given objects, and opens db/t on it through a proxy.
func bucket(t *testing.T, cloud *lancetest.Cloud, keys ...string) (store.Bucket, *lancetest.Server, *lancetest.Proxy) {
	t.Helper()
	server := cloud.Start(t)
	for _, key := range keys {
		if cloud != lancetest.S3 {
			check(t, store.OpenWith(server.URI(""), server.Options()).Write(t.Context(), key, []byte(key)))
			continue
		}
		file := server.Dir(server.URI(key))
		check(t, os.MkdirAll(filepath.Dir(file), 0o755))
		check(t, os.WriteFile(file, []byte(key), 0o644))
	}
	proxy := server.Proxy(t)
	return store.OpenWith(server.URI("db/t"), proxy.Options()).(store.Bucket), server, proxy
}

func names(t *testing.T, s store.Store, dir string) []string {
	t.Helper()
	var found []string
	check(t, s.List(t.Context(), dir, func(e store.Entry) {
		if e.IsDir {
			e.Name += "/"
		}
		found = append(found, e.Name)
	}))
	return found
}

func TestBucketListsInPages(t *testing.T) {
	lancetest.OnClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		var keys []string
		for i := range 2100 {
			keys = append(keys, fmt.Sprintf("db/t/many/%04d", i))
		}
		s, _, proxy := bucket(t, cloud, keys...)
		if found, requests := names(t, s, "many"), proxy.Take(); len(found) != 2100 || len(requests) != 3 {
			t.Errorf("%d names in %d requests", len(found), len(requests))
		}
	})
}

func TestBucketKeepsSiblingsApart(t *testing.T) {
	lancetest.OnAllClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		keys := []string{"db/t/d/a b+c%2Fé?#", "db/t/d2/f", "db/t2/d/f", "db/t/many/f"}
		s, _, _ := bucket(t, cloud, keys...)
		ctx := t.Context()
		if found := names(t, s, ""); !slices.Equal(found, []string{"d/", "d2/", "many/"}) {
			t.Errorf("the table holds %q", found)
		}
		name := "d/" + names(t, s, "d")[0]
		if data, err := s.Read(ctx, name, 100); string(data) != keys[0] || err != nil {
			t.Errorf("%s holds %q, %v", name, data, err)
		}
		if _, err := s.Read(ctx, name, 5); err == nil {
			t.Error("read past the limit")
		}
		if entry, err := s.Stat(ctx, "d"); err != nil || !entry.IsDir {
			t.Errorf("a prefix with no marker is %+v, %v", entry, err)
		}
		_, statErr := s.Stat(ctx, "man")
		_, readErr := s.Read(ctx, "nothing", 5)
		_, usageErr := s.Usage(ctx, "man")
		for _, err := range []error{statErr, readErr, usageErr} {
			if !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("something missing gave %v", err)
			}
		}
		if _, err := s.Read(ctx, "../t2/d/f", 100); err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a name outside the table gave %v", err)
		}

		if err := s.RemoveEmpty(ctx, "d"); !errors.Is(err, syscall.ENOTEMPTY) {
			t.Errorf("removing a full directory as empty gave %v", err)
		}
		check(t, s.RemoveTree(ctx, "d"))
		if found, beside := names(t, s, ""), names(t, s.At(s.URI()+"2"), "d"); !slices.Equal(found, []string{"d2/", "many/"}) ||
			len(beside) != 1 {
			t.Errorf("left are %q, and %q in the sibling", found, beside)
		}
	})
}

func TestDirectoryMarkersAreEmptyDirectories(t *testing.T) {
	s, s3, _ := bucket(t, lancetest.S3, "db/t/i/full/f")
	s3.PutMarker(t, "db/t/i/empty/")
	s3.PutMarker(t, "db/t/i/full/")
	for dir, empty := range map[string]bool{"i/empty": true, "i/full": false} {
		if usage, err := s.Usage(t.Context(), dir); err != nil || usage.Empty != empty || time.Since(usage.Newest) > time.Hour {
			t.Errorf("%s: %+v, %v", dir, usage, err)
		}
	}
	if found := names(t, s, "i/full"); !slices.Equal(found, []string{"f"}) {
		t.Errorf("a directory with a marker holds %q", found)
	}
	check(t, s.RemoveEmpty(t.Context(), "i/empty"))
	check(t, s.RemoveTree(t.Context(), "i/full"))
	if _, err := s.Stat(t.Context(), "i"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("something is left: %v", err)
	}
}

func TestBucketThrottlingIsWaitedOutAndDeletesArePaced(t *testing.T) {
	lancetest.OnAllClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		s, _, proxy := bucket(t, cloud, "db/t/d/1", "db/t/d/2", "db/t/d/3", "db/t/d/4", "db/t/d/5")
		var refusals atomic.Int64
		proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if refusals.Add(1) <= 4 {
				lancetest.Refuse(w, http.StatusServiceUnavailable, "SlowDown")
			} else {
				server.ServeHTTP(w, r)
			}
		})
		start := time.Now()
		if found := names(t, s, "d"); len(found) != 5 || time.Since(start) < 700*time.Millisecond {
			t.Errorf("listed %q after four refusals and %v", found, time.Since(start))
		}
		start = time.Now()
		check(t, s.Paced(10).RemoveTree(t.Context(), "d"))
		if took := time.Since(start); took < 350*time.Millisecond {
			t.Errorf("five deletes at ten a second took %v", took)
		}
	})
}

func TestOnlyAMissingKeyCountsAsMissing(t *testing.T) {
	s, _, proxy := bucket(t, lancetest.S3, "db/t/f")
	options := proxy.Options()
	options["timeout"], options["session_token"] = "2s", "token-8c1e"
	s = store.OpenWith(s.URI(), options).(store.Bucket)
	for want, fault := range map[string]func(http.ResponseWriter){
		"bucket's name":   func(w http.ResponseWriter) { lancetest.Refuse(w, 404, "NoSuchBucket") },
		"bucket's region": func(w http.ResponseWriter) { lancetest.Refuse(w, 301, "PermanentRedirect") },
		"the endpoint":    func(w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) },
		"bad [secret]": func(w http.ResponseWriter) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, "<Error><Code>InvalidToken</Code><Message>bad token-8c1e</Message></Error>")
		},
	} {
		proxy.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fault(w) })
		if err := s.List(t.Context(), "d", func(store.Entry) {}); err == nil || errors.Is(err, fs.ErrNotExist) ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}

}

func TestBucketRefusalsAndSilenceAreNotAbsence(t *testing.T) {
	lancetest.OnAllClouds(t, func(t *testing.T, cloud *lancetest.Cloud) {
		s, server, proxy := bucket(t, cloud, "db/t/f")
		options := server.Options()
		for name, value := range options {
			if value == cloud.Secret {
				options[name] = "d3Jvbmc="
			}
		}
		_, err := store.OpenWith(s.URI(), options).Stat(t.Context(), "")
		if err == nil || !strings.Contains(err.Error(), "check the credentials") {
			t.Errorf("a wrong secret gave %v", err)
		}

		_, err = s.At(cloud.Scheme+"://absent/db/t").Usage(t.Context(), "d")
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing bucket gave %v", err)
		}

		proxy.Inject(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
		options = proxy.Options()
		options["timeout"] = "50ms"
		_, err = store.OpenWith(s.URI(), options).Read(t.Context(), "f", 100)
		if !errors.Is(err, store.ErrUnreachable) {
			t.Errorf("a server that hangs gave %v", err)
		}
	})
}

func TestAnAccountWithAHierarchicalNamespaceIsRefused(t *testing.T) {
	s, _, proxy := bucket(t, lancetest.Azure, "db/t/d/f")
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, r)
		fmt.Fprint(w, strings.ReplaceAll(answer.Body.String(), "<Properties>", "<Properties><ResourceType>file</ResourceType>"))
	})
	_, err := s.Usage(t.Context(), "d")
	if err == nil || !strings.Contains(err.Error(), "hierarchical namespace") {
		t.Errorf("got %v", err)
	}
}

func TestAgesDoNotDependOnTheServersClock(t *testing.T) {
	s, s3, proxy := bucket(t, lancetest.S3, "db/t/d/f")
	const behind = 14 * time.Minute
	lancetest.Age(t, s3.Dir(s.URI()), behind)
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, r)
		w.Header().Set("Date", time.Now().Add(-behind).UTC().Format(http.TimeFormat))
		_, _ = answer.Body.WriteTo(w)
	})
	first, err := s.Usage(t.Context(), "d")
	check(t, err)
	if age := time.Since(first.Newest); age.Abs() > time.Minute {
		t.Errorf("a new object is %v old", age)
	}
	if second, _ := s.Usage(t.Context(), "d"); !second.Newest.Equal(first.Newest) {
		t.Errorf("its time moved from %v to %v", first.Newest, second.Newest)
	}
}
