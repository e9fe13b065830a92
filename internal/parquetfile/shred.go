package parquetfile

import (
	"errors"
	"slices"
	"sync"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
)

var errNull = errors.New("null in a NOT NULL column")

// entry is a pair of levels on its way down to a leaf.
type entry struct {
	// row is its row in the vector at hand, or -1 once a null or an empty list has settled def.
	row      int32
	rep, def uint8
}

// shredder turns vectors into the levels and values of their leaves. It is only working memory.
type shredder struct {
	entries    [][]entry // by depth
	reps, defs []uint8
	rows       []int32
	gathered   batch.Vector
}

var shredders = sync.Pool{New: func() any { return new(shredder) }}

func (s *shredder) release() {
	s.gathered.Data = nil
	shredders.Put(s)
}

// leafSink takes a leaf's part of some rows, as columnWriter.write does.
type leafSink func(leaf *node, reps, defs []uint8, values *batch.Vector) error

// writeColumn passes rows from up to to on to a sink, once for each of the column's leaves.
func (s *shredder) writeColumn(n *node, v *batch.Vector, from, to int, sink leafSink) error {
	if n.isLeaf() && !slices.Contains(v.Nulls[min(from, len(v.Nulls)):min(to, len(v.Nulls))], true) {
		return sink(n, nil, nil, v.Slice(from, to))
	}
	entries := s.level(0, to-from)
	for i := range entries {
		entries[i] = entry{row: int32(from + i)}
	}
	return s.write(n, v, entries, 1, sink)
}

func (s *shredder) level(depth, n int) []entry {
	for depth >= len(s.entries) {
		s.entries = append(s.entries, nil)
	}
	s.entries[depth] = resize(s.entries[depth], n)
	return s.entries[depth]
}

func (s *shredder) write(n *node, v *batch.Vector, entries []entry, depth int, sink leafSink) error {
	if len(v.Nulls) > 0 {
		settled := s.level(depth, len(entries))
		if settleNulls(settled, entries, v.Nulls, uint8(n.def-1)) && !n.Nullable {
			return errNull
		}
		entries = settled
	}
	switch {
	case n.isLeaf():
		return s.writeLeaf(n, v, entries, sink)
	case n.Type.Kind != schema.Struct:
		entries = s.expand(n.levels, v.Spans, entries, depth+1)
	}
	for i, child := range n.children {
		if err := s.write(child, v.Children[i], entries, depth+2, sink); err != nil {
			return err
		}
	}
	return nil
}

// settleNulls copies entries, giving def to those whose rows are null, and reports whether there were any.
func settleNulls(dst, entries []entry, nulls []bool, def uint8) bool {
	found := 0
	for i, e := range entries {
		if uint(e.row) < uint(len(nulls)) {
			null := boolToInt(nulls[e.row])
			e.row |= int32(-null)
			e.def = def
			found |= null
		}
		dst[i] = e
	}
	return found != 0
}

// expand replaces each list by its elements.
func (s *shredder) expand(l levels, spans []batch.Span, lists []entry, depth int) []entry {
	elements := s.level(depth, 0)
	for _, list := range lists {
		if list.row < 0 {
			elements = append(elements, list)
			continue
		}
		span, rep := spans[list.row], list.rep
		if span.Start == span.End {
			elements = append(elements, entry{row: -1, rep: rep, def: uint8(l.def)})
		}
		for row := span.Start; row < span.End; row++ {
			elements = append(elements, entry{row: int32(row), rep: rep})
			rep = uint8(l.rep + 1)
		}
	}
	s.entries[depth] = elements
	return elements
}

func (s *shredder) writeLeaf(n *node, v *batch.Vector, entries []entry, sink leafSink) error {
	if len(entries) > maxValues {
		return errBatchTooLarge
	}
	reps, defs, rows := resize(s.reps, len(entries)), resize(s.defs, len(entries)), resize(s.rows, len(entries))
	s.reps, s.defs, s.rows = reps, defs, rows
	present := 0
	for i, e := range entries {
		absent := uint8(e.row >> 31) // all ones or none
		reps[i], defs[i], rows[present] = e.rep, e.def&absent|uint8(n.def)&^absent, e.row
		present += int(^absent & 1)
	}
	if n.rep == 0 {
		reps = nil
	}
	if err := gatherValues(&s.gathered, v, rows[:present]); err != nil {
		return err
	}
	return sink(n, reps, defs, &s.gathered)
}

// gatherValues is v.Take in the memory of g, for rows that are not null.
func gatherValues(g, v *batch.Vector, rows []int32) (err error) {
	g.Reset()
	g.Type, g.Data = v.Type, v.Data
	switch batch.LayoutOf(v.Type) {
	case batch.BoolLayout:
		g.Bools, err = gather(g.Bools, v.Bools, rows)
	case batch.IntLayout:
		g.Ints, err = gather(g.Ints, v.Ints, rows)
	case batch.WideLayout:
		g.Wide, err = gather(g.Wide, v.Wide, rows)
	case batch.FloatLayout:
		g.Floats, err = gather(g.Floats, v.Floats, rows)
	default:
		g.Spans, err = gather(g.Spans, v.Spans, rows)
	}
	return err
}

// weigh returns about how many bytes rows from up to to take as plain values.
func weigh(v *batch.Vector, from, to int) int {
	size := 8 * (to - from)
	switch batch.LayoutOf(v.Type) {
	case batch.BytesLayout:
		size += spanBytes(v.Spans[from:to])
	case batch.StructLayout:
		size += weighAll(v.Children, from, to)
	case batch.ListLayout:
		var run batch.Span // neighbouring lists are weighed as one
		for _, span := range v.Spans[from:to] {
			if span.Start != run.End && span.Start != span.End {
				size += weighAll(v.Children, int(run.Start), int(run.End))
				run = batch.Span{Start: span.Start, End: span.Start}
			}
			run.End += span.End - span.Start
		}
		size += weighAll(v.Children, int(run.Start), int(run.End))
	}
	return size
}

func weighAll(vectors []*batch.Vector, from, to int) (size int) {
	for _, v := range vectors {
		size += weigh(v, from, to)
	}
	return size
}
