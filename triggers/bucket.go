package triggers

import (
	"encoding/json"
	"net/url"
	"path"
	"slices"
	"strings"

	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// maxNotification is NATS's own default limit. Servers may send many records at once.
const maxNotification = 1 << 20

// location is how S3's events name an object.
type location struct {
	Bucket struct {
		Name string `json:"name"`
	} `json:"bucket"`
	Object struct {
		Key string `json:"key"`
	} `json:"object"`
}

type objectEvent struct {
	Name     string   `json:"eventName"`
	Location location `json:"s3"`
}

// notification is what we need of S3's event JSON, and of the envelopes that AWS puts around it.
type notification struct {
	Records []objectEvent `json:"Records"`
	// SNS has that JSON as a string.
	Message string `json:"Message"`
	// EventBridge has one event.
	DetailType string   `json:"detail-type"`
	Detail     location `json:"detail"`
}

func objectEvents(message []byte) []objectEvent {
	var n notification
	err := json.Unmarshal(message, &n)
	switch {
	case err != nil:
		return nil
	case n.Message != "":
		return objectEvents([]byte(n.Message))
	case n.DetailType != "":
		return []objectEvent{{strings.ReplaceAll(n.DetailType, " ", ""), n.Detail}}
	}
	return n.Records
}

// parseNotification returns the tables that got a new manifest. Most
// notifications are about other objects, and give none.
func parseNotification(message []byte) (tables []string, ok bool) {
	if len(message) > maxNotification {
		return nil, false
	}
	for _, event := range objectEvents(message) {
		bucket := event.Location.Bucket.Name
		key := event.Location.Object.Key
		if bucket == "" || key == "" {
			continue
		}
		ok = true
		// Some servers send a key as it is.
		plain, err := url.QueryUnescape(key)
		if err == nil {
			key = plain
		}
		dir, name := path.Split(key)
		_, commits := table.ManifestVersion(name)
		if !commits || !strings.Contains(event.Name, "ObjectCreated") {
			continue
		}
		versions, err := store.S3URI(bucket, strings.TrimSuffix(dir, "/"))
		if err == nil && dir != "" && path.Base(dir) == table.VersionsDir {
			tables = append(tables, store.Parent(versions))
		}
	}
	slices.Sort(tables)
	return slices.Compact(tables), ok
}
