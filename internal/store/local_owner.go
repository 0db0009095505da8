package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// writtenDirs are the parts of a table in which upkeep adds or removes files.
var writtenDirs = []string{"_versions", "_transactions", "_indices", "_deletions", "_blobs", "data"}

// umask is read before any goroutine can make a file, as reading it changes it.
var umask = func() int {
	mask := unix.Umask(0o022)
	unix.Umask(mask)
	return mask
}()

// Writable says why we cannot change a table, and how to mend that. If creating
// is set, it also requires that the table's owner could use what we add.
func Writable(s Store, creating bool) error {
	l, ok := s.(local)
	if !ok {
		return nil
	}
	var owner unix.Stat_t
	if err := unix.Stat(l.path("_versions"), &owner); err != nil {
		return nil //nolint:nilerr // the table is gone, which the next read reports
	}
	share := fmt.Sprintf("run lancekeeper as the table's owner (uid %d), "+
		"or share the table through a group of both users: chgrp -R, chmod -R g+rwX, chmod g+s on its directories, "+
		"and umask 002", owner.Uid)
	foreign := creating && int(owner.Uid) != os.Geteuid()
	if foreign && os.Geteuid() == 0 && umask&0o005 != 0 {
		return fmt.Errorf("with umask %03o the table's owner could not read new files until they are handed over; "+
			"use umask 022, or run lancekeeper as uid %d", umask, owner.Uid)
	}
	for _, name := range append([]string{""}, writtenDirs...) {
		err := unix.Faccessat(unix.AT_FDCWD, l.path(name), unix.W_OK|unix.X_OK, unix.AT_EACCESS)
		switch {
		case errors.Is(err, unix.ENOENT):
		case errors.Is(err, unix.EROFS):
			return fmt.Errorf("%s is on a read-only mount; under systemd, add it to ReadWritePaths", l.path(name))
		case err != nil:
			return fmt.Errorf("cannot write to %s (%w); %s", l.path(name), err, share)
		case foreign && os.Geteuid() != 0 && !passesOnAccess(l.path(name), owner.Uid):
			return fmt.Errorf("the table's owner could not remove what we would add to %s; %s", l.path(name), share)
		}
	}
	return nil
}

// passesOnAccess reports whether uid has full use of a directory that we make in dir.
func passesOnAccess(dir string, uid uint32) bool {
	var st unix.Stat_t
	if unix.Stat(dir, &st) != nil || st.Mode&unix.S_ISVTX != 0 && st.Uid != uid {
		return false
	}
	gid := uint32(os.Getegid())
	if st.Mode&unix.S_ISGID != 0 {
		gid = st.Gid
	}
	// A default ACL takes the place of the umask. It has a 4-byte header, and
	// entries of a tag, permissions and an id.
	const namedUser, owningGroup, namedGroup, rwx = 2, 4, 8, 7
	acl := make([]byte, 4096)
	size, err := unix.Getxattr(dir, "system.posix_acl_default", acl)
	if err != nil || size <= 4 {
		return umask == 0 || umask&0o070 == 0 && inGroup(uid, gid, st.Gid)
	}
	for entry := range slices.Chunk(acl[4:size-(size-4)%8], 8) {
		tag := binary.LittleEndian.Uint16(entry)
		id := binary.LittleEndian.Uint32(entry[4:])
		if entry[2] != rwx {
			continue
		}
		if tag == namedUser && id == uid || tag == owningGroup && inGroup(uid, gid, st.Gid) || tag == namedGroup && inGroup(uid, id, id) {
			return true
		}
	}
	return false
}

// inGroup takes a user whom this host does not list, such as one in a
// container, to be in the group that the table has.
func inGroup(uid, gid, tableGroup uint32) bool {
	account, err := user.LookupId(strconv.Itoa(int(uid)))
	if err != nil {
		return gid == tableGroup
	}
	groups, _ := account.GroupIds()
	return uid == 0 || slices.Contains(groups, strconv.Itoa(int(gid)))
}

// HandOver gives the table's owner what root has made in it since a time.
func HandOver(s Store, since time.Time) error {
	l, ok := s.(local)
	if !ok {
		return nil
	}
	owner, foreign := l.foreignOwner()
	if !foreign {
		return nil
	}
	// The owner controls these directories, and must not be able to steer root
	// to a file elsewhere by a link of either kind.
	root, err := os.OpenRoot(string(l))
	if err != nil {
		return err
	}
	defer root.Close()
	for _, dir := range writtenDirs {
		err = errors.Join(err, fs.WalkDir(root.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
			var info fs.FileInfo
			if err == nil {
				info, err = entry.Info()
			}
			if err == nil && ours(info) && info.ModTime().After(since.Add(-2*time.Second)) {
				err = handOver(root, name, owner)
			}
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		}))
	}
	return err
}

func ours(info fs.FileInfo) bool {
	st := info.Sys().(*syscall.Stat_t)
	return st.Uid == 0 && (info.IsDir() || info.Mode().IsRegular() && st.Nlink == 1)
}

// handOver judges the file again once it is open, as its name can be swapped.
func handOver(root *os.Root, name string, owner unix.Stat_t) error {
	f, err := root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !ours(info) {
		return err
	}
	// Others in the owner's group may write the table too.
	groupWrites := fs.FileMode(owner.Mode & 0o020)
	if groupWrites != 0 && info.IsDir() {
		err = f.Chmod(info.Mode() | groupWrites)
	}
	return errors.Join(err, f.Chown(int(owner.Uid), int(owner.Gid)))
}
