package store

import (
	"time"

	"golang.org/x/sys/unix"
)

// statTimes returns a file's inode number and its times. It follows no link.
func statTimes(path string) (uint64, Times, error) {
	var st unix.Stat_t
	err := unix.Lstat(path, &st)
	return st.Ino, Times{
		Modified: time.Unix(st.Mtim.Unix()),
		Changed:  time.Unix(st.Ctim.Unix()),
		Born:     time.Unix(st.Btim.Unix()),
	}, err
}
