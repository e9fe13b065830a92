package parquetfile

import (
	"bytes"
	"hash/maphash"
	"math/bits"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/lists"
)

// A dictionary is given up when it outgrows the processor's cache, or when a fair sample of the values
// has next to no repeats.
const (
	maxDictionaryValues = 1 << 16
	maxDictionaryBytes  = 1 << 20
	dictionarySample    = 1024
	maxDistinctShare    = 0.98
)

// dictionary numbers the distinct values of a column chunk.
type dictionary struct {
	// values holds them in order, and keys a word for each: a number's bits, or a hash of text.
	values batch.Vector
	keys   []uint64
	// slots is an open-addressed table of positions in keys, counted from 1.
	slots []int32
	shift uint
	seen  int
}

func (d *dictionary) reset(leaf *node) {
	d.values.Reset()
	d.values.Type, d.keys, d.seen = leaf.Type, d.keys[:0], 0
	d.rehash(64)
}

func (d *dictionary) rehash(size int) {
	d.slots, d.shift = resize(d.slots, size), uint(bits.LeadingZeros64(uint64(size-1)))
	clear(d.slots)
	for i, key := range d.keys {
		*d.find(key) = int32(i + 1)
	}
}

// expect makes room in an empty dictionary for the values of another.
func (d *dictionary) expect(like *batch.Vector) {
	v := &d.values
	v.Ints, v.Floats = lists.Grow(v.Ints, len(like.Ints)), lists.Grow(v.Floats, len(like.Floats))
	v.Spans, v.Data = lists.Grow(v.Spans, len(like.Spans)), lists.Grow(v.Data, len(like.Data))
	d.keys = lists.Grow(d.keys, like.Len())
	d.rehash(max(len(d.slots), 4<<bits.Len(uint(min(like.Len(), maxDictionaryValues-1)))))
}

// find returns the slot that has a key, or the empty one where it belongs. Fibonacci hashing spreads a
// run of numbers with hardly a collision.
func (d *dictionary) find(key uint64) *int32 {
	for i := key * 0x9E3779B97F4A7C15 >> (d.shift % 64); ; i = (i + 1) & uint64(len(d.slots)-1) {
		if slot := &d.slots[i]; *slot == 0 || d.keys[*slot-1] == key {
			return slot
		}
	}
}

// insert puts a key in its empty slot and returns its index.
func (d *dictionary) insert(slot *int32, key uint64) int32 {
	d.keys = append(lists.Grow(d.keys, 1), key)
	*slot = int32(len(d.keys))
	if len(d.keys) > len(d.slots)/4 && len(d.keys) <= maxDictionaryValues || len(d.keys) > len(d.slots)/2 {
		d.rehash(4 * len(d.slots))
	}
	return int32(len(d.keys) - 1)
}

// pays reports whether the dictionary is worth keeping on with.
func (d *dictionary) pays() bool {
	return !d.isFull() && (d.seen < dictionarySample || float64(len(d.keys)) <= maxDistinctShare*float64(d.seen))
}

func (d *dictionary) isFull() bool {
	return len(d.keys) > maxDictionaryValues || len(d.values.Data) > maxDictionaryBytes
}

// indexRow is index for one slot, which does not count as seen.
func (d *dictionary) indexRow(v *batch.Vector, row int) (int32, bool) {
	if len(v.Spans) > 0 {
		return d.indexValue(v.Data, v.Spans[row])
	}
	var out [1]int32
	d.indexNumbers(out[:], v, row)
	return out[0], true
}

// index writes to out the index of each slot of a vector. It fails only if two texts have one hash.
func (d *dictionary) index(out []int32, v *batch.Vector) bool {
	d.seen += len(out)
	if batch.LayoutOf(v.Type) == batch.BytesLayout {
		return d.indexBytes(out, v)
	}
	d.indexNumbers(out, v, 0)
	return true
}

func (d *dictionary) indexNumbers(out []int32, v *batch.Vector, from int) {
	if known := len(d.keys); len(v.Floats) > 0 {
		d.indexWords(out, unsafecast.Slice[uint64](v.Floats[from:from+len(out)]))
		d.values.Floats = append(lists.Grow(d.values.Floats, len(d.keys)-known), unsafecast.Slice[float64](d.keys[known:])...)
	} else {
		d.indexWords(out, unsafecast.Slice[uint64](v.Ints[from:from+len(out)]))
		d.values.Ints = append(lists.Grow(d.values.Ints, len(d.keys)-known), unsafecast.Slice[int64](d.keys[known:])...)
	}
}

func (d *dictionary) indexWords(out []int32, words []uint64) {
	out = out[:len(words)]
	for i, word := range words {
		if slot := d.find(word); *slot != 0 {
			out[i] = *slot - 1
		} else {
			out[i] = d.insert(slot, word)
		}
	}
}

var textSeed = maphash.MakeSeed()

func (d *dictionary) indexBytes(out []int32, v *batch.Vector) bool {
	// Constants, and values that came out of a dictionary, repeat their spans, and need not be hashed again.
	var recent [256]struct {
		span     batch.Span
		position int32
	}
	out = out[:len(v.Spans)]
	for i, span := range v.Spans {
		memo := &recent[uint8(span.Start)]
		if memo.span != span || memo.position == 0 {
			index, ok := d.indexValue(v.Data, span)
			if !ok {
				return false
			}
			memo.span, memo.position = span, index+1
		}
		out[i] = memo.position - 1
	}
	return true
}

func (d *dictionary) indexValue(data []byte, span batch.Span) (int32, bool) {
	// A short value and its length are their own key. A bit that no such length has marks a hash.
	value := data[span.Start:span.End]
	isShort := len(value) < 8
	var key uint64
	if isShort {
		key = bits.RotateLeft64(prefixOf(data, span)|uint64(len(value)), 8)
	} else {
		key = maphash.Bytes(textSeed, value) | 8<<8
	}
	slot := d.find(key)
	if *slot == 0 {
		d.values.Data, d.values.Spans = lists.Grow(d.values.Data, len(value)), lists.Grow(d.values.Spans, 1)
		d.values.AppendBytes(value)
		return d.insert(slot, key), true
	}
	return *slot - 1, isShort || bytes.Equal(d.values.Bytes(int(*slot-1)), value)
}
