package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// Write goes through the open table directory, so it never makes a dropped table's again.
func (l local) Write(ctx context.Context, name string, data []byte) error {
	err := Writable(l, true)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(string(l))
	if err != nil {
		return err
	}
	defer root.Close()
	err = root.Mkdir(path.Dir(name), 0o777)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	staged := name + ".tmp"
	err = root.WriteFile(staged, data, 0o666)
	if err == nil {
		err = l.giveToOwner(root, path.Dir(name), staged)
	}
	if err == nil {
		_, err = Sync(ctx, l, []string{staged})
	}
	if err == nil {
		err = root.Rename(staged, name)
	}
	if err != nil {
		_ = root.Remove(staged)
		return err
	}
	_, err = Sync(ctx, l, []string{name})
	return err
}

func (l local) giveToOwner(root *os.Root, names ...string) error {
	owner, foreign := l.foreignOwner()
	if !foreign {
		return nil
	}
	var err error
	for _, name := range names {
		err = errors.Join(err, handOver(root, name, owner))
	}
	return err
}

// foreignOwner returns the table's owner if we are root and it is not.
func (l local) foreignOwner() (owner unix.Stat_t, foreign bool) {
	if os.Geteuid() != 0 {
		return owner, false
	}
	err := unix.Lstat(l.path("_versions"), &owner)
	return owner, err == nil && owner.Uid != 0
}

func (l local) Remove(_ context.Context, name string) error {
	root, err := os.OpenRoot(string(l))
	if err != nil {
		return err
	}
	defer root.Close()
	err = root.Remove(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// descriptors is where Linux offers each open file under a path.
const descriptors = "/proc/self/fd"

// Pin opens a table's directory for a process to work in by its descriptor. What
// that process writes then follows the directory through a rename, and fails
// once it is removed. Pin gives nil where that cannot be done.
func Pin(s Store) *os.File {
	l, ok := s.(local)
	if !ok || unix.Access(descriptors, unix.X_OK) != nil {
		return nil
	}
	dir, _ := openDir(string(l)) // the job meets the same error
	return dir
}
