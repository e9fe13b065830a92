package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/skep-lake/skep/catalog/schema"
)

var errNull = errors.New("null in a NOT NULL column")

// checkShape makes sure that a vector built by hand can be read without a panic.
func (v *Vector) checkShape(t schema.Type, rows int) error {
	if !v.Type.Equal(t) || len(v.Children) != len(t.Fields) {
		return fmt.Errorf("a vector of %s stands for %s", v.Type, t)
	}
	limit := len(v.Data)
	for i, child := range v.Children {
		if child == nil {
			return fmt.Errorf("%s has no vector", t.Fields[i].Name)
		}
		limit = v.Children[0].Len()
		if err := child.checkShape(t.Fields[i].Type, limit); err != nil {
			return err
		}
	}
	slots := [...]int{
		BoolLayout: len(v.Bools), IntLayout: len(v.Ints), WideLayout: len(v.Wide), FloatLayout: len(v.Floats),
		BytesLayout: len(v.Spans), ListLayout: len(v.Spans), StructLayout: v.Len(),
	}[LayoutOf(t)]
	if slots != rows || v.Len() != rows || len(v.Nulls) > rows {
		return fmt.Errorf("it has %d values of %s for %d rows", slots, t, rows)
	}
	for _, span := range v.Spans {
		if span.Start > span.End || int(span.End) > limit {
			return fmt.Errorf("span %v is out of range", span)
		}
	}
	return nil
}

// checkValues returns a row from up to to that does not fit the type.
func (v *Vector) checkValues(nullable bool, from, to int) (int, error) {
	for row := from; !nullable && row < min(to, len(v.Nulls)); row++ {
		if v.Nulls[row] {
			return row, errNull
		}
	}
	switch {
	case LayoutOf(v.Type) == IntLayout:
		return v.checkInts(from, to)
	case len(v.Children) > 0:
		return v.checkChildren(from, to)
	case v.Type.Kind == schema.String && v.isASCII(to-from):
		return 0, nil
	}
	for row := from; row < to; row++ {
		if v.IsNull(row) {
			continue
		}
		if err := v.checkValue(row); err != nil {
			return row, err
		}
	}
	return 0, nil
}

// isASCII spares checking strings one by one. It gives up if Data is far larger than the rows asked about.
func (v *Vector) isASCII(rows int) bool {
	if len(v.Data) > 1024*rows || rows != v.Len() {
		return false
	}
	var bits uint64
	data := v.Data
	for ; len(data) >= 8; data = data[8:] {
		bits |= binary.LittleEndian.Uint64(data)
	}
	for _, b := range data {
		bits |= uint64(b)
	}
	return bits&0x8080808080808080 == 0
}

func (v *Vector) checkInts(from, to int) (int, error) {
	least, most := intRange(v.Type)
	for i, n := range v.Ints[from:to] {
		if n < least || n > most {
			return from + i, fmt.Errorf("the stored value %d is out of range for %s", n, v.Type)
		}
	}
	if step := timeStep(v.Type); step > 1 {
		for i, n := range v.Ints[from:to] {
			if n%step != 0 {
				return from + i, fmt.Errorf("%s is finer than %s", v.AppendText(nil, from+i), v.Type)
			}
		}
	}
	return 0, nil
}

func (v *Vector) checkValue(row int) error {
	switch v.Type.Kind {
	case schema.String:
		if !utf8.Valid(v.Bytes(row)) {
			return fmt.Errorf("%.40q is not UTF-8 text", v.Bytes(row))
		}
	case schema.Decimal:
		if !v.Wide[row].fits(v.Type.Precision) {
			return fmt.Errorf("%s is out of range for %s", v.Decimal(row), v.Type)
		}
	case schema.Float:
		if f := v.Floats[row]; math.Abs(f) > math.MaxFloat32 && !math.IsInf(f, 0) {
			return fmt.Errorf("%g is out of range for %s", f, v.Type)
		}
	}
	return nil
}

// checkChildren checks the fields or elements of neighbouring rows as one range.
func (v *Vector) checkChildren(from, to int) (int, error) {
	for from < to {
		run, next := v.childRows(from), from+1
		for ; next < to; next++ {
			if span := v.childRows(next); span.Start == run.End {
				run.End = span.End
			} else if span.Start != span.End {
				break
			}
		}
		for i, child := range v.Children {
			if at, err := child.checkValues(v.Type.Fields[i].Nullable, int(run.Start), int(run.End)); err != nil {
				for int(v.childRows(from).End) <= at {
					from++
				}
				return from, fmt.Errorf("%s: %w", v.Type.Fields[i].Name, err)
			}
		}
		from = next
	}
	return 0, nil
}

// childRows returns the rows of the children that a row is made of, or the zero span if there are none.
func (v *Vector) childRows(row int) Span {
	switch {
	case v.IsNull(row):
	case v.Type.Kind == schema.Struct:
		return Span{uint32(row), uint32(row + 1)}
	case v.Spans[row].Start != v.Spans[row].End:
		return v.Spans[row]
	}
	return Span{}
}

// intRange returns the values that a type of IntLayout can hold.
func intRange(t schema.Type) (least, most int64) {
	switch t.Kind {
	case schema.TinyInt:
		return math.MinInt8, math.MaxInt8
	case schema.SmallInt:
		return math.MinInt16, math.MaxInt16
	case schema.Int, schema.Date:
		return math.MinInt32, math.MaxInt32
	case schema.Time:
		return 0, microsPerDay - 1
	case schema.Decimal:
		return 1 - powersOfTen[t.Precision], powersOfTen[t.Precision] - 1
	default:
		return math.MinInt64, math.MaxInt64
	}
}

// timeStep returns the microseconds between neighbouring values of a time or timestamp, and 1 for other types.
func timeStep(t schema.Type) int64 {
	if t.Kind != schema.Time && t.Kind != schema.Timestamp {
		return 1
	}
	return powersOfTen[max(0, schema.MaxTimePrecision-t.Precision)]
}
