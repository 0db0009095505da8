package store

import "golang.org/x/sys/unix"

// openToSearch opens a directory only to look names up in it.
const openToSearch = unix.O_PATH
