package triggers

import (
	"encoding/json"
	"net/url"
	"strings"
)

type s3Location struct {
	Bucket struct{ Name string }
	Object struct{ Key string }
}

func (l s3Location) event(name string) objectEvent {
	key, err := url.QueryUnescape(l.Object.Key)
	if err != nil {
		key = l.Object.Key // some servers send a key as it is
	}
	return objectEvent{"s3", l.Bucket.Name, key, strings.Contains(name, "ObjectCreated")}
}

// s3Events reads S3's event JSON, and the envelopes that AWS puts around it.
func s3Events(message []byte) (events []objectEvent) {
	var n struct {
		Records []struct {
			EventName string
			S3        s3Location
		}
		// SNS has that JSON as a string.
		Message string
		// EventBridge has one event.
		DetailType string `json:"detail-type"`
		Detail     s3Location
	}
	err := json.Unmarshal(message, &n)
	switch {
	case err != nil:
		return nil
	case n.Message != "":
		return s3Events([]byte(n.Message))
	case n.DetailType != "":
		return []objectEvent{n.Detail.event(strings.ReplaceAll(n.DetailType, " ", ""))}
	}
	for _, record := range n.Records {
		events = append(events, record.S3.event(record.EventName))
	}
	return events
}

// azureEvents reads one event of Event Grid or a list of them, in its own schema or that of CloudEvents.
func azureEvents(message []byte) (events []objectEvent) {
	list := make([]struct{ Subject, EventType, Type string }, 1)
	if json.Unmarshal(message, &list[0]) != nil && json.Unmarshal(message, &list) != nil {
		return nil
	}
	for _, e := range list {
		below, ours := strings.CutPrefix(e.Subject, "/blobServices/default/containers/")
		container, key, _ := strings.Cut(below, "/blobs/")
		if ours {
			events = append(events, objectEvent{"az", container, key, e.EventType+e.Type == "Microsoft.Storage.BlobCreated"})
		}
	}
	return events
}

type pubSubMessage struct {
	Attributes struct{ EventType, BucketID, ObjectID string }
}

// gcsEvents reads a Pub/Sub message, pulled or pushed, or its payload alone.
func gcsEvents(message []byte) []objectEvent {
	var n struct {
		pubSubMessage
		Message            *pubSubMessage
		Kind, Bucket, Name string
	}
	err := json.Unmarshal(message, &n)
	switch {
	case err != nil:
		return nil
	case n.Kind == "storage#object":
		// The payload does not say what happened. At worst, that costs a look.
		return []objectEvent{{"gs", n.Bucket, n.Name, true}}
	case n.Message != nil:
		n.pubSubMessage = *n.Message
	}
	about := n.Attributes
	return []objectEvent{{"gs", about.BucketID, about.ObjectID, about.EventType == "OBJECT_FINALIZE"}}
}
