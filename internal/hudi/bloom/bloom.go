// Package bloom builds and reads the filter of record keys in a base file's footer, by which Hudi's
// bloom index finds the file that holds a key.
//
// The footer has it in base64, with integers of four bytes, big-endian:
//
//	SIMPLE      -1, hash count, byte 1, bit count, bits
//	DYNAMIC_V0  -1, hash count, byte 1, bit count, keys per part, keys in the last, n, n SIMPLE parts
package bloom

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
)

// The footer keys, and the type of filter that a Builder gives.
const (
	FilterKey = "org.apache.hudi.bloomfilter"
	TypeKey   = "hoodie_bloom_filter_type_code"
	Type      = "DYNAMIC_V0"
)

// A part gives 1 false hit in 16,000, which costs a look at one file's keys. Hudi's own 30 hashes a key
// would take longer than encoding the row.
const (
	keysPerPart = 1 << 18
	bitsPerKey  = 32
	hashCount   = 5
	minBits     = 1024
)

// EncodedBytesPerKey is about what a key adds to a footer.
const EncodedBytesPerKey = bitsPerKey / 6

const (
	headerSize    = 13
	formatVersion = math.MaxUint32
	murmurHash    = 1
	maxHashCount  = 256
)

var errCorrupt = errors.New("the bloom filter is corrupt")

// Builder makes a filter whose size fits its keys, however many they turn out to be.
type Builder struct {
	hashes []uint32 // of the keys that are in no part yet
	parts  [][]byte
	pair   [2]mixedKey
	odd    bool // pair[0] waits for a second key
}

// Add puts a key in the set.
func (b *Builder) Add(key []byte) {
	if b.odd = !b.odd; b.odd {
		b.pair[0].set(key)
		return
	}
	// Each hash is the seed of the next, so one key alone would leave the processor waiting.
	b.pair[1].set(key)
	if len(b.hashes) == cap(b.hashes) { // append's small steps would touch five times the memory
		b.hashes = append(make([]uint32, 0, min(max(4*len(b.hashes), 256*hashCount), keysPerPart*hashCount)), b.hashes...)
	}
	var first, second uint32
	for range hashCount {
		first, second = b.pair[0].hash(first), b.pair[1].hash(second)
		b.hashes = append(b.hashes, first, second)
	}
	if len(b.hashes) == keysPerPart*hashCount {
		b.endPart()
	}
}

func (b *Builder) endPart() {
	size := uint32(max(minBits, len(b.hashes)/hashCount*bitsPerKey))
	part := make([]byte, headerSize+size/8)
	bits := part[len(appendHeader(part[:0], size)):]
	for _, hash := range b.hashes {
		bit := bitOf(hash, size)
		bits[bit/8] |= 1 << (bit % 8)
	}
	b.hashes, b.parts = b.hashes[:0], append(b.parts, part)
}

func appendHeader(dst []byte, size uint32) []byte {
	dst = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(dst, formatVersion), hashCount)
	return binary.BigEndian.AppendUint32(append(dst, murmurHash), size)
}

// Encode ends the building and returns the value of FilterKey.
func (b *Builder) Encode() string {
	for i, hash := 0, uint32(0); b.odd && i < hashCount; i++ {
		hash = b.pair[0].hash(hash)
		b.hashes = append(b.hashes, hash)
	}
	if len(b.hashes) > 0 || len(b.parts) == 0 {
		b.endPart()
	}
	data := appendHeader(nil, keysPerPart*bitsPerKey)
	for _, n := range []uint32{keysPerPart, keysPerPart, uint32(len(b.parts))} {
		data = binary.BigEndian.AppendUint32(data, n)
	}
	size := len(data)
	for _, part := range b.parts {
		size += len(part)
	}
	var text strings.Builder
	text.Grow(base64.StdEncoding.EncodedLen(size))
	out := base64.NewEncoder(base64.StdEncoding, &text)
	for _, part := range slices.Insert(b.parts, 0, data) {
		_, _ = out.Write(part) // a Builder cannot fail
	}
	_ = out.Close()
	return text.String()
}

// bitOf is Java's Math.abs(hash % size), without a branch on the sign.
func bitOf(hash, size uint32) uint32 {
	sign := uint32(int32(hash) >> 31)
	return ((hash ^ sign) - sign) % size
}

// Filter is a set of keys that may also claim a few others. It is not for concurrent use.
type Filter struct {
	parts []part
	key   mixedKey
}

type part struct {
	hashes int
	size   uint32 // in bits
	bits   []byte
}

// Decode returns the filter in a footer.
func Decode(footer map[string]string) (*Filter, error) {
	data, err := base64.StdEncoding.DecodeString(footer[FilterKey])
	if footer[TypeKey] == Type {
		data = data[min(len(data), headerSize+12):]
	}
	if err != nil || len(data) == 0 {
		return nil, errCorrupt
	}
	f := &Filter{}
	for len(data) > 0 {
		if len(data) < headerSize || binary.BigEndian.Uint32(data) != formatVersion || data[8] != murmurHash {
			return nil, errCorrupt
		}
		p := part{hashes: int(binary.BigEndian.Uint32(data[4:])), size: binary.BigEndian.Uint32(data[9:])}
		end := headerSize + (int(p.size)+7)/8
		if p.size == 0 || p.hashes > maxHashCount || end > len(data) {
			return nil, errCorrupt
		}
		p.bits, data = data[headerSize:end], data[end:]
		f.parts = append(f.parts, p)
	}
	return f, nil
}

// MayContain is false only for a key that is not in the set.
func (f *Filter) MayContain(key []byte) bool {
	f.key.set(key)
	return slices.ContainsFunc(f.parts, func(p part) bool {
		var hash uint32
		for range p.hashes {
			hash = f.key.hash(hash)
			if bit := bitOf(hash, p.size); p.bits[bit/8]&(1<<(bit%8)) == 0 {
				return false
			}
		}
		return true
	})
}
