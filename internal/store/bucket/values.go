package bucket

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"lancekeeper/internal/parse"
)

// Check returns an option's value as both Go and Lance read it, and never repeats it in an error.
type Check func(value string) (string, error)

// Text takes one line.
func Text(value string) (string, error) {
	if value == "" || strings.ContainsAny(value, "\r\n\x00") {
		return "", errors.New("the value is empty or has a line break; give it on one line, or remove the option")
	}
	return value, nil
}

// Boolean gives "true" or "false".
func Boolean(value string) (string, error) {
	on, ok := parse.Bool(value)
	if !ok {
		return "", errors.New("expected true or false")
	}
	return strconv.FormatBool(on), nil
}

// Endpoint takes a server's URL, and drops a slash at its end.
func Endpoint(value string) (string, error) {
	_, err := webAddress(value)
	if err != nil || strings.ContainsAny(value, "@?#") {
		return "", errors.New("expected a URL such as https://store.example.com:9000, with no credentials or query in it")
	}
	return strings.TrimRight(value, "/"), nil
}

func count(value string) (string, error) {
	_, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return "", errors.New("expected a whole number")
	}
	return value, nil
}

func duration(value string) (string, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(value, " ", ""))
	if err != nil || d < time.Millisecond {
		return "", errors.New("expected a length of time, such as 30s")
	}
	return fmt.Sprint(d.Milliseconds(), "ms"), nil
}

func webAddress(value string) (string, error) {
	u, err := url.Parse(value)
	if err != nil || u.Host == "" || !strings.HasPrefix(value, "http://") && !strings.HasPrefix(value, "https://") {
		return "", errors.New("expected an http:// or https:// URL")
	}
	return value, nil
}
