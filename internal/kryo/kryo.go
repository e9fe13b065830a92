// Package kryo reads the numbers, strings and class names of Kryo, the Java serializer that Hudi and Hive
// use. How they make up objects depends on the classes, which only the caller knows.
package kryo

import (
	"errors"
	"unicode/utf16"
)

// ErrDamaged marks data that is cut short or contradicts itself.
var ErrDamaged = errors.New("the Kryo data is damaged")

// Input reads only zeros after its first error.
type Input struct {
	data  []byte
	names []string
	err   error
}

// NewInput reads data.
func NewInput(data []byte) *Input { return &Input{data: data} }

// Err returns the first error.
func (in *Input) Err() error { return in.err }

// Fail ends the reading.
func (in *Input) Fail(err error) {
	if in.data = nil; in.err == nil {
		in.err = err
	}
}

// End is Err, for which bytes that are left over are an error too.
func (in *Input) End() error {
	if len(in.data) > 0 {
		in.Fail(ErrDamaged)
	}
	return in.err
}

// Bytes returns nil after an error.
func (in *Input) Bytes(n uint64) []byte {
	if n > uint64(len(in.data)) {
		in.Fail(ErrDamaged)
		return nil
	}
	taken := in.data[:n]
	in.data = in.data[n:]
	return taken
}

// Fixed is Bytes that gives zeros after an error.
func (in *Input) Fixed(n uint8) []byte {
	if b := in.Bytes(uint64(n)); in.err == nil {
		return b
	}
	return make([]byte, n)
}

// Byte reads one byte.
func (in *Input) Byte() byte { return in.Fixed(1)[0] }

// Uvarint differs from Go's in that a ninth byte is the last and gives all its bits.
func (in *Input) Uvarint() (n uint64) {
	for shift := 0; shift < 56; shift += 7 {
		b := in.Byte()
		if n |= uint64(b&0x7f) << shift; b < 0x80 {
			return n
		}
	}
	return n | uint64(in.Byte())<<56
}

// Varint reads a zigzag number.
func (in *Input) Varint() int64 {
	n := in.Uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

// Flagged reads a number whose first byte gives its top bit to a flag.
func (in *Input) Flagged() (n uint64, flag bool) {
	b := in.Byte()
	if n = uint64(b & 0x3f); b&0x40 != 0 {
		n |= in.Uvarint() << 6
	}
	return n, b&0x80 != 0
}

// Text reads a string: ASCII whose last byte has its top bit set, or else a count and UTF-16 units as UTF-8.
func (in *Input) Text() string {
	if len(in.data) > 0 && in.data[0] < 0x80 {
		for i, b := range in.data {
			if b >= 0x80 {
				return string(in.Bytes(uint64(i + 1))[:i]) + string(rune(b&0x7f))
			}
		}
		in.Fail(ErrDamaged)
	}
	var units []uint16
	for count, _ := in.Flagged(); count > 1 && in.err == nil; count-- {
		unit := uint16(in.Byte())
		if unit >= 0xe0 {
			rest := in.Fixed(2)
			unit = unit<<12 | uint16(rest[0]&0x3f)<<6 | uint16(rest[1]&0x3f)
		} else if unit >= 0x80 {
			unit = unit&0x1f<<6 | uint16(in.Byte()&0x3f)
		}
		units = append(units, unit)
	}
	return string(utf16.Decode(units))
}

// builtIn lists the classes that every version of Kryo registers.
var builtIn = [...]string{"int", "string", "float", "boolean", "byte", "char", "short", "long", "double"}

// Class reads 0 for null, which gives ""; or 1 and a number, which the name follows on first use; or a
// registered id plus 2. registered names the ids that are the program's own.
func (in *Input) Class(registered func(id uint64) string) (name string) {
	switch number := in.Uvarint(); {
	case number == 0:
		return ""
	case number == 1:
		const maxNames = 1000
		id := in.Uvarint()
		if id == uint64(len(in.names)) && id < maxNames {
			in.names = append(in.names, in.Text())
		}
		if id < uint64(len(in.names)) {
			name = in.names[id]
		}
	case number-2 < uint64(len(builtIn)):
		name = builtIn[number-2]
	default:
		name = registered(number - 2)
	}
	if name == "" {
		in.Fail(ErrDamaged)
	}
	return name
}
