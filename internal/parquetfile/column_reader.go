package parquetfile

import (
	"fmt"
	"slices"
	"sync"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/lists"
)

// stride is how many values are decoded at a time, few enough that they stay in the processor's cache.
const stride = 4096

// columnReader reads one leaf into vectors.
type columnReader struct {
	pageReader
	// lookupAt is where the dictionary's bytes were copied to in the vector being filled, or -1.
	lookupAt int
	// rowReps and rowDefs are the levels of the rows just read, if the leaf is nested.
	rowReps, rowDefs []int32
	// ahead is repetition levels of this page that were decoded while looking for the end of a row.
	ahead, aheadBuf []int32
	scratch         []int32
}

var columnReaders = sync.Pool{New: func() any { return new(columnReader) }}

var errBatchTooLarge = fmt.Errorf("the rows of one batch hold more than %d values or %d bytes", maxValues, maxVectorData)

func (c *columnReader) open(s *source, chunk *chunk) {
	c.pageReader.open(s, chunk)
	c.ahead, c.rowDefs = nil, c.rowDefs[:0]
}

// readFlat fills an empty vector with rows of a leaf that is a column by itself.
func (c *columnReader) readFlat(v *batch.Vector, rows int) error {
	c.lookupAt = -1
	for rows > 0 {
		if err := c.nextPage(); err != nil {
			return err
		}
		n, err := c.appendFlat(v, min(rows, c.left, stride))
		if err != nil {
			return err
		}
		rows -= n
		c.left -= n
	}
	return nil
}

// appendFlat appends at most n rows of this page and returns how many.
func (c *columnReader) appendFlat(v *batch.Vector, n int) (int, error) {
	if c.leaf.def == 0 {
		return n, c.appendValues(v, n)
	}
	present, err := c.defs.skipRepeats(c.leaf.def, n)
	if err != nil {
		return 0, err
	}
	if present > 0 {
		return present, c.appendValues(v, present)
	}
	c.rowDefs = resize(c.rowDefs, n)
	if err := c.defs.read(c.rowDefs); err != nil {
		return 0, err
	}
	return n, c.appendRows(v, c.rowDefs)
}

// readNested fills an empty vector with the leaf's part of some rows, and keeps their levels.
func (c *columnReader) readNested(v *batch.Vector, rows int) error {
	c.lookupAt = -1
	c.rowReps, c.rowDefs = c.rowReps[:0], c.rowDefs[:0]
	// A row may go on in the next page, so only the start of another shows that it has ended.
	for rows > 0 || (c.leaf.rep > 0 && (c.left > 0 || c.later > 0)) {
		if err := c.nextPage(); err != nil {
			return err
		}
		n, started, err := c.takeReps(rows)
		if err != nil || n == 0 {
			return err
		}
		if len(c.rowReps) > maxValues {
			return errBatchTooLarge
		}
		rows -= started
		c.left -= n
		var defs []int32
		c.rowDefs, defs = extend(c.rowDefs, n)
		if c.leaf.def == 0 {
			clear(defs)
		} else if err := c.defs.read(defs); err != nil {
			return err
		}
		if err := c.appendRows(v, defs); err != nil {
			return err
		}
	}
	return nil
}

// takeReps moves n repetition levels of this page to rowReps. They start no more than the given rows.
func (c *columnReader) takeReps(rows int) (n, started int, err error) {
	if c.leaf.rep == 0 {
		n = min(rows, c.left, stride)
		c.rowReps = append(c.rowReps, make([]int32, n)...)
		return n, n, nil
	}
	if len(c.ahead) == 0 {
		c.aheadBuf = resize(c.aheadBuf, min(c.left, stride))
		c.ahead = c.aheadBuf
		if err := c.reps.read(c.ahead); err != nil {
			return 0, 0, err
		}
	}
	if len(c.rowReps) == 0 && c.ahead[0] != 0 {
		return 0, 0, errLevels
	}
	for _, rep := range c.ahead {
		next := started + boolToInt(rep == 0)
		if next > rows {
			break
		}
		n, started = n+1, next
	}
	c.rowReps = append(lists.Grow(c.rowReps, n), c.ahead[:n]...)
	c.ahead = c.ahead[n:]
	return n, started, nil
}

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

