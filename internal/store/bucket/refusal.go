package bucket

import (
	"fmt"
	"io/fs"
	"net/http"
	"strings"
)

// RefusalError is a server's answer other than yes.
type RefusalError struct {
	Status        int
	Code, Message string
	// Advice is what to do about it, where the cloud knows.
	Advice string
	// Missing is only for the plainest answer that an object is not there, since deletions rest on it.
	Missing bool
	// Denied means that the server knows who asks, and does not allow it.
	Denied bool
}

// NoBucket is the advice for a bucket that the server does not have.
const NoBucket = "check the bucket's name and the endpoint"

func (r RefusalError) Error() string {
	text := fmt.Sprintf("the server answered %d %s: %s", r.Status, r.Code, strings.TrimSuffix(r.Message, "."))
	text = strings.TrimSuffix(text, ": ")
	switch {
	case r.Advice != "":
		return text + "; " + r.Advice
	case r.Status == http.StatusForbidden || r.Status == http.StatusUnauthorized:
		return text + "; check the credentials, and that they may list, get, put and delete there"
	}
	return text
}

// Is matches fs.ErrNotExist, fs.ErrPermission and ErrUnreachable.
func (r RefusalError) Is(target error) bool {
	switch target {
	case fs.ErrNotExist:
		return r.Missing
	case fs.ErrPermission:
		return r.Denied
	case ErrUnreachable:
		return r.Status >= http.StatusInternalServerError || r.Status == http.StatusTooManyRequests
	}
	return false
}
