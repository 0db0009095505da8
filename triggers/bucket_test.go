package triggers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lancekeeper/internal/store"
)

func record(event, bucket, key string) string {
	return fmt.Sprintf(`{"eventVersion":"2.0","eventName":%q,"s3":{"bucket":{"name":%q},"object":{"key":%q,"size":1}}}`, event, bucket, key)
}

func records(all ...string) string { return `{"Records":[` + strings.Join(all, ",") + `]}` }

func put(key string) string { return record("s3:ObjectCreated:Put", "b", key) }

func bySNS(message string) string {
	return fmt.Sprintf(`{"Type":"Notification","Subject":"Amazon S3 Notification","Message":%q}`, message)
}

func byEventBridge(event, key string) string {
	return fmt.Sprintf(`{"source":"aws.s3","detail-type":%q,"detail":{"bucket":{"name":"b"},"object":{"key":%q}}}`, event, key)
}

func byEventGrid(field, event, key string) string {
	return fmt.Sprintf(`{%q:"Microsoft.Storage.%s","subject":%q,"data":{"api":"PutBlob"}}`,
		field, event, "/blobServices/default/containers/c/blobs/"+key)
}

func byPubSub(event, key string) string {
	return fmt.Sprintf(`{"attributes":{"eventType":%q,"bucketId":"b","objectId":%q},"data":"e30=","messageId":"1"}`, event, key)
}

var notifications = map[string][]string{
	"[" + byEventGrid("eventType", "BlobCreated", "a+b%20/blobs/_versions/7.manifest") + "," +
		byEventGrid("eventType", "BlobCreated", "t/_versions/7.manifest") + "]": {"az://c/a+b%2520/blobs", "az://c/t"},
	byEventGrid("type", "BlobCreated", "t/_versions/7.manifest"):    {"az://c/t"},
	byEventGrid("type", "BlobDeleted", "t/_versions/7.manifest"):    nil,
	byEventGrid("type", "BlobCreated", "../t/_versions/7.manifest"): nil,

	byPubSub("OBJECT_FINALIZE", "a+b%20/_versions/7.manifest"):                                     {"gs://b/a+b%2520"},
	`{"subscription":"s","message":` + byPubSub("OBJECT_FINALIZE", "t/_versions/7.manifest") + `}`: {"gs://b/t"},
	`{"kind":"storage#object","bucket":"b","name":"t/_versions/7.manifest","size":"1"}`:            {"gs://b/t"},
	byPubSub("OBJECT_DELETE", "t/_versions/7.manifest"):                                            nil,

	bySNS(records(put("a+b/_versions/7.manifest"))):                  {"s3://b/a b"},
	byEventBridge("Object Created", "t/_versions/7.manifest"):        {"s3://b/t"},
	bySNS(byEventBridge("Object Created", "t/_versions/7.manifest")): {"s3://b/t"},
	byEventBridge("Object Deleted", "t/_versions/7.manifest"):        nil,

	records(put("db%2Ft.lance%2F_versions%2F18446744073709551613.manifest")): {"s3://b/db/t.lance"},
	records(record("ObjectCreated:Copy", "b",
		"a+b%2B%C3%A9%25/_versions/7.manifest")): {"s3://b/a b+é%25"},
	records(put("100%/_versions/7.manifest")): {"s3://b/100%25"},
	records(put("_versions/7.manifest")):      {"s3://b"},
	records(put("t/_versions/1.manifest"), put("u/data/1.lance"), put("s/_versions/1.manifest"),
		put("t/_versions/2.manifest")): {"s3://b/s", "s3://b/t"},

	records(record("s3:ObjectRemoved:Delete", "b", "t/_versions/7.manifest")):                                             nil,
	records(put("t/_versions/latest_version_hint.json"), put("t/_versions/d9.manifest"), put("t/_versions/7.manifest-1")): nil,
	records(put("7.manifest"), put("t/my_versions/7.manifest"), put("t/_versions//7.manifest")):                           nil,
	records(put("db/..%2Fother/_versions/7.manifest"), put("/t/_versions/7.manifest")):                                    nil,
	records(record("s3:ObjectCreated:Put", "b/db", "t/_versions/7.manifest")):                                             nil,
}

func TestOnlyNewManifestsInNotificationsAreCommits(t *testing.T) {
	for message, want := range notifications {
		if got, ok := parseNotification([]byte(message)); !ok || !slices.Equal(got, want) {
			t.Errorf("%s gave %q, %v", message, got, ok)
		}
	}
	for _, message := range []string{"", "{}", `{"Records":[{}]}`, `{"Records":7}`, `{"uri":"relative"}`, bySNS("hello"),
		"[]", "[{}]", `{"subject":"/other"}`, `{"message":{}}`} {
		if _, ok := parseNotification([]byte(message)); ok {
			t.Errorf("%s passed for a notification", message)
		}
	}
}

func FuzzNotificationsNameCanonicalTables(f *testing.F) {
	for message := range notifications {
		f.Add([]byte(message))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		tables, _ := parseNotification(message)
		for _, uri := range tables {
			if again, err := store.Canonical(uri, ""); again != uri || !store.Remote(uri) {
				t.Errorf("%q is not canonical: %q, %v", uri, again, err)
			}
		}
	})
}
