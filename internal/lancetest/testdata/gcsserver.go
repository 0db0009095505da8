// The GCS server of the tests: fake-gcs-server, which has the JSON API, behind an adapter for the XML API that
// Lance speaks. The adapter has no multipart uploads, so Lance can write files of up to 5 MiB.
//
// Usage: gcsserver TOKEN. It prints its URL, and ends when its input does.
package main

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/fsouza/fake-gcs-server/fakestorage"
)

type adapter struct{ *fakestorage.Server }

func main() {
	server, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(httptest.NewServer(adapter{server}).URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func (a adapter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	bucket, key, _ := strings.Cut(r.URL.Path[1:], "/")
	switch {
	case r.Header.Get("Authorization") != "Bearer "+os.Args[1]:
		http.Error(w, "invalid credentials", http.StatusUnauthorized)
	case bucket == "storage":
		a.HTTPHandler().ServeHTTP(w, r)
	case r.Method == http.MethodGet && key == "":
		a.list(w, bucket, r.URL.Query())
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		a.read(w, r, bucket, key)
	case r.Method == http.MethodDelete:
		w.WriteHeader(a.byJSON(http.MethodDelete, "/storage/v1/b/"+bucket+"/o/"+url.PathEscape(key), nil))
	case r.Method == http.MethodPut && r.URL.RawQuery == "" && r.Header.Get("X-Goog-Copy-Source") == "":
		a.write(w, r, bucket, key)
	default:
		http.Error(w, "not in the adapter", http.StatusNotImplemented)
	}
}

func (a adapter) byJSON(method, target string, body []byte) (status int) {
	answer := httptest.NewRecorder()
	a.HTTPHandler().ServeHTTP(answer, httptest.NewRequest(method, target, bytes.NewReader(body)))
	return answer.Code
}

func describe(w http.ResponseWriter, object fakestorage.Object) {
	w.Header().Set("ETag", strconv.Quote(object.Etag))
	w.Header().Set("X-Goog-Generation", fmt.Sprint(object.Generation))
}

func (a adapter) read(w http.ResponseWriter, r *http.Request, bucket, key string) {
	object, err := a.GetObject(bucket, key)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	describe(w, object)
	http.ServeContent(w, r, "", object.Updated, bytes.NewReader(object.Content))
}

func (a adapter) write(w http.ResponseWriter, r *http.Request, bucket, key string) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	query := url.Values{"uploadType": {"media"}, "name": {key}, "ifGenerationMatch": r.Header["X-Goog-If-Generation-Match"]}
	status := a.byJSON(http.MethodPost, "/upload/storage/v1/b/"+bucket+"/o?"+query.Encode(), body)
	object, _ := a.GetObject(bucket, key)
	describe(w, object)
	w.WriteHeader(status)
}

type listedObject struct {
	Key, ETag    string
	Size         int64
	LastModified time.Time
}

type listedPrefix struct{ Prefix string }

func (a adapter) list(w http.ResponseWriter, bucket string, query url.Values) {
	options := fakestorage.ListOptions{Prefix: query.Get("prefix"), Delimiter: query.Get("delimiter"), PageToken: query.Get("continuation-token")}
	if query.Has("start-after") {
		options.StartOffset = query.Get("start-after") + "\x00"
	}
	options.MaxResults, _ = strconv.Atoi(query.Get("max-keys"))
	if options.MaxResults == 0 {
		options.MaxResults = 1000
	}
	page, err := a.ListObjectsWithOptionsPaginated(bucket, options)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	result := struct {
		XMLName               xml.Name `xml:"ListBucketResult"`
		Contents              []listedObject
		CommonPrefixes        []listedPrefix
		NextContinuationToken string `xml:",omitempty"`
	}{NextContinuationToken: page.NextPageToken}
	for _, object := range page.Objects {
		result.Contents = append(result.Contents, listedObject{object.Name, strconv.Quote(object.Etag), object.Size, object.Updated.UTC()})
	}
	for _, prefix := range page.Prefixes {
		result.CommonPrefixes = append(result.CommonPrefixes, listedPrefix{prefix})
	}
	_ = xml.NewEncoder(w).Encode(result)
}
