package parquetfile

import (
	"bytes"
	"encoding/binary"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/lists"
)

// run is consecutive rows of one leaf as a page has them, so that it can be cut and joined without a
// look at each value.
type run struct {
	count, values int // pairs of levels, and those of them that have a value
	// A leaf that is in no list has no reps, and needs no defs if all its pairs have a value.
	reps, defs []uint8

	// The values are indexes into a lookup, or as appendPlain gives them, or both.
	lookup  *lookup
	indexes []int32
	isPlain bool
	plain   []byte
}

// lookup is a dictionary whose values move to that of a columnWriter as they are used, so that none
// outlives its last row.
type lookup struct {
	values *batch.Vector
	moved  []int32 // each value's new index plus 1, or 0
}

func (l *lookup) reset(values *batch.Vector) {
	l.values, l.moved = values, resize(l.moved, values.Len())
	clear(l.moved)
}

// cut moves the first rows, of which r has at least so many, to head.
func (r *run) cut(leaf *node, rows int, head *run) error {
	count := rows
	if leaf.rep > 0 {
		count = startOfRow(r.reps, rows)
	}
	values := count
	if r.values < r.count {
		values = bytes.Count(r.defs[:count], []byte{uint8(leaf.def)})
	}
	head.count, head.values, head.lookup, head.isPlain = count, values, r.lookup, r.isPlain
	r.count, r.values = r.count-count, r.values-values
	head.reps, r.reps = split(r.reps, count)
	head.defs, r.defs = split(r.defs, count)
	head.indexes, r.indexes = split(r.indexes, values)
	size := 0
	if r.isPlain {
		if size = plainSize(leaf, r.plain, values); size > len(r.plain) {
			return errShortPage
		}
	}
	head.plain, r.plain = split(r.plain, size)
	return nil
}

// split takes a slice that is not in use to be empty.
func split[T any](s []T, n int) (head, rest []T) {
	n = min(n, len(s))
	return s[:n], s[n:]
}

// startOfRow returns the position of a row among repetition levels, or their end.
func startOfRow(reps []uint8, row int) int {
	at := 0
	for row > 0 && at < len(reps) { // a row has at least one level, so this passes none too many
		next := min(at+row, len(reps))
		row, at = row-bytes.Count(reps[at:next], []byte{0}), next
	}
	if n := bytes.IndexByte(reps[at:], 0); n >= 0 {
		return at + n
	}
	return len(reps)
}

// plainSize returns the bytes that the first n values take, which are more than there are if some are missing.
func plainSize(leaf *node, plain []byte, n int) (size int) {
	if leaf.physical != format.ByteArray {
		return n * max(leaf.size, 1)
	}
	for range n {
		if size+4 > len(plain) {
			return size + 4
		}
		size += 4 + int(binary.LittleEndian.Uint32(plain[size:]))
	}
	return size
}

// clear empties a run that owns its memory, to take parts of another.
func (r *run) clear(like *run) {
	*r = run{reps: r.reps[:0], defs: r.defs[:0], indexes: r.indexes[:0], plain: r.plain[:0], lookup: like.lookup, isPlain: like.isPlain}
}

func (r *run) add(part *run) {
	r.count, r.values = r.count+part.count, r.values+part.values
	r.reps, r.defs = append(r.reps, part.reps...), append(r.defs, part.defs...)
	r.indexes, r.plain = append(r.indexes, part.indexes...), append(r.plain, part.plain...)
}

func (r *run) hasLevelsOf(other *run) bool {
	return r.count == other.count && r.values == other.values && bytes.Equal(r.reps, other.reps) &&
		(r.values == r.count || bytes.Equal(r.defs, other.defs))
}

// decode returns the values, in the memory of v.
func (r *run) decode(leaf *node, v *batch.Vector) (*batch.Vector, error) {
	if r.lookup != nil {
		return v, gatherValues(v, r.lookup.values, r.indexes)
	}
	v.Reset()
	if v.Type, v.Data = leaf.Type, nil; leaf.physical == format.Boolean { // Data may have been a lookup's
		v.Bools = append(v.Bools, unsafecast.Slice[bool](r.plain)...)
		return v, nil
	}
	size := len(r.plain)
	r.plain, _ = extend(r.plain, padding)
	r.plain = r.plain[:size]
	_, err := leaf.decode(v, r.plain, r.values)
	return v, err
}

// writeRun is write for rows that are encoded already. It leaves the bounds of plain values to the
// caller, and the page open.
func (c *columnWriter) writeRun(r *run, scratch *batch.Vector) error {
	if c.indexing && (r.lookup == nil || c.dictionary.isFull() || !c.renumber(r)) {
		if err := c.stopIndexing(); err != nil {
			return err
		}
	}
	switch {
	case c.indexing:
	case r.isPlain:
		c.plain = append(lists.Grow(c.plain, len(r.plain)), r.plain...)
	default:
		values, err := r.decode(c.leaf, scratch)
		if err != nil {
			return err
		}
		c.plain = appendPlain(c.plain, c.leaf, values)
		c.bounds.add(values)
	}
	if c.leaf.rep > 0 || r.values < r.count {
		c.addLevels(r.reps, r.defs, r.values)
	} else {
		c.count += r.count
	}
	return nil
}

// renumber adds the run's indexes to the open page, unless the dictionary cannot take their values.
func (c *columnWriter) renumber(r *run) bool {
	all, out := extend(c.indexes, len(r.indexes))
	moved := r.lookup.moved
	if len(c.dictionary.keys) == 0 && !r.isPlain {
		c.dictionary.expect(r.lookup.values)
	}
	for i, index := range r.indexes {
		if uint(uint32(index)) >= uint(len(moved)) {
			return false
		}
		if moved[index] == 0 {
			at, ok := c.dictionary.indexRow(r.lookup.values, int(index))
			if !ok {
				return false
			}
			moved[index] = at + 1
		}
		out[i] = moved[index] - 1
	}
	c.indexes, c.dictionary.seen = all, c.dictionary.seen+len(out)
	return true
}
