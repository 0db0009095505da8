package triggers

import (
	"path"
	"slices"
	"strings"

	"lancekeeper/internal/store"
	"lancekeeper/internal/table"
)

// maxNotification is NATS's own default limit. Servers may send many records at once.
const maxNotification = 1 << 20

// objectEvent is what a cloud reports of one object.
type objectEvent struct {
	scheme, bucket, key string
	created             bool
}

// parseNotification returns the tables that got a new manifest. Most
// notifications are about other objects, and give none.
func parseNotification(message []byte) (tables []string, ok bool) {
	if len(message) > maxNotification {
		return nil, false
	}
	for _, event := range slices.Concat(s3Events(message), azureEvents(message), gcsEvents(message)) {
		if event.bucket == "" || event.key == "" {
			continue
		}
		ok = true
		dir, name := path.Split(event.key)
		_, commits := table.ManifestVersion(name)
		if !commits || !event.created {
			continue
		}
		versions, err := store.ObjectURI(event.scheme, event.bucket, strings.TrimSuffix(dir, "/"))
		if err == nil && dir != "" && path.Base(dir) == table.VersionsDir {
			tables = append(tables, store.Parent(versions))
		}
	}
	slices.Sort(tables)
	return slices.Compact(tables), ok
}
