// Package spill moves data that outgrows a memory budget into temporary files. The files are mapped
// back, so the code that uses the data need not know, and have no name, so a crash leaves none behind.
package spill

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// smallBlock is the size below which a mapping costs more than it saves.
const smallBlock = 1 << 20

// Budget says when and where data spills.
type Budget struct {
	Bytes int64
	Dir   string // the system's temporary folder if empty
}

// Block is zeroed memory that the garbage collector neither scans nor doubles. It must be freed.
type Block struct {
	Words   []uint64
	mapping []byte
}

// NewBlock returns a block of n words, which is backed by a file if it exceeds the budget.
func NewBlock(n int, budget Budget) (Block, error) {
	size := 8 * n
	var mapping []byte
	var err error
	switch {
	case int64(size) > budget.Bytes:
		mapping, err = mapZeros(size, budget.Dir)
	case size < smallBlock:
		return Block{Words: make([]uint64, n)}, nil
	default:
		mapping, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
		preferHugePages(mapping)
	}
	if err != nil {
		return Block{}, fmt.Errorf("get %d bytes of working space: %w", size, err)
	}
	return Block{Words: cast[uint64](mapping), mapping: mapping}, nil
}

// mapZeros really writes the zeros, so that a full disk is an error here and not a fault later.
func mapZeros(size int, dir string) ([]byte, error) {
	file, err := CreateUnnamed(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	zeros := make([]byte, min(size, smallBlock))
	for left := size; left > 0; left -= len(zeros) {
		if _, err := file.Write(zeros); err != nil {
			return nil, err
		}
	}
	return unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

// Free gives the memory back.
func (b *Block) Free() {
	if b.mapping != nil {
		_ = unix.Munmap(b.mapping) // fails only for what is not a mapping
	}
	*b = Block{}
}

// CreateUnnamed returns a temporary file that is gone once it is closed.
func CreateUnnamed(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "skep-spill-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// cast views the memory of a slice as another type. Neither type may hold pointers.
func cast[To, From any](values []From) []To {
	size := uintptr(len(values)) * unsafe.Sizeof(*new(From))
	if size < unsafe.Sizeof(*new(To)) {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(&values[0])), size/unsafe.Sizeof(*new(To)))
}
