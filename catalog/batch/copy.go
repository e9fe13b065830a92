package batch

import (
	"slices"

	"github.com/skep-lake/skep/internal/lists"
)

// AppendRange copies rows from up to to of a vector of the same type.
func (v *Vector) AppendRange(src *Vector, from, to int) {
	base := v.Len()
	for row := from; row < min(to, len(src.Nulls)); row++ {
		if src.Nulls[row] {
			v.SetNull(base + row - from)
		}
	}
	switch LayoutOf(v.Type) {
	case BoolLayout:
		v.Bools = join(v.Bools, src.Bools[from:to])
	case IntLayout:
		v.Ints = join(v.Ints, src.Ints[from:to])
	case WideLayout:
		v.Wide = join(v.Wide, src.Wide[from:to])
	case FloatLayout:
		v.Floats = join(v.Floats, src.Floats[from:to])
	case BytesLayout, ListLayout:
		base = len(v.Spans)
		v.Spans = join(v.Spans, src.Spans[from:to])
		v.adopt(src, base)
	case StructLayout:
		for i, child := range v.Children {
			child.AppendRange(src.Children[i], from, to)
		}
	}
}

func join[T any](dst, src []T) []T { return append(lists.Grow(dst, len(src)), src...) }

// AppendRows copies the listed rows of a vector of the same type.
func (v *Vector) AppendRows(src *Vector, rows []int32) {
	base := v.Len()
	v.gather(src, rows)
	switch LayoutOf(v.Type) {
	case BytesLayout, ListLayout:
		v.adopt(src, base)
	case StructLayout:
		for i, child := range v.Children {
			child.AppendRows(src.Children[i], rows)
		}
	}
}

// Take returns the listed rows, which share their text and elements with v.
func (v *Vector) Take(rows []int32) *Vector {
	taken := v.view(func(field *Vector) *Vector { return field.Take(rows) })
	taken.gatherAt(0, v, rows)
	return taken
}

// Slice returns rows from up to to without copying them.
func (v *Vector) Slice(from, to int) *Vector {
	part := v.view(func(field *Vector) *Vector { return field.Slice(from, to) })
	part.Nulls, part.Bools, part.Ints = clip(v.Nulls, from, to), clip(v.Bools, from, to), clip(v.Ints, from, to)
	part.Wide, part.Floats, part.Spans = clip(v.Wide, from, to), clip(v.Floats, from, to), clip(v.Spans, from, to)
	return part
}

// view returns a vector that shares what v's spans point to. A struct's fields are passed through pick.
func (v *Vector) view(pick func(field *Vector) *Vector) *Vector {
	if LayoutOf(v.Type) == ListLayout {
		pick = func(elements *Vector) *Vector { return elements.Slice(0, elements.Len()) }
	}
	return &Vector{Type: v.Type, Data: slices.Clip(v.Data), Children: mapVectors(v.Children, pick)}
}

func mapVectors(vectors []*Vector, change func(*Vector) *Vector) []*Vector {
	var changed []*Vector
	for _, v := range vectors {
		changed = append(changed, change(v))
	}
	return changed
}

func clip[T any](values []T, from, to int) []T {
	to = min(to, len(values))
	return values[min(from, to):to:to]
}

func (v *Vector) gather(src *Vector, rows []int32) { v.gatherAt(v.Len(), src, rows) }

// gatherAt appends the slots and nulls of the listed rows as rows base and up. Spans still point into src.
func (v *Vector) gatherAt(base int, src *Vector, rows []int32) {
	if len(src.Nulls) > 0 {
		for i, row := range rows {
			if src.IsNull(int(row)) {
				v.SetNull(base + i)
			}
		}
	}
	switch LayoutOf(v.Type) {
	case BoolLayout:
		v.Bools = gather(v.Bools, src.Bools, rows)
	case IntLayout:
		v.Ints = gather(v.Ints, src.Ints, rows)
	case WideLayout:
		v.Wide = gather(v.Wide, src.Wide, rows)
	case FloatLayout:
		v.Floats = gather(v.Floats, src.Floats, rows)
	case BytesLayout, ListLayout:
		v.Spans = gather(v.Spans, src.Spans, rows)
	}
}

func gather[T any](dst, src []T, rows []int32) []T {
	base := len(dst)
	dst = lists.Grow(dst, len(rows))[:base+len(rows)]
	out := dst[base:][:len(rows)]
	for i, row := range rows {
		out[i] = src[row]
	}
	return dst
}

// adopt copies in what the spans from row base on point to in src, and points them at the copies.
// Neighbouring values are copied as one run, and a value that repeats the one before is not copied again.
func (v *Vector) adopt(src *Vector, base int) {
	spans := v.Spans[base:]
	v.Spans = v.Spans[:base]
	isList := len(v.Children) > 0
	at := len(v.Data) // where the pending run will start
	if isList {
		at = v.Children[0].Len()
	}
	var run Span
	flush := func() {
		if !isList {
			v.Data = join(v.Data, src.Data[run.Start:run.End])
		}
		for i, child := range v.Children {
			child.AppendRange(src.Children[i], int(run.Start), int(run.End))
		}
		at += int(run.End - run.Start)
	}
	for _, span := range spans {
		if span.Start == span.End {
			span = Span{run.Start, run.Start}
		} else if span.Start < run.Start || span.Start > run.End {
			flush()
			run = span
		}
		run.End = max(run.End, span.End)
		v.appendSpan(at+int(span.Start-run.Start), at+int(span.End-run.Start))
	}
	flush()
}
