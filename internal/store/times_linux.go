package store

import (
	"time"

	"golang.org/x/sys/unix"
)

// statTimes returns a file's inode number and its times. It follows no link.
func statTimes(path string) (uint64, Times, error) {
	var st unix.Statx_t
	wanted := unix.STATX_INO | unix.STATX_MTIME | unix.STATX_CTIME | unix.STATX_BTIME
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, wanted, &st)
	moment := func(t unix.StatxTimestamp) time.Time { return time.Unix(t.Sec, int64(t.Nsec)) }
	times := Times{Modified: moment(st.Mtime), Changed: moment(st.Ctime)}
	if st.Mask&unix.STATX_BTIME != 0 {
		times.Born = moment(st.Btime)
	}
	return st.Ino, times, err
}
