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

// notification is what we need of S3's event JSON.
type notification struct {
	Records []struct {
		EventName string `json:"eventName"`
		S3        struct {
			Bucket struct {
				Name string `json:"name"`
			} `json:"bucket"`
			Object struct {
				Key string `json:"key"`
			} `json:"object"`
		} `json:"s3"`
	} `json:"Records"`
}

// parseNotification returns the tables that got a new manifest. Most
// notifications are about other objects, and give none.
func parseNotification(message []byte) (tables []string, ok bool) {
	var n notification
	if len(message) > maxNotification || json.Unmarshal(message, &n) != nil {
		return nil, false
	}
	for _, record := range n.Records {
		bucket := record.S3.Bucket.Name
		key := record.S3.Object.Key
		if bucket == "" || key == "" {
			continue
		}
		ok = true
		// Some servers send a key as it is.
		if plain, err := url.QueryUnescape(key); err == nil {
			key = plain
		}
		dir, name := path.Split(key)
		_, commits := table.ManifestVersion(name)
		if !commits || !strings.Contains(record.EventName, "ObjectCreated") {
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
