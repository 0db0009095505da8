package parse

import (
	"net/url"
	"slices"
	"strings"
)

// NATSServer is one address of a list.
type NATSServer struct {
	URL *url.URL
	// SplitSecret is set if an unescaped comma, slash, ? or # seems to have cut a
	// secret in two. Its first half would then be shown as a host name.
	SplitSecret bool
}

// NATSServers reads addresses with commas between them, and passes over empty ones.
// It gives no error, since one could repeat a password.
func NATSServers(list string) (servers []NATSServer, ok bool) {
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		splitByComma := false
		if !strings.Contains(text, "://") {
			splitByComma = strings.Contains(text, "@") && len(servers) > 0 && servers[len(servers)-1].URL.User == nil
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return nil, false
		}
		splitByDelimiter := strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")
		servers = append(servers, NATSServer{URL: u, SplitSecret: splitByComma || splitByDelimiter})
	}
	return servers, true
}
