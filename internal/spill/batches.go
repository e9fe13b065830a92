package spill

import (
	"bufio"
	"fmt"
	"iter"
	"os"

	"golang.org/x/sys/unix"

	"github.com/skep-lake/skep/catalog/batch"
)

// alignment suits every type that a vector holds.
const alignment = 8

// File holds copies of batches.
type File struct {
	// Batches are read-only, and must not be touched after Close.
	Batches []*batch.Batch
	mapping []byte
	ends    []int
}

// Write copies batches, which hold at least one row between them, to a temporary file in dir. Each may
// take the memory of the one before.
func Write(dir string, batches iter.Seq[*batch.Batch]) (*File, error) {
	f, err := write(dir, batches)
	if err != nil {
		return nil, fmt.Errorf("spill rows to a temporary file: %w", err)
	}
	return f, nil
}

func write(dir string, batches iter.Seq[*batch.Batch]) (*File, error) {
	file, err := CreateUnnamed(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	f, out, size := &File{}, bufio.NewWriterSize(file, 64<<10), 0
	var padding [alignment]byte
	var sizes []int // of all slices
	for b := range batches {
		hollow := relocate(b.Columns, func(data []byte) []byte {
			_, _ = out.Write(data) // Flush reports errors
			_, _ = out.Write(padding[:padded(len(data))-len(data)])
			size, sizes = size+padded(len(data)), append(sizes, len(data))
			return nil
		})
		f.Batches, f.ends = append(f.Batches, &batch.Batch{Schema: b.Schema, Columns: hollow}), append(f.ends, size)
	}
	if err := out.Flush(); err != nil {
		return nil, err
	}
	if f.mapping, err = unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return nil, err
	}
	rest := f.mapping
	for _, b := range f.Batches {
		b.Columns = relocate(b.Columns, func([]byte) (mapped []byte) {
			mapped, rest, sizes = rest[:sizes[0]], rest[padded(sizes[0]):], sizes[1:]
			return mapped
		})
	}
	return f, nil
}

// NewBatch returns an empty batch with room for a little more than some times the rows of another. To
// grow there by steps would allocate five times as much.
func NewBatch(like *batch.Batch, times float64) *batch.Batch {
	b := &batch.Batch{Schema: like.Schema, Columns: relocate(like.Columns, func(data []byte) []byte {
		return cast[byte](make([]uint64, int(float64(len(data))*times*9/8)/alignment))
	})}
	b.Reset()
	return b
}

func padded(size int) int { return (size + alignment - 1) / alignment * alignment }

// relocate returns vectors whose slices are what move makes of the bytes of the given ones.
func relocate(vectors []*batch.Vector, move func([]byte) []byte) []*batch.Vector {
	var moved []*batch.Vector
	for _, v := range vectors {
		moved = append(moved, &batch.Vector{
			Type: v.Type, Nulls: through(move, v.Nulls), Bools: through(move, v.Bools), Ints: through(move, v.Ints),
			Wide: through(move, v.Wide), Floats: through(move, v.Floats), Spans: through(move, v.Spans),
			Data: through(move, v.Data), Children: relocate(v.Children, move),
		})
	}
	return moved
}

func through[T any](move func([]byte) []byte, values []T) []T {
	return cast[T](move(cast[byte](values)))
}

// Evict takes the pages of the ith batch out of this process's memory. They come back when read.
func (f *File) Evict(i int) {
	start := 0
	if i > 0 {
		start = f.ends[i-1] / os.Getpagesize() * os.Getpagesize()
	}
	_ = unix.Madvise(f.mapping[start:f.ends[i]], unix.MADV_DONTNEED) // only advice
}

// Close deletes the file.
func (f *File) Close() {
	_ = unix.Munmap(f.mapping) // fails only for what is not a mapping
	*f = File{}
}
