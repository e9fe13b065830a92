package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback is only a hint. It waits for no write, so it takes no error away from the fsync that follows.
func startWriteback(file *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}
