package index

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"unsafe"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/spill"
	"github.com/skep-lake/skep/internal/storage"
)

// A run is a hash table that can be read in ranges. Numbers are little-endian or varints.
//
//	run   = 2^Bits blocks, then 2^Bits+1 offsets of 8 bytes, at which the blocks start and end
//	block = the entries whose places start with its number, then a CRC-32C of 4 bytes
//	entry = varint(length of the rest), varint(group number << 2 | state), packed key
//
// A block's checksum starts from its number and the run's seed, so it also vouches for the offsets that
// led to it, and for the file being the one that the manifest means.
const (
	offsetSize   = 8
	checksumSize = 4
	stateBits    = 2
	maxBits      = 28

	// A read costs as much as this many more bytes in another.
	localReadCost  = 8 << 10
	remoteReadCost = 512 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// entry is one without its length. It is never empty.
type entry []byte

// cutEntry returns nil if the block does not start with an entry.
func cutEntry(block []byte) (e entry, rest []byte) {
	size, n := uint64(block[0]), 1
	if size >= 0x80 {
		size, n = binary.Uvarint(block)
	}
	if n <= 0 || size == 0 || size > uint64(len(block)-n) {
		return nil, nil
	}
	return block[n : n+int(size)], block[n+int(size):]
}

func (e entry) state() State { return State(e[0] & (1<<stateBits - 1)) }

func (e entry) parts() (group uint64, state State, key []byte) {
	tag, n := binary.Uvarint(e)
	return tag >> stateBits, e.state(), e[max(n, 0):]
}

// overrides reports whether two entries are of one key and group.
func (e entry) overrides(other entry) bool {
	return e[0]>>stateBits == other[0]>>stateBits && string(e[1:]) == string(other[1:])
}

// runInfo is what the manifest says of a run.
type runInfo struct {
	Name    string // of its file; "" if it has none
	Size    int64
	Entries int64
	Bits    uint8
	Seed    uint32
}

func (r runInfo) offsetsAt() int64 { return r.Size - (1<<r.Bits+1)*offsetSize }

func (r runInfo) blockOf(place uint32) uint32 { return place >> (32 - r.Bits) }

func (r runInfo) checksum(number uint32, entries []byte) uint32 {
	return crc32.Update(r.Seed^number, castagnoli, entries)
}

func (r runInfo) damaged() error { return fmt.Errorf("%w: the run %q is damaged", ErrUnusable, r.Name) }

// span reads a block's two offsets.
func (r runInfo) span(offsets []byte) (start, end uint64, ok bool) {
	start, end = binary.LittleEndian.Uint64(offsets), binary.LittleEndian.Uint64(offsets[offsetSize:])
	return start, end, start <= end && end <= uint64(r.offsetsAt())
}

type run struct {
	runInfo
	data    []byte // all of it, or nil
	memory  spill.Block
	held    int64             // what that takes of the budget
	fetched map[uint32][]byte // else some blocks, if it has been asked for any
}

// heldOf is 0 for a size that goes to a temporary file.
func heldOf(size int64, budget spill.Budget) int64 {
	if size > budget.Bytes {
		return 0
	}
	return size
}

func (r *run) allocate(size int64, budget spill.Budget) (err error) {
	if r.memory, err = spill.NewBlock(int(size/8+1), budget); err == nil {
		r.data, r.held = unsafe.Slice((*byte)(unsafe.Pointer(&r.memory.Words[0])), size), heldOf(size, budget)
	}
	return err
}

func (r *run) free() {
	r.memory.Free()
	r.data, r.held = nil, 0
}

// raw returns a block with its checksum, or nil.
func (r *run) raw(number uint32) []byte {
	if r.data == nil {
		return r.fetched[number]
	}
	if start, end, ok := r.span(r.data[r.offsetsAt()+int64(number)*offsetSize:]); ok {
		return r.data[start:end]
	}
	return nil
}

// block returns the entries of a block.
func (r *run) block(number uint32) ([]byte, error) {
	block := r.raw(number)
	n := len(block) - checksumSize
	if n < 0 || binary.LittleEndian.Uint32(block[n:]) != r.checksum(number, block[:n]) {
		return nil, r.damaged()
	}
	return block[:n], nil
}

// warm touches the blocks of some places, so that the processor waits for all of them at once. The
// result only keeps the compiler from dropping the reads.
//
//go:noinline
func (r *run) warm(places []uint32) (sum byte) {
	const cacheLine = 64
	for _, place := range places {
		block := r.raw(r.blockOf(place))
		for at := 0; at < len(block); at += cacheLine {
			sum += block[at]
		}
	}
	return sum
}

// isWorthLoading holds if reading all of a run beats reading the blocks of some keys. Most writers commit
// once, but one that asks a second time will ask again.
func (r *run) isWorthLoading(files storage.FS, keys int, budget spill.Budget) bool {
	if files.Root().IsLocal() {
		return int64(keys)*localReadCost >= r.Size || r.fetched != nil && r.Size <= budget.Bytes
	}
	return int64(keys)*remoteReadCost >= r.Size || r.fetched != nil
}

func (r *run) withFile(ctx context.Context, files storage.FS, use func(storage.File) error) error {
	file, err := files.Open(ctx, dir+"/"+r.Name)
	if err == nil {
		defer file.Close()
		if file.Size() != r.Size {
			return r.damaged()
		}
		err = use(file)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w: %w", ErrUnusable, err)
	}
	return err
}

// load makes sure that all of the run is at hand.
func (r *run) load(ctx context.Context, files storage.FS, budget spill.Budget) error {
	if r.data != nil {
		return nil
	}
	return r.withFile(ctx, files, func(file storage.File) error {
		err := r.allocate(r.Size, budget)
		if r.fetched = nil; err == nil {
			_, err = file.ReadAt(r.data, 0)
		}
		if err != nil {
			r.free()
		}
		return err
	})
}

// fetch reads the blocks of some places.
func (r *run) fetch(ctx context.Context, files storage.FS, places []uint32) error {
	numbers := make([]uint32, len(places))
	for i, place := range places {
		numbers[i] = r.blockOf(place)
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	return r.withFile(ctx, files, func(file storage.File) error {
		lanes := slices.Collect(slices.Chunk(numbers, len(numbers)/hudi.MaxRequests+1))
		blocks, err := hudi.Each(ctx, lanes, func(_ context.Context, lane []uint32) ([][]byte, error) { return r.readBlocks(file, lane) })
		r.fetched = make(map[uint32][]byte, len(numbers))
		for i, block := range slices.Concat(blocks...) {
			r.fetched[numbers[i]] = block
		}
		return err
	})
}

func (r *run) readBlocks(file storage.File, numbers []uint32) ([][]byte, error) {
	blocks, offsets := make([][]byte, len(numbers)), make([]byte, 2*offsetSize)
	for i, number := range numbers {
		if _, err := file.ReadAt(offsets, r.offsetsAt()+int64(number)*offsetSize); err != nil {
			return nil, err
		}
		start, end, ok := r.span(offsets)
		if !ok {
			return nil, r.damaged()
		}
		blocks[i] = make([]byte, end-start)
		if _, err := file.ReadAt(blocks[i], int64(start)); err != nil {
			return nil, err
		}
	}
	return blocks, nil
}
