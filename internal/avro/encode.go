package avro

import (
	"encoding/binary"
	"math"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
)

// Encoder encodes rows under the schema that [Format] gives their columns.
type Encoder struct {
	record []byte
	sizes  [schema.MaxDecimalPrecision + 1]int
}

// NewEncoder returns an encoder for use by one goroutine.
func NewEncoder() *Encoder {
	e := new(Encoder)
	for precision := range e.sizes {
		e.sizes[precision] = DecimalSize(precision)
	}
	return e
}

// Row returns a row's record, which is valid until the next call. A null in a NOT NULL column is
// written as its zero.
func (e *Encoder) Row(b *batch.Batch, row int) []byte {
	e.record = e.appendFields(e.record[:0], b.Schema, b.Columns, row)
	return e.record
}

func (e *Encoder) appendFields(dst []byte, fields schema.Schema, vectors []*batch.Vector, row int) []byte {
	const nullBranch, valueBranch = 0, 1
	for i, v := range vectors {
		if fields[i].Nullable {
			if v.IsNull(row) {
				dst = binary.AppendVarint(dst, nullBranch)
				continue
			}
			dst = binary.AppendVarint(dst, valueBranch)
		}
		dst = e.appendValue(dst, v, row)
	}
	return dst
}

func (e *Encoder) appendValue(dst []byte, v *batch.Vector, row int) []byte {
	switch t := &v.Type; t.Kind {
	case schema.Boolean:
		if v.Bools[row] {
			return append(dst, 1)
		}
		return append(dst, 0)
	case schema.Float:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Floats[row])))
	case schema.Double:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Floats[row]))
	case schema.String, schema.Binary:
		value := v.Bytes(row)
		return append(binary.AppendVarint(dst, int64(len(value))), value...)
	case schema.Decimal:
		return v.Decimal(row).Unscaled.AppendBytes(dst, e.sizes[t.Precision])
	case schema.Struct:
		return e.appendFields(dst, t.Fields, v.Children, row)
	case schema.Array, schema.Map:
		span := v.Spans[row]
		if span.End > span.Start {
			dst = binary.AppendVarint(dst, int64(span.End-span.Start))
		}
		for i := span.Start; i < span.End; i++ {
			dst = e.appendFields(dst, t.Fields, v.Children, int(i))
		}
		return append(dst, 0)
	default:
		n := v.Ints[row]
		if (t.Kind == schema.Time || t.Kind == schema.Timestamp) && t.Precision <= schema.MillisecondPrecision {
			n /= 1000
		}
		return binary.AppendVarint(dst, n)
	}
}
