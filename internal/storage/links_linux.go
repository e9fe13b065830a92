package storage

import "golang.org/x/sys/unix"

// searchOnly opens a directory that may be entered but not listed, as other users' homes often are.
const searchOnly = unix.O_PATH