// appendRows appends a value or a null for each definition level that stands for a row of the leaf.
func (c *columnReader) appendRows(v *batch.Vector, defs []int32) error {
	base, marked := v.Len(), len(v.Nulls)
	rows, present := 0, 0
	for _, def := range defs {
		present += boolToInt(def >= c.leaf.def)
		rows += boolToInt(def >= c.leaf.rowDef)
	}
	if err := c.appendValues(v, present); err != nil || present == rows {
		return err
	}
	v.Nulls, _ = extend(v.Nulls, base+rows+1-marked)
	clear(v.Nulls[marked:base])
	nulls, at := v.Nulls[base:], 0
	for _, def := range defs {
		nulls[at] = def < c.leaf.def
		at += boolToInt(def >= c.leaf.rowDef)
	}
	v.Nulls, nulls = v.Nulls[:base+rows], nulls[:rows]
	switch batch.LayoutOf(v.Type) {
	case batch.BoolLayout:
		v.Bools = spread(v.Bools, present, nulls)
	case batch.IntLayout:
		v.Ints = spread(v.Ints, present, nulls)
	case batch.WideLayout:
		v.Wide = spread(v.Wide, present, nulls)
	case batch.FloatLayout:
		v.Floats = spread(v.Floats, present, nulls)
	default:
		v.Spans = spread(v.Spans, present, nulls)
	}
	return nil
}

// spread moves the last n values apart, to give each null among them a slot of zero.
func spread[T any](values []T, n int, nulls []bool) []T {
	values, _ = extend(values, len(nulls)-n)
	rows := values[len(values)-len(nulls):]
	var choice [2]T // indexing it spares a branch that cannot be predicted
	for i, null := range slices.Backward(nulls) {
		present := boolToInt(!null)
		n -= present
		choice[1] = rows[n]
		rows[i] = choice[present]
	}
	return values
}

// appendValues appends the next n values of this page.
func (c *columnReader) appendValues(v *batch.Vector, n int) (err error) {
	switch {
	case n == 0:
		return nil
	case len(v.Data) > maxVectorData:
		return errBatchTooLarge
	case c.indexed == nil:
		c.plain, err = c.leaf.decode(v, c.plain, n)
		return err
	}
	c.scratch = resize(c.scratch, n)
	if err := c.indexes.read(c.scratch); err != nil {
		return err
	}
	switch from := c.indexed; batch.LayoutOf(v.Type) {
	case batch.BoolLayout:
		v.Bools, err = gather(v.Bools, from.Bools, c.scratch)
	case batch.IntLayout:
		v.Ints, err = gather(v.Ints, from.Ints, c.scratch)
	case batch.WideLayout:
		v.Wide, err = gather(v.Wide, from.Wide, c.scratch)
	case batch.FloatLayout:
		v.Floats, err = gather(v.Floats, from.Floats, c.scratch)
	default:
		if v.Spans, err = gather(v.Spans, from.Spans, c.scratch); err == nil {
			c.adoptBytes(v, v.Spans[len(v.Spans)-n:])
		}
	}
	return err
}

var errIndex = corrupt("an index is outside its dictionary")

func gather[T any](dst, from []T, indexes []int32) ([]T, error) {
	dst, out := extend(dst, len(indexes))
	out = out[:len(indexes)]
	for i, index := range indexes {
		if uint(uint32(index)) >= uint(len(from)) {
			return dst, errIndex
		}
		out[i] = from[uint32(index)]
	}
	return dst, nil
}

// adoptBytes points spans of the dictionary at copies in v: of the whole dictionary, or of each value
// if that is less to copy.
func (c *columnReader) adoptBytes(v *batch.Vector, spans []batch.Span) {
	from := c.lookup.Data
	if c.lookupAt < 0 {
		const cheapPerValue = 32
		if len(from) > cheapPerValue*len(spans) {
			if size := spanBytes(spans); size < len(from) {
				copySpans(v, spans, from, size)
				return
			}
		}
		c.lookupAt = len(v.Data)
		v.Data = append(v.Data, from...)
	}
	if shift := uint32(c.lookupAt); shift > 0 {
		for i := range spans {
			spans[i].Start += shift
			spans[i].End += shift
		}
	}
}

func spanBytes(spans []batch.Span) (size int) {
	for _, span := range spans {
		size += int(span.End - span.Start)
	}
	return size
}

func copySpans(v *batch.Vector, spans []batch.Span, from []byte, size int) {
	at := len(v.Data)
	data, _ := extend(v.Data, size+padding)
	for i, span := range spans {
		copyValue(data[at:], from, int(span.Start), int(span.End))
		end := at + int(span.End-span.Start)
		spans[i] = batch.Span{Start: uint32(at), End: uint32(end)}
		at = end
	}
	v.Data = data[:at]
}

// finish checks that the chunk held no more than its row group's rows.
func (c *columnReader) finish() error {
	if c.left > 0 || c.later > 0 {
		return corrupt("the column has more rows than its row group")
	}
	return nil
}
