package index

import (
	"bytes"
	"hash/maphash"

	"github.com/cespare/xxhash/v2"

	"github.com/skep-lake/skep/catalog/batch"
)

var hashSeed = maphash.MakeSeed()

// Scope says where a key is unique.
type Scope struct{ Global bool }

// Hashes appends a hash of each key in a partition, which is the same for keys that stand for one row.
// It differs from process to process.
func (s Scope) Hashes(dst []uint64, partition string, keys *batch.Vector) []uint64 {
	var salt uint64
	if !s.Global {
		salt = maphash.String(hashSeed, partition)
	}
	for row := range keys.Spans {
		dst = append(dst, maphash.Bytes(hashSeed, keys.Bytes(row))^salt)
	}
	return dst
}

// salt spreads the rows that have one key in many partitions.
func (s Scope) salt(partition string) uint32 {
	if s.Global {
		return 0
	}
	return uint32(xxhash.Sum64String(partition))
}

// placeOf is the hash that orders a run. It only says where to look: keys are compared whole.
func placeOf(packed []byte, salt uint32) uint32 { return uint32(xxhash.Sum64(packed)) ^ salt }

// labels are what precedes each value in a key such as "a:1,b:2".
type labels [][]byte

func newLabels(fields []string) (l labels) {
	separator := ""
	for _, field := range fields {
		l, separator = append(l, []byte(separator+field+":")), ","
	}
	return l
}

// pack appends a key without its labels, which are most of it. No two keys give the same bytes: they
// are a 1, each value but the last behind its length, and the last; or else a 0 and the key as it is.
func (l labels) pack(dst, key []byte) []byte {
	if len(l) == 0 || !bytes.HasPrefix(key, l[0]) {
		return append(append(dst, 0), key...)
	}
	start, rest := len(dst), key[len(l[0]):]
	dst = append(dst, 1)
	for _, label := range l[1:] {
		n := bytes.Index(rest, label)
		if n < 0 || n > 0xff {
			return append(append(dst[:start], 0), key...)
		}
		dst, rest = append(append(dst, byte(n)), rest[:n]...), rest[n+len(label):]
	}
	return append(dst, rest...)
}

// packedKeys are keys as the index holds them.
type packedKeys struct {
	data   []byte
	ends   []int
	places []uint32
}

func (p *packedKeys) fill(l labels, salt uint32, keys *batch.Vector) {
	p.data, p.ends, p.places = p.data[:0], append(p.ends[:0], 0), p.places[:0]
	for row := range keys.Spans {
		p.data = l.pack(p.data, keys.Bytes(row))
		p.ends = append(p.ends, len(p.data))
		p.places = append(p.places, placeOf(p.at(row), salt))
	}
}

func (p *packedKeys) at(row int) []byte { return p.data[p.ends[row]:p.ends[row+1]] }
