package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree makes directories in a new one, whose canonical path it returns.
func tree(t *testing.T, dirs ...string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, dir := range dirs {
		must(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	return root
}

func TestCanonicalGivesEverySpellingOneName(t *testing.T) {
	root := tree(t, "db/a b.lance", "db/sub")
	must(t, os.Symlink("db/sub", root+"/link"))
	want := root + "/db/a b.lance"
	for _, spelling := range []string{
		want, want + "/", root + "//db/./a b.lance", "db/a b.lance", "link/../a b.lance",
		"file://" + root + "/db/a%20b.lance", "file://localhost" + want, "file:" + want, "file-object-store://" + want,
	} {
		if got, err := Canonical(spelling, root); got != want || err != nil {
			t.Errorf("Canonical(%q) = %q, %v", spelling, got, err)
		}
	}
	if got, _ := Canonical("link/not/yet", root); got != root+"/db/sub/not/yet" {
		t.Errorf("a path that does not exist yet became %q", got)
	}
	for _, bad := range []string{"", "relative", "/a\x00b", "oss://bucket/t", "file://host/t", "file:///t?x=1", "file:///100%"} {
		if got, err := Canonical(bad, ""); err == nil {
			t.Errorf("Canonical(%q) = %q, want an error", bad, got)
		}
	}
}

func TestWithin(t *testing.T) {
	for _, c := range []struct {
		root, uri, rest string
		inside          bool
	}{{"/a", "/a", "", true}, {"/a", "/a/b/c", "b/c", true}, {"/", "/a", "a", true}, {"/a", "/ab", "", false}} {
		if rest, inside := Within(c.root, c.uri); inside != c.inside || inside && rest != c.rest {
			t.Errorf("Within(%q, %q) = %q, %v", c.root, c.uri, rest, inside)
		}
	}
}

func TestIdentityChangesOnlyWhenRecreated(t *testing.T) {
	root := tree(t, "d")
	identity := func() string {
		id, err := Open(root).Identity(t.Context(), "d")
		must(t, err)
		return id
	}
	first := identity()
	must(t, os.WriteFile(root+"/d/f", nil, 0o644))
	if identity() != first {
		t.Error("a new file changed the identity")
	}
	time.Sleep(20 * time.Millisecond) // birth times are as coarse as the kernel's tick
	must(t, os.RemoveAll(root+"/d"))
	if _, err := Open(root).Identity(t.Context(), "d"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing directory gave %v", err)
	}
	must(t, os.Mkdir(root+"/d", 0o755))
	if identity() == first {
		t.Error("the recreated directory has the old identity")
	}
}

func TestLockAdmitsOneAtATime(t *testing.T) {
	s := Open(tree(t, "d"))
	held, err := s.Lease(t.Context(), "d")
	must(t, err)
	if _, err := s.Lease(t.Context(), "d"); !errors.Is(err, ErrLocked) {
		t.Fatalf("the second lock gave %v", err)
	}
	must(t, held.Check(t.Context()))
	held.Release()
	if err := held.Check(t.Context()); !held.Exclusive() || !errors.Is(err, ErrLeaseLost) {
		t.Errorf("a released lease gave %v", err)
	}
	held, err = s.Lease(t.Context(), "d")
	must(t, err)
	held.Release()
}

func TestNothingBehindALinkIsListedOrRemoved(t *testing.T) {
	root, ctx := tree(t, "t/d", "outside/sub"), t.Context()
	must(t, os.WriteFile(root+"/outside/sub/f", make([]byte, 9000), 0o644))
	must(t, os.Symlink(root+"/outside", root+"/t/link"))
	must(t, os.Symlink(root+"/outside", root+"/t/d/link"))
	s := Open(root + "/t")
	if s.List(ctx, "link", func(Entry) {}) == nil {
		t.Error("List followed a link")
	}
	if entry, err := s.Stat(ctx, "link"); err != nil || entry.IsDir {
		t.Errorf("Stat of a link = %+v, %v", entry, err)
	}
	if usage, err := s.Usage(ctx, "d"); err != nil || usage.Empty || usage.Bytes >= 9000 {
		t.Errorf("Usage = %+v, %v", usage, err)
	}
	if s.RemoveEmpty(ctx, "d") == nil || s.RemoveTree(ctx, "link/sub") == nil {
		t.Error("removed a directory that is not empty, or one behind a link")
	}
	must(t, s.RemoveTree(ctx, "d"))
	_, err := os.Stat(root + "/outside/sub/f")
	must(t, err)
}
