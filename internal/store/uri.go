package store

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"lancekeeper/internal/store/bucket"
)

var schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)://`)

// splitScheme gives a location's scheme in lower case, or "" if it has none.
func splitScheme(location string) (scheme, rest string) {
	m := schemePattern.FindStringSubmatch(location)
	if m == nil {
		return "", location
	}
	return strings.ToLower(m[1]), location[len(m[0]):]
}

// BucketPart returns the scheme and bucket that a location starts with, as written. It is empty for a local one.
func BucketPart(location string) string {
	cloud, rest := cloudAsWritten(location)
	if cloud == nil {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	return strings.TrimSuffix(location, rest) + name
}

// Canonical gives every spelling of a location one name: absolute, clean and
// free of symbolic links as far as it exists. A relative path starts at base,
// and is refused if base is empty.
func Canonical(location, base string) (string, error) {
	cloud, rest := cloudAsWritten(location)
	if cloud != nil {
		return cloud.Canonical(rest)
	}
	path, err := localPath(location)
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(path) {
		if base == "" {
			return "", errors.New("the path is relative; give an absolute one")
		}
		// Not Join: it would fold "link/.." before the link is resolved.
		path = base + "/" + path
	}
	return resolve(path), nil
}

func localPath(location string) (string, error) {
	if location == "" {
		return "", errors.New("the path is empty")
	}
	if strings.ContainsRune(location, 0) {
		return "", errors.New("the path contains a NUL byte")
	}
	scheme, _ := splitScheme(location)
	if scheme == "" && strings.HasPrefix(location, "file:/") {
		scheme = "file"
	}
	switch scheme {
	case "":
		return location, nil
	case "file", "file-object-store":
		u, err := url.Parse(location)
		if err != nil || (u.Host != "" && u.Host != "localhost") || u.Path == "" || u.RawQuery != "" || u.Fragment != "" {
			return "", errors.New("not a local file URI; write file:///absolute/path with %, ? and # escaped, or a plain path")
		}
		return u.Path, nil
	case dynamoScheme:
		return "", errors.New("s3+ddb:// tables are not supported: their commits go through DynamoDB, " +
			"and one made past it could be lost; leave them out of the policy")
	default:
		return "", fmt.Errorf("%s:// locations are not supported; use a local path or one of %s", scheme, supportedSchemes())
	}
}

func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	parent, name := filepath.Split(strings.TrimRight(path, "/"))
	if parent == "" {
		return "/"
	}
	return filepath.Join(resolve(parent), name)
}

// Within reports whether uri is root or lies below it, and gives the path from
// one to the other. Both must be canonical.
func Within(root, uri string) (below string, inside bool) {
	if uri == root {
		return "", true
	}
	return strings.CutPrefix(uri, strings.TrimSuffix(root, "/")+"/")
}

// Parent returns the directory above a canonical location. The top is its own parent.
func Parent(uri string) string {
	if !Remote(uri) {
		return filepath.Dir(uri)
	}
	above := uri[:strings.LastIndexByte(uri, '/')]
	if strings.HasSuffix(above, ":/") && strings.Count(above, "/") == 1 { // the slash was the scheme's
		return uri
	}
	return above
}

// Child returns the canonical location of an entry of dir.
func Child(dir, name string) (string, error) {
	if !Remote(dir) {
		return filepath.Join(dir, name), nil
	}
	return dir + "/" + bucket.EscapeKey(name), bucket.CheckKey(name)
}
