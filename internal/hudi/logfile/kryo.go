package logfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/kryo"
)

// Kryo 4 as Hudi sets it up. After its class, an object has a mark: 0 for null, 1 for new, or 2 plus the
// number of an earlier object. Boxed primitives have no mark.

const avroUtf8 = "org.apache.avro.util.Utf8"

type deleteReader struct {
	*kryo.Input
	objects []any
}

type hoodieKey struct{ key, partition string }

func kryoDeletes(data []byte, withOrdering bool) ([]Delete, error) {
	k := &deleteReader{Input: kryo.NewInput(data)}
	k.class()
	var deletes []Delete
	k.object(func() any {
		for n := k.Uvarint(); n > 1 && k.Err() == nil; n-- {
			if withOrdering {
				deletes = append(deletes, k.deleteRecord())
			} else {
				key := k.hoodieKey()
				deletes = append(deletes, Delete{Key: key.key, Partition: key.partition})
			}
		}
		return nil
	})
	return deletes, k.End()
}

func (k *deleteReader) deleteRecord() Delete {
	k.class()
	return objectOf(k, func() Delete {
		key := k.hoodieKey()
		return Delete{key.key, key.partition, k.ordering()}
	})
}

// hoodieKey reads the fields in order of their names, as Kryo writes them.
func (k *deleteReader) hoodieKey() hoodieKey {
	k.class()
	return objectOf(k, func() hoodieKey {
		partition, _ := k.object(func() any { return k.Text() }).(string) // it may be null
		return hoodieKey{objectOf(k, k.Text), partition}
	})
}

func (k *deleteReader) ordering() any {
	switch class := k.class(); class {
	case "":
		return nil
	case "int":
		return int32(k.Varint())
	case "long":
		return k.Varint()
	case "short":
		return int32(int16(binary.BigEndian.Uint16(k.Fixed(2))))
	case "byte":
		return int32(int8(k.Byte()))
	case "boolean":
		return k.Byte() != 0
	case "float":
		return math.Float32frombits(binary.BigEndian.Uint32(k.Fixed(4)))
	case "double":
		return math.Float64frombits(binary.BigEndian.Uint64(k.Fixed(8)))
	default:
		return k.object(func() any { return k.orderingObject(class) })
	}
}

func (k *deleteReader) orderingObject(class string) any {
	switch class {
	case "string":
		return k.Text()
	case avroUtf8:
		return string(k.Bytes(k.Uvarint() - 1))
	case "org.apache.spark.unsafe.types.UTF8String":
		return string(k.Bytes(uint64(binary.BigEndian.Uint32(k.Fixed(4)))))
	case "java.math.BigDecimal":
		unscaled, scale := k.Bytes(k.Uvarint()-1), k.Varint()
		if len(unscaled) > 16 || scale < -38 || scale > 38 {
			k.Fail(kryo.ErrDamaged)
			return nil
		}
		return batch.Decimal{Unscaled: batch.Int128FromBytes(unscaled), Scale: int(scale)}
	case "java.sql.Timestamp":
		return Micros(k.Uvarint() * 1000)
	case "java.sql.Date": // midnight in the writer's zone
		return Date(math.Round(float64(int64(k.Uvarint())) / 86_400_000))
	case "java.time.LocalDate":
		year, rest := int(int32(k.Uvarint())), k.Fixed(2)
		return Date(time.Date(year, time.Month(rest[0]), int(rest[1]), 0, 0, 0, 0, time.UTC).Unix() / 86_400)
	}
	k.Fail(fmt.Errorf("a delete's ordering value of class %.100s: %w", class, errors.ErrUnsupported))
	return nil
}

// class returns "" for null. Of the classes that Hudi registers, at numbers that vary, only one is comparable.
func (k *deleteReader) class() string { return k.Class(func(uint64) string { return avroUtf8 }) }

func (k *deleteReader) object(read func() any) any {
	switch mark := k.Uvarint(); {
	case mark == 0:
		return nil
	case mark == 1:
		number := len(k.objects)
		k.objects = append(k.objects, nil)
		value := read()
		k.objects[number] = value
		return value
	case mark-2 < uint64(len(k.objects)):
		return k.objects[mark-2]
	}
	k.Fail(kryo.ErrDamaged)
	return nil
}

func objectOf[T any](k *deleteReader, read func() T) T {
	value, ok := k.object(func() any { return read() }).(T)
	if !ok {
		k.Fail(kryo.ErrDamaged)
	}
	return value
}
