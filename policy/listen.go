package policy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
)

// HTTP holds the keys of the HTTP API.
type HTTP struct {
	// Listen is empty when the API is off.
	Listen string
	// Chosen is false while Listen is the built-in address.
	Chosen    bool
	TokenFile string
}

// Loopback reports whether only this machine can reach the address.
func (h HTTP) Loopback() bool {
	host, _, _ := net.SplitHostPort(h.Listen)
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

func (h HTTP) check() error {
	if h.Listen != "" && !h.Loopback() && h.TokenFile == "" {
		return errors.New("other machines can reach this address; set token_file, or listen on 127.0.0.1")
	}
	return nil
}

var listenAddress = scalar("address", func(s string) (string, error) {
	if isOff(s) {
		return "", nil
	}
	_, port, err := net.SplitHostPort(s)
	_, notPort := strconv.ParseUint(port, 10, 16)
	if err != nil || notPort != nil {
		return "", fmt.Errorf("%q is not an address; write a host and a port such as 127.0.0.1:9475, or off", s)
	}
	return s, nil
})

// StateDirNamed reports whether the policy or the environment picks out one
// daemon's state directory, and not just the user's own.
func (c *Config) StateDirNamed() bool {
	return c.StateDir != defaultStateDir() || os.Getenv("STATE_DIRECTORY") != ""
}
