package bucket

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

// CheckKey refuses, rather than tidies, what clients and servers disagree on.
// Lance could otherwise end up at another table than we do.
func CheckKey(key string) error {
	if !utf8.ValidString(key) || strings.ContainsFunc(key, unicode.IsControl) {
		return errors.New("the key has a control character or is not UTF-8; rename it")
	}
	if strings.Contains(key, "__0x") {
		return errors.New(`the key has "__0x", which our storage library would take for an escape; rename it`)
	}
	for part := range strings.SplitSeq(key, "/") {
		if part == "" || part == "." || strings.HasSuffix(part, "..") || strings.HasSuffix(part, " ") {
			return errors.New(`the key has a doubled slash, a "." part, or a part that ends in ".." or a space; spell it without`)
		}
	}
	return nil
}

// EscapeKey escapes only what Lance would otherwise take for the syntax of a URI.
func EscapeKey(key string) string { return keyEscapes.Replace(key) }

var keyEscapes = strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23")

// URI returns the canonical location of a key, given as the bucket holds it.
func (c *Cloud) URI(name, key string) (string, error) {
	if err := c.CheckName(name); err != nil {
		return "", err
	}
	top := c.Scheme + "://" + name
	if key == "" {
		return top, nil
	}
	if err := CheckKey(key); err != nil {
		return "", err
	}
	return top + "/" + EscapeKey(key), nil
}

// Canonical takes what follows the scheme. Its errors never quote that, as it may hold credentials.
func (c *Cloud) Canonical(rest string) (string, error) {
	if strings.ContainsAny(rest, "?#") {
		return "", fmt.Errorf("the %s:// location takes no query; "+
			"put options in storage_options, and write ? and # in a name as %%3F and %%23", c.Scheme)
	}
	name, escaped, _ := strings.Cut(strings.TrimRight(rest, "/"), "/")
	key, err := url.PathUnescape(escaped)
	if err != nil {
		return "", fmt.Errorf("the %s:// location has a %% that starts no escape; write it as %%25", c.Scheme)
	}
	return c.URI(name, key)
}

// Split is the reverse of URI.
func Split(uri string) (name, key string) {
	_, rest, _ := strings.Cut(uri, "://")
	name, key, _ = strings.Cut(rest, "/")
	if plain, err := url.PathUnescape(key); err == nil {
		key = plain
	}
	return name, key
}
